"""Nothing is lost when Slack, the store or a backend answers late."""

import asyncio

import pytest

from jobbot.core.errors import StoreUnavailable
from jobbot.testing.backends import Scripted
from jobbot.testing.slack import Fault
from jobbot.tracker.watching import Watching
from tests.team import until


async def test_a_failure_is_alerted_though_it_was_retried_before_its_channel_proved_public(team):
    alerts = team.slack.add_channel("alerts")
    await team.type("subscribe", channel=alerts)
    team.slack.fault = lambda method, _: Fault.HANG if method == "conversations.info" else None
    thread = await team.watch(job := team.failing())
    await team.press(await thread.ending(), "Retry")
    await until(lambda: len(thread.endings) == 2)
    team.slack.fault = lambda *_: None
    await asyncio.sleep(60)
    _subscribed, alert = team.posts(alerts)
    assert f"`{job.id[:8]}` failed" in alert.text


@pytest.mark.logs_errors
async def test_a_mention_that_was_not_stored_is_left_for_slack_to_deliver_again(team, monkeypatch):
    async def busy_once(*_):
        monkeypatch.setattr(Watching, "watch", watch)
        raise StoreUnavailable("database is locked")

    watch = Watching.watch
    monkeypatch.setattr(Watching, "watch", busy_once)
    said = await team.slack.mention(team.ada, team.channel, team.job().words)
    await until(lambda: [reply for reply in team.slack.replies(said) if reply.pings])


async def test_a_stale_answer_does_not_pass_for_the_retry_that_was_asked_for(team):
    thread = await team.watch(job := team.failing())
    ending = await thread.ending()
    job.script(Scripted(json={"id": job.id, "status": "IN_PROGRESS"}))
    await team.press(ending, "Retry")
    await asyncio.sleep(60)
    assert job.actions == ["retry"]
    assert [ending.text[0] for ending in thread.endings] == ["❌", "✅"]


async def test_a_stale_answer_does_not_end_a_job_twice_when_it_is_asked_for_again(team):
    thread = await team.watch(job := team.failing())
    await thread.ending()
    job.script(Scripted(json={"id": job.id, "status": "IN_PROGRESS"}))
    await team.type(job.words)
    await asyncio.sleep(60)
    assert len(thread.endings) == 1
