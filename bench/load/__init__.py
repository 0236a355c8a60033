"""Measures the real process against the stand-ins, beside the bot that a team would write."""
