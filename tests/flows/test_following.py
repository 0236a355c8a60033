"""One job, from its command to its ending."""

import asyncio
import re

import pytest

from jobbot.core.clock import DAY, HOUR
from jobbot.core.snapshot import State
from jobbot.testing.backends import Scripted
from tests.team import FOREVER, until


async def test_a_job_is_followed_from_the_queue_to_its_images(team):
    job = team.job(queued=12, running=100, images=2)
    thread = await team.watch(job)
    short = job.id[:8]
    assert thread.card.reads.startswith(f"🕒 *Queued:* RunPod job `{short}`")

    (started,) = await until(lambda: thread.replies)
    assert started.reads == f"⏳ RunPod job `{short}` started after 12s in the queue."
    assert not started.pings

    ending = await thread.ending(150)
    assert ending.text == f"✅ <@{team.ada}> RunPod job `{short}` finished in 1m 52s. 2 images."
    assert ending.links == job.image_urls
    assert len(ending.images) == 2
    assert thread.card.reads.startswith("✅ *Finished:*")
    assert (team.posts(), thread.card.pings, thread.card.buttons) == ([thread.card], set(), [])
    assert max(job.polls) < job.ended_at + 16
    assert job.actions == []


@pytest.mark.parametrize("backend", ["runpod", "sidearm", "acedata", "finedata", "replicate"])
async def test_a_finished_job_ends_at_once_on_one_poll(team, backend):
    job, asked_at = team.job(backend), team.clock()
    thread = await team.watch(job)
    ending = await thread.ending()
    assert float(ending.ts) - asked_at < 2
    assert (len(ending.images), len(job.polls), thread.card.edits) == (1, 1, 0)


async def test_a_failure_gives_its_cause_then_its_traceback(team):
    frame = '  File "handler.py", line 9, in run'
    trace = f"Traceback (most recent call last):\n{frame}\nRuntimeError: CUDA out of memory"
    job = team.failing(running=48, traceback=trace)
    ending = await (await team.watch(job)).ending(90)
    lines = ending.reads.splitlines()
    assert lines[0] == f"❌ @ada RunPod job `{job.id[:8]}` failed after 48s."
    assert lines[1:5] == ["> RuntimeError: CUDA out of memory", "```", frame, "```"]
    assert ending.buttons == ["Retry"]


@pytest.mark.parametrize(
    ("state", "happened", "to_do"),
    [
        (State.CANCELLED, "was cancelled", "Submit it again"),
        (State.TIMED_OUT, "timed out", "Check that workers are up"),
    ],
)
async def test_other_endings_say_what_happened_and_what_to_do(team, state, happened, to_do):
    ending = await (await team.watch(team.job(ends=state))).ending()
    assert happened in ending.text
    assert to_do in ending.reads


async def test_progress_is_edited_into_the_card(team):
    thread = await team.watch(team.job("sidearm", running=100))
    await asyncio.sleep(60)
    assert "█████" in thread.card.reads
    assert "%" in thread.card.reads
    assert thread.replies == []


async def test_an_unknown_id_is_given_a_grace_and_then_ends(team):
    asked_at = team.clock()
    ending = await (await team.watch(text="seedream 0badc0de-0000")).ending()
    assert 15 <= float(ending.ts) - asked_at < 21
    assert "was not found" in ending.text
    assert "30 minutes" in ending.reads


async def test_a_new_id_that_turns_up_within_the_grace_is_followed(team):
    thread = await team.watch(text="seedream 1a7ec0de-0000")
    await asyncio.sleep(10)
    team.job(id="1a7ec0de-0000")
    assert "finished" in (await thread.ending()).text


async def test_an_id_that_was_not_found_can_be_asked_for_again(team):
    await (await team.watch(text="seedream 1a7ec0de-0000")).ending()
    again = await team.watch(team.job(id="1a7ec0de-0000"))
    assert "finished" in (await again.ending()).text


async def test_a_job_that_vanishes_is_not_said_to_have_failed(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    job.forget()
    ending = await thread.ending()
    assert "expired: RunPod no longer knows it" in ending.text
    assert "last seen running" in ending.reads


async def test_a_refused_key_is_a_notice_until_it_is_mended(team):
    team.backends.refuse_key("runpod")
    thread = await team.watch(team.job())
    await asyncio.sleep(120)
    assert "RUNPOD_API_KEY" in thread.card.reads
    assert thread.replies == []

    team.backends.refuse_key("runpod", False)
    assert "finished" in (await thread.ending()).text
    assert "RUNPOD_API_KEY" not in thread.card.reads


async def test_errors_and_garbage_are_ridden_out(team):
    job = team.job()
    job.script(
        Scripted(502, b"<html>Bad gateway</html>"),
        Scripted(200, b"<html>Log in</html>"),
        Scripted(json={"id": job.id, "status": "DAYDREAMING"}),
        Scripted(cut=True),
        Scripted(delay=HOUR),
    )
    thread = await team.watch(job)
    await until(lambda: "Can't get its state from RunPod" in thread.card.reads)
    assert "finished" in (await thread.ending(120)).text


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_honoured(team, status):
    job = team.job()
    job.script(Scripted(status, b"{}", headers={"Retry-After": "40"}))
    thread = await team.watch(job)
    await asyncio.sleep(38)
    assert len(team.backends.requests) == 1
    assert "finished" in (await thread.ending()).text


async def test_a_state_that_goes_backwards_is_ignored(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    job.pin(Scripted(json={"id": job.id, "status": "IN_QUEUE"}))
    await asyncio.sleep(30)
    assert thread.card.reads.startswith("⏳ *Running:*")


async def test_a_job_is_followed_for_days_and_then_the_limit_is_stated(team):
    thread = await team.watch(team.job(running=FOREVER))
    team.clock.jump(6 * DAY)
    (warning,) = await until(lambda: thread.endings)
    assert "looks stuck" in warning.text

    team.clock.jump(DAY)
    (ending,) = await until(lambda: thread.endings[1:])
    assert "7 days is the limit" in ending.text
    assert "last seen running at" in ending.reads


async def test_a_restart_resumes_each_thread(team):
    jobs = [team.job(backend, running=60) for backend in ("runpod", "sidearm", "acedata")]
    threads = [await team.watch(job) for job in jobs]
    await team.restart()
    for thread in threads:
        assert "finished" in (await thread.ending(90)).text
    assert len(team.posts()) == 3


async def test_a_hanging_backend_delays_no_other(team):
    for _ in range(20):
        stuck = team.job("sidearm")
        stuck.pin(Scripted(delay=HOUR))
        await team.type(stuck.words, channel=team.slack.bot_dm(team.ada))
    asked_at = team.clock()
    ending = await (await team.watch(team.job())).ending()
    assert float(ending.ts) - asked_at < 2


async def test_acedata_tasks_that_are_due_share_a_request(team):
    thread = await team.watch(*(team.job("acedata", running=30, images=0) for _ in range(30)))
    await thread.ending()
    assert len(team.backends.requests) < 20


@pytest.mark.parametrize("word", ["nano_banana", "nanobanana"])
@pytest.mark.parametrize(
    ("backend", "endpoint", "title"),
    [("runpod", "nano-banana-pro-edit", "RunPod"), ("acedata", "", "AceData")],
)
async def test_either_nano_banana_is_found(team, word, backend, endpoint, title):
    job = team.job(backend, endpoint, running=5)
    ending = await (await team.watch(text=f"{word} {job.id}")).ending()
    assert f"{title} job" in ending.text
    assert ending.links == job.image_urls


async def test_the_other_vendor_never_hears_of_an_id_that_the_first_knows(team):
    await (await team.watch(team.job("runpod", "nano-banana-pro-edit", running=5))).ending()
    assert not [path for _, path in team.backends.requests if "tasks" in path]


async def test_not_found_is_not_said_while_the_other_vendor_cannot_answer(team):
    team.backends.refuse_key("acedata")
    job = team.job("acedata")
    thread = await team.watch(text=f"nano_banana {job.id}")
    await asyncio.sleep(60)
    assert "ACEDATACLOUD_API_TOKEN" in thread.card.reads
    team.backends.refuse_key("acedata", False)
    assert "finished" in (await thread.ending()).text


async def test_a_queued_job_says_why_it_waits(team):
    team.backends.workers = {"throttled": 3}
    job = team.job(endpoint="cold", queued=FOREVER)
    thread = await team.watch(job)
    await until(lambda: "throttled" in thread.card.reads, 20)
    job.finish()
    await thread.ending()
    assert "throttled" not in thread.card.reads


async def test_time_left_is_given_only_with_enough_run_times_which_survive_a_restart(team):
    early = await team.watch(team.job(running=FOREVER))
    await asyncio.sleep(5)
    assert "left" not in early.card.reads
    await (await team.watch(*(team.job(running=40, images=0) for _ in range(5)))).ending(90)
    await team.restart()

    thread = await team.watch(team.job(queued=2, running=FOREVER))
    await until(lambda: "About 40s left" in thread.card.reads or "About 39s" in thread.card.reads)
    await until(lambda: "left" not in thread.card.reads, 70)


async def test_a_stuck_job_gets_one_warning(team):
    job = team.job(queued=FOREVER)
    thread = await team.watch(job)
    team.clock.jump(14 * 60)
    await asyncio.sleep(30)
    assert thread.replies == []
    await until(lambda: thread.replies)
    team.clock.jump(HOUR)
    await asyncio.sleep(30)
    (warning,) = thread.replies
    assert "looks stuck: queued with no change for 15m" in warning.text
    assert warning.pings == {team.ada}


async def test_the_other_vendor_is_tried_when_the_named_ones_key_is_refused(team):
    team.backends.refuse_key("runpod")
    job = team.job("acedata")
    assert (await (await team.watch(text=f"nano_banana {job.id}")).ending()).links == job.image_urls


async def test_the_time_left_of_a_long_job_is_refreshed(team):
    await team.submit(*(team.job(running=120, images=0) for _ in range(5)))
    await asyncio.sleep(140)
    thread = await team.watch(team.job(queued=1, running=FOREVER))
    await until(lambda: re.search(r"About (2m|1m 5\ds) left", thread.card.reads))
    await until(lambda: re.search(r"About (30|29)s left", thread.card.reads), 100)


async def test_a_slow_404_from_within_the_grace_is_not_believed(team):
    job, unknown = team.job(), {"status": 404, "detail": "job not found"}
    job.script(*[Scripted(404, json=unknown)] * 2, Scripted(404, json=unknown, delay=20))
    assert "finished" in (await (await team.watch(job)).ending()).reads


async def test_jobs_that_arrive_apart_are_polled_together(team):
    jobs = [team.job(running=FOREVER) for _ in range(10)]
    for job in jobs:
        await team.watch(job)
        await asyncio.sleep(0.13)
    await asyncio.sleep(30)
    later_polls = [poll for job in jobs for poll in job.polls[1:]]
    assert len(later_polls) > 50
    assert len({round(poll, 1) for poll in later_polls}) < len(later_polls) / 2


async def test_polls_that_fall_due_together_keep_to_the_rate_in_every_second(team):
    jobs = [team.job("sidearm", running=FOREVER) for _ in range(25)]
    await team.watch(text=f"sidearm {' '.join(job.id for job in jobs)}")
    await asyncio.sleep(30)
    polls = sorted(poll for job in jobs for poll in job.polls)
    assert len(polls) > 100
    assert min(later - poll for poll, later in zip(polls, polls[10:], strict=False)) > 0.99
