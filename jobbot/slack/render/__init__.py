"""What Slack shows. Pure functions from our nouns to Block Kit."""
