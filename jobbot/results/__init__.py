"""Results, on their way from a backend through the store into Slack's files."""
