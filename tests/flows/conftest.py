"""These tests use the whole bot as a person would: through Slack, with real HTTP and SQL."""

import logging

import pytest

from jobbot.slack.manifest import EVENTS, SCOPES
from jobbot.testing.backends import BackendStandIns
from jobbot.testing.slack import SlackStandIn
from tests.team import Team


@pytest.fixture
async def team(clock, database, caplog, request):
    async with SlackStandIn(clock, SCOPES) as slack, BackendStandIns(clock) as backends:
        slack.events = set(EVENTS)
        team = Team(slack, backends, clock, database)
        await team.start()
        yield team
        await team.stop()
    # Background loops survive their own bugs, which would otherwise pass unseen.
    errors = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]
    assert not errors or request.node.get_closest_marker("logs_errors"), caplog.text
