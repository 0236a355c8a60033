"""A chat page that shows the Slack stand-in's workspace and acts in it."""
