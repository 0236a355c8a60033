"""Receives commands, mentions and button presses from Slack, and answers them."""
