"""Everything that speaks to Slack.

Requests come in through `connection` to `handlers/`. Messages are worded in `render/` and go out
through `outbox/`. All calls pass through `api`.
"""
