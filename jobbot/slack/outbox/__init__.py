"""Making Slack match the messages in the store.

sender             runs the loops below, with a queue of posts for each channel
folding            turns a channel's backlog of endings into one post
poster             posts a message once: look up, compose, record, send, confirm
editor             brings posted messages up to date
duplicate_cleanup  deletes the extra copies of a message that was posted twice

The other modules serve these. A message's states are in core/message_states.py.
"""
