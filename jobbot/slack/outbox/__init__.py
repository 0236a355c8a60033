"""Makes Slack match the messages in the store.

A message passes these stages, in this order:

1. queue    `sender`       each channel takes its next message, within its rate
2. fold     `sender`       a backlog of endings becomes one post
3. look up  `post_lookup`  a post in doubt is searched for in Slack's history
4. compose  `composer`     it is worded from what is true now
5. post     `poster`       record that it is under way, send it, and store its ts
6. edit     `editor`       the post follows each newer version

`Sender._post_next` runs 1 and 2, and `Poster.advance` 3 to 5. `failures` decides what becomes of
a message that is refused or cannot be rendered. The states are in core/message_states.py.
"""
