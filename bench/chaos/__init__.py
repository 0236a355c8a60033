"""The real process under a seeded schedule of faults, and an audit of what Slack then shows."""
