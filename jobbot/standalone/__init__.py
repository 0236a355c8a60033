"""What `jobbot status`, `jobbot watch` and `jobbot mcp` share. It needs no Slack or database.

following  parses a job's words, and polls it once or until it ends
report     words what a poll found
bot_api    hands jobs to a running bot
"""
