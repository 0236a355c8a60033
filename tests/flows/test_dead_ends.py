"""A job that gained a thread, or lost its watch, can still be found."""

import asyncio

import pytest

from jobbot.testing.backends import Plan
from tests.flows.test_finding import listed
from tests.team import FOREVER


async def test_a_storm_is_still_one_line_after_retry_all(team):
    await team.type("subscribe")
    for _ in range(4):
        await team.submit(team.failing(retried=Plan(images=0)), user=team.ada)
    await asyncio.sleep(10)
    await team.press(team.posts()[-1], "Retry all")
    await asyncio.sleep(30)
    for answer in await listed(team), await team.slack.open_home(team.ada):
        assert answer.reads.count("Finished") == len(answer.links) == 1
        assert "4 RunPod jobs" in answer.reads


@pytest.mark.parametrize("private", [False, True])
async def test_a_line_links_to_the_thread_that_its_job_gained_if_one_may_see_it(team, private):
    job, other = team.job(images=0), team.slack.add_channel("other", private=private)
    await team.submit(job, user=team.ada)
    await (await team.watch(job, user=team.grace, channel=other)).ending()
    for answer in await listed(team), await team.slack.open_home(team.ada):
        assert answer.reads.count(job.id[:8]) == 1
        assert [other in link for link in answer.links] == ([] if private else [True])


@pytest.mark.parametrize("private", [False, True])
async def test_its_owner_can_cancel_a_job_that_was_dropped_from_its_batch(team, private):
    dropped, kept = team.job(running=FOREVER), team.job(running=FOREVER)
    await team.watch(dropped, kept, channel=team.slack.add_channel("other", private=private))
    await asyncio.sleep(5)
    await team.type(f"unwatch {dropped.id}")
    assert "no longer being watched" in await team.type(f"unwatch {dropped.id}")
    assert "No job that you can see" in await team.type(f"cancel {dropped.id}", team.grace)
    await team.type(f"cancel {dropped.id[:8]}")
    thread = await team.thread(team.slack.bot_dm(team.ada) if private else team.channel)
    assert "was cancelled by ada" in (await thread.ending()).reads
    assert (dropped.actions, kept.actions) == (["cancel"], [])
