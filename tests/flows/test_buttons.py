"""The buttons on cards and endings."""

import asyncio

from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan, Scripted
from jobbot.testing.slack import Fault
from tests.team import FOREVER, until


async def test_only_what_the_backend_can_do_is_offered(team):
    runpod = await team.watch(team.job(running=FOREVER))
    sidearm = await team.watch(job := team.job("sidearm", running=FOREVER, ends=State.FAILED))
    assert runpod.card.buttons == ["Cancel", "Follow", "Stop watching"]
    assert "confirm" in runpod.card.blocks[-1]["elements"][0]
    assert sidearm.card.buttons == ["Follow", "Stop watching"]
    assert "Sidearm has no way to cancel" in await team.type(f"cancel {job.id}")
    job.finish()
    assert (await sidearm.ending()).buttons == []


async def test_only_the_owner_may_cancel_and_a_follower_hears_of_it(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    assert "I'll mention you" in await team.press(thread.card, "Follow", team.grace)
    assert "Only the job's owner" in await team.press(thread.card, "Cancel", team.grace)
    assert job.actions == []

    await team.press(thread.card, "Cancel")
    ending = await thread.ending()
    assert "was cancelled" in ending.text
    assert (ending.pings, job.actions) == ({team.ada, team.grace}, ["cancel"])
    assert "Cancelled by ada" in thread.card.reads
    assert "<@" not in str(thread.card.blocks)


async def test_watching_a_job_second_does_not_make_it_yours(team):
    job = team.job("finedata", running=FOREVER)
    thread = await team.watch(job)
    other = team.slack.add_channel("other")
    await team.watch(job, user=team.grace, channel=other)
    assert "Only the job's owner" in await team.type(f"cancel {job.id[:8]}", team.grace, other)
    await team.type(f"cancel {job.id[:8]}", team.admin)
    await thread.ending()
    assert "Cancelled by root" in thread.card.reads


async def test_a_retried_job_ends_again_in_each_of_its_threads(team):
    job = team.failing(retried=Plan(queued=5, running=20))
    threads = [await team.watch(job), await team.watch(job, channel=team.slack.add_channel("b"))]
    failure = await threads[0].ending()
    await team.press(failure, "Retry")
    await until(lambda: job.actions)
    assert "Only a job that has failed" in await team.type(f"retry {job.id}")
    await asyncio.sleep(60)
    for thread in threads:
        assert [ending.text[0] for ending in thread.endings] == ["❌", "✅"]
        assert "Retried by ada" in thread.card.reads
    assert job.actions == ["retry"]


async def test_a_retry_that_fails_again_ends_again(team):
    job = team.failing("first", retried=Plan(ends=State.FAILED, error="second"))
    thread = await team.watch(job)
    await thread.ending()
    await team.type(f"retry {job.id[:8]}")
    await asyncio.sleep(20)
    assert [ending.text.split()[-1] for ending in thread.endings] == ["first", "second"]


async def test_a_retrys_ending_waits_for_the_ending_before_it(team):
    job = team.failing(retried=Plan(queued=0, running=1, images=0))
    team.slack.fault = lambda _, arguments: (
        Fault.SERVER_ERROR if ":1:ending" in str(arguments) else None
    )
    thread = await team.watch(job)
    await asyncio.sleep(15)
    await team.type(f"retry {job.id}")
    await asyncio.sleep(30)
    team.slack.fault = lambda *_: None
    await asyncio.sleep(60)
    assert [ending.text[0] for ending in thread.endings] == ["❌", "✅"]


async def test_a_retry_whose_reply_is_lost_is_not_sent_twice(team):
    job = team.failing(retried=Plan(running=20))
    thread = await team.watch(job)
    team.backends.fault = lambda request: Scripted(cut=True) if "retry" in request.path else None
    await team.press(await thread.ending(), "Retry")
    await asyncio.sleep(60)
    assert (len(thread.endings), job.actions) == (2, ["retry"])


async def test_a_retry_of_a_forgotten_job_says_so_and_ends_nothing(team):
    job = team.failing()
    thread = await team.watch(job)
    ending = await thread.ending()
    job.forget()
    await team.press(ending, "Retry")
    await asyncio.sleep(30)
    assert thread.replies[-1].reads.endswith(
        "did not retry `" + job.id[:8] + "`. It no longer knows the job."
    )
    assert not (ending.buttons or thread.card.buttons)
    assert [reply.pings for reply in thread.replies] == [{team.ada}, {team.ada}]


async def test_a_retry_that_may_have_been_made_is_not_denied(team):
    job = team.failing(retried=Plan(running=20))
    thread = await team.watch(job)
    ending = await thread.ending()
    team.backends.fault = lambda request: Scripted(cut=True) if "retry" in request.path else None
    await team.press(ending, "Retry")
    await until(lambda: job.actions)
    await team.stop()
    job.forget()
    await team.start()
    await asyncio.sleep(30)
    assert f"retry `{job.id[:8]}`, but can't tell whether it did" in thread.replies[-1].reads
    assert thread.replies[-1].pings == {team.ada}


async def test_a_retry_that_waited_out_an_absence_survives_a_lost_reply(team):
    job = team.failing("first", retried=Plan(running=20))
    thread = await team.watch(job)
    ending = await thread.ending()
    team.backends.fault = lambda _: Scripted(503)
    await team.press(ending, "Retry")
    await team.stop()
    team.clock.jump(15 * 60)
    team.backends.fault = lambda request: Scripted(cut=True) if "retry" in request.path else None
    await team.start()
    await until(lambda: "finished" in thread.endings[-1].text)


async def test_a_fresh_watch_notices_a_retry_made_elsewhere(team):
    job = team.failing(retried=Plan(running=20))
    thread = await team.watch(job)
    await thread.ending()
    job.retry()
    fresh = await team.watch(job, channel=team.slack.add_channel("b"))
    assert "finished" in (await fresh.ending()).text
    assert len(thread.endings) == 2


async def test_an_ending_still_stands_after_the_backend_forgets(team):
    job = team.job()
    first = await (await team.watch(job)).ending()
    job.forget()
    second = await (await team.watch(job, channel=team.slack.add_channel("b"))).ending()
    assert (second.text, second.images) == (first.text, first.images)


async def test_a_watch_goes_on_for_its_followers_when_its_owner_stops(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    assert "Only those who asked" in await team.press(thread.card, "Stop watching", team.grace)
    await team.press(thread.card, "Follow", team.grace)
    assert "goes on for others" in await team.press(thread.card, "Stop watching")
    job.finish()
    assert (await thread.ending()).pings == {team.grace}


async def test_an_admin_can_stop_any_watch(team):
    thread = await team.watch(team.job(running=FOREVER))
    await team.press(thread.card, "Stop watching", team.admin)
    await until(lambda: "Stopped by root" in thread.card.reads)
    assert thread.card.buttons == []


async def test_a_backend_that_cancels_by_forgetting_ends_as_cancelled(team):
    thread = await team.watch(team.job("comfyui", queued=FOREVER))
    await team.press(thread.card, "Cancel")
    assert "was cancelled" in (await thread.ending()).text


async def test_a_stale_failure_just_after_a_retry_is_not_believed(team):
    job = team.failing("first", retried=Plan(running=20))
    thread = await team.watch(job)
    failure = await thread.ending()
    job.script(*[Scripted(json={"id": job.id, "status": "FAILED", "error": "first"})] * 3)
    await team.press(failure, "Retry")
    await asyncio.sleep(60)
    assert [ending.text[0] for ending in thread.endings] == ["❌", "✅"]


async def test_a_stale_answer_does_not_reopen_a_success(team):
    job = team.job()
    thread = await team.watch(job)
    await thread.ending()
    job.script(Scripted(json={"id": job.id, "status": "IN_PROGRESS"}))
    await (await team.watch(job, channel=team.slack.add_channel("b"))).ending()
    assert len(thread.endings) == 1
