"""Turns jobs, watches and alerts into Slack messages. Every function here is pure.

Each kind of message has a file that holds its wording: `card`, `updates`, `ending` (with
`one_job`, `many_jobs`, `outputs` and `fold`), `alerts` and `summary`. Commands and buttons are
answered in `answers`, `job_answers`, `reruns`, `lists`, `subscriptions`, `feeds` and `queues`.
All are built from `phrases`, `buttons` and `blocks`.
"""
