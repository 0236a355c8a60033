"""Receives commands, mentions and button presses from Slack, and answers them.

`listeners` takes each request, `membership` checks who sent it, and `commands` parses it.
`jobs`, `lists`, `channels` and `feeds` carry it out, and `answerer` sends what the ack does not
hold.
"""
