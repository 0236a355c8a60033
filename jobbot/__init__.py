"""A Slack bot that follows slow jobs. The public surface is the command line, not these modules."""
