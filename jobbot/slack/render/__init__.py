"""Turns jobs, watches and alerts into Slack messages. Every function here is pure.

Each kind of message has a file that holds its wording: `card`, `updates`, `ending` (with
`outputs` and `fold`), `alerts` and `summary`; `answers`, `lists` and `subscriptions` answer
commands. They are built from `phrases`, `buttons` and `blocks`.
"""
