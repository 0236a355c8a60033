"""Making Slack match the messages in the store.

sender             runs the loops below, with a queue of posts for each channel
folding            turns a channel's backlog of endings into one post
poster             posts a message once: look up, compose, record, send, confirm
editor             brings posted messages up to date
post_lookup        finds our posts in history, and deletes any that was made twice

The other modules serve these. A message's states are in core/message_states.py.
"""
