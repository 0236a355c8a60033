"""Making Slack match the messages in the store."""
