"""Everything that speaks to Slack: listeners in, the sender out."""
