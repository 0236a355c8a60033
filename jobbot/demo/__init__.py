"""Loopback stand-ins for Slack and the backends, and a chat page on top of them."""
