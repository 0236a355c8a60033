"""Run again submits one new job for one press, and follows it in the same thread."""

import asyncio
import contextlib
import copy
import sqlite3

import pytest

from jobbot.core.clock import HOUR
from jobbot.core.errors import StoreUnavailable
from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan, Scripted
from jobbot.tracker.reruns import Reruns
from tests.team import FOREVER, Thread, until

AGAIN = "Run again"
BOTH = pytest.mark.parametrize("backend", ["comfyui", "replicate"])


async def ended(team, backend="comfyui", channel=None, **plan):
    """A watched job's thread and its ending."""
    if backend == "replicate":
        plan["input"] = {"prompt": "a fox", "seed": 7}
    thread = await team.watch(team.job(backend, **plan), channel=channel)
    return thread, await thread.ending()


async def next_ending(thread, number=2):
    await until(lambda: len(thread.endings) >= number, 90)
    await asyncio.sleep(8)
    assert len(thread.endings) == number
    return thread.endings[-1]


def on_submit(team, *replies):
    """Script the replies to submissions, of which the last repeats. Returns those that came."""
    sent = []

    def fault(request):
        if request.method == "POST":
            sent.append(request.path)
            return replies[min(len(sent), len(replies)) - 1]
        return None

    team.backends.fault = fault
    return sent


def seed_of(job):
    given = job.plan.input
    return given["3"]["inputs"]["seed"] if "3" in given else given["seed"]


async def test_a_picture_is_made_again_with_a_new_seed_in_the_same_thread(team):
    job = team.job("comfyui")
    thread = await team.watch(text=f'{job.words} label="Spring"')
    first = await thread.ending()
    assert "confirm" not in str(first.blocks)

    assert "I'll mention you" in await team.press(first, AGAIN)
    second = await next_ending(thread)
    (again,) = team.backends.accepted
    assert seed_of(again) != job.seed
    assert again.plan.input["6"]["inputs"]["text"] == job.plan.prompt
    assert second.pings == {team.ada}
    assert second.images
    assert again.id[:8] in second.text
    assert "“Spring”" in second.text
    assert any("run again, with a new seed" in reply.reads for reply in thread.replies)
    assert team.posts() == [thread.card]
    assert AGAIN not in (*first.buttons, *thread.card.buttons)

    await team.press(second, AGAIN)
    await next_ending(thread, 3)
    assert len({job.seed, *map(seed_of, team.backends.accepted)}) == 3


async def test_a_paid_job_asks_first_and_a_failed_one_goes_unchanged(team):
    thread, ending = await ended(team, "replicate", ends=State.FAILED, error="E003")
    assert "which charges for it" in str(ending.blocks)
    await team.press(ending, AGAIN)
    assert "finished" in (await next_ending(thread)).text
    assert [job.plan.input for job in team.backends.accepted] == [{"prompt": "a fox", "seed": 7}]
    assert any("run again, with the same input" in reply.reads for reply in thread.replies)


async def test_a_lost_queue_is_run_again_unchanged_even_after_a_restart(team):
    job = team.job("comfyui", queued=FOREVER)
    thread = await team.watch(job)
    await asyncio.sleep(5)
    await team.backends.comfyui.restart()
    await team.restart()
    ending = await thread.ending()
    assert "expired" in ending.text
    assert "if you still need" in ending.reads
    assert "Submit it again" not in ending.reads
    await team.press(ending, AGAIN)
    assert "finished" in (await next_ending(thread)).text
    assert "if you still need" not in ending.reads
    assert list(map(seed_of, team.backends.accepted)) == [job.seed]


@pytest.mark.sqlite_only
async def test_a_graph_is_kept_only_until_its_job_ends(team):
    def kept():
        with contextlib.closing(sqlite3.connect(team.database)) as db:
            return db.execute("SELECT COUNT(*) FROM inputs").fetchone()[0]

    job = team.job("comfyui", running=FOREVER)
    thread = await team.watch(job)
    await until(kept)
    job.finish()
    await thread.ending()
    assert not kept()


@pytest.mark.parametrize("who", ["listed", "of the workspace"])
async def test_only_the_owner_or_an_admin_may_press_and_then_owns_the_new_job(team, who):
    admin = team.admin if who == "listed" else team.slack.add_user("lin", admin=True)
    thread, ending = await ended(team)
    assert "owned by ada" in await team.press(ending, AGAIN, team.grace)
    await team.press(ending, AGAIN, admin)
    second = await next_ending(thread)
    assert second.pings == {admin}
    assert "I did not run" in await team.press(second, AGAIN, team.ada)
    assert len(team.backends.accepted) == 1


async def test_a_button_works_once_however_often_it_is_pressed(team):
    thread, ending = await ended(team, "replicate")
    stale = copy.deepcopy(ending)
    presses = [(team.ada, ending), (team.ada, ending), (team.admin, thread.card)]
    await asyncio.gather(*(team.slack.press(user, post, AGAIN) for user, post in presses))
    await next_ending(thread)
    await team.restart()
    assert "already pressed" in await team.press(stale, AGAIN)
    await asyncio.sleep(20)
    assert len(team.backends.accepted) == 1


async def test_a_refusal_gives_its_cause_and_only_its_own_button_tries_again(team):
    thread, ending = await ended(team, "replicate")
    stale = copy.deepcopy(ending)
    sent = on_submit(team, Scripted(422, json={"detail": "width is too large <!here>"}), None)
    await team.press(ending, AGAIN)
    refusal = await next_ending(thread)
    assert "was not run again" in refusal.text
    assert "width is too large" in refusal.reads
    assert refusal.pings == {team.ada}

    assert "already pressed" in await team.press(stale, AGAIN)
    await team.press(refusal, AGAIN)
    assert "finished" in (await next_ending(thread, 3)).text
    assert len(sent) == 2
    assert not refusal.buttons


@pytest.mark.parametrize(
    "reply", [Scripted(lost=True), Scripted(502), Scripted(delay=40), Scripted(body=b"<html>")]
)
async def test_an_unknown_outcome_on_replicate_is_said_and_never_sent_again(team, reply):
    thread, ending = await ended(team, "replicate")
    sent = on_submit(team, reply)
    await team.press(ending, AGAIN)
    notice = await next_ending(thread)
    assert "can't tell whether Replicate ran" in notice.text
    assert "https://replicate.com/predictions" in str(notice.blocks)
    await team.restart()
    await asyncio.sleep(30)
    assert len(sent) == 1


async def test_a_lost_reply_from_comfyui_is_settled_by_polling(team):
    thread, ending = await ended(team)
    sent = on_submit(team, Scripted(502), Scripted(lost=True))
    await team.press(ending, AGAIN)
    missing = await next_ending(thread)
    assert "never confirmed that it took this job" in missing.reads
    assert len(sent) == 1

    await team.press(missing, AGAIN)
    assert (await next_ending(thread, 3)).images
    assert len(sent) == 2


async def test_a_rate_limit_is_waited_out_but_not_for_long(team):
    thread, ending = await ended(team, "replicate")
    limited = Scripted(429, headers={"Retry-After": "5"})
    on_submit(team, limited, None, limited)
    await team.press(ending, AGAIN)
    await team.press(await next_ending(thread), AGAIN)
    assert "rate limited" in (await next_ending(thread, 3)).reads
    assert len(team.backends.accepted) == 1


@BOTH
@pytest.mark.parametrize("step", ["sending", "unsent", "started"])
async def test_a_crash_before_any_write_submits_once(team, monkeypatch, backend, step):
    thread, ending = await ended(team, backend)
    on_submit(team, Scripted(429) if step == "unsent" else None)
    reached = asyncio.Event()

    async def hang(*_, **__):
        reached.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(Reruns, step, hang)
        await team.press(ending, AGAIN)
        await until(reached.is_set)
        await team.stop()
    team.backends.fault = lambda _: None
    await team.start()

    said = {
        ("replicate", "unsent"): "can't tell",
        ("replicate", "started"): "can't tell",
        ("comfyui", "unsent"): "never confirmed",
    }.get((backend, step), "finished")
    assert said in (await next_ending(thread)).reads
    assert len(team.backends.accepted) == (step != "unsent")


@pytest.mark.logs_errors
async def test_the_new_jobs_id_outlasts_a_database_fault(team, monkeypatch):
    thread, ending = await ended(team, "replicate")

    started, faults = Reruns.started, [StoreUnavailable("the disk is full")]

    async def full(*args, **kwargs):
        if faults:
            raise faults.pop()
        await started(*args, **kwargs)

    monkeypatch.setattr(Reruns, "started", full)
    await team.press(ending, AGAIN)
    assert "finished" in (await next_ending(thread)).text
    assert len(team.backends.accepted) == 1


async def test_a_press_is_not_sent_hours_later(team):
    thread, ending = await ended(team, "replicate")
    team.backends.fault = lambda _: Scripted(503)
    await team.press(ending, AGAIN)
    await team.stop()
    team.backends.fault = lambda _: None
    team.clock.jump(HOUR)
    await team.start()
    assert "within 10 minutes" in (await next_ending(thread)).reads
    assert not team.backends.accepted


@BOTH
async def test_a_forgotten_job_gets_a_clear_answer(team, backend):
    job = team.job(backend)
    thread = await team.watch(job)
    ending = await thread.ending()
    job.forget()
    await team.press(ending, AGAIN)
    notice = await next_ending(thread)
    assert "was not run again" in notice.text
    assert "no longer" in notice.reads
    assert not notice.buttons
    assert not team.backends.accepted


async def test_a_private_threads_job_stays_private(team):
    private = team.slack.add_channel("secret", private=True)
    await team.type("subscribe")
    await asyncio.sleep(2)
    before = len(team.posts())
    thread, ending = await ended(team, channel=private)
    team.backends.accepted_plan = Plan(ends=State.FAILED, error="a private error")
    await team.press(ending, AGAIN)
    assert "a private error" in (await next_ending(thread)).reads
    assert len(team.posts()) == before
    assert team.backends.accepted[0].id[:8] not in await team.type("list failed", team.grace)


async def test_a_batch_an_unknown_id_and_other_backends_have_no_button(team):
    threads = [
        await team.watch(team.job("comfyui"), team.job("comfyui")),
        await team.watch(text="comfyui 00000000-0000-4000-8000-000000000001"),
        await team.watch(team.job()),
    ]
    for thread in threads:
        assert AGAIN not in (*(await thread.ending()).buttons, *thread.card.buttons)


async def test_a_folded_ending_has_the_button_on_its_card(team):
    jobs = [team.job("comfyui", running=FOREVER, images=0) for _ in range(30)]
    for job in jobs:
        await team.type(job.words)
    await asyncio.sleep(40)
    for job in jobs:
        job.finish()
    fold = await until(lambda: next((p for p in team.posts() if "too fast" in p.text), None))
    card = next(c for c in team.posts() if c.text.split("`")[1:2] == fold.reads.split("`")[1:2])
    thread = Thread(team.slack, card)
    await team.press(card, AGAIN)
    ending = await next_ending(thread, 1)
    assert team.backends.accepted[0].id[:8] in ending.text


async def feed(team, backend):
    await team.type(f"feed {backend}", team.admin)
    await asyncio.sleep(5)


def shown_in_channel(team, job):
    return [post for post in team.posts() if job.id[:8] in post.text]


@BOTH
async def test_anyone_may_run_a_feeds_free_job_again_and_it_is_shown_once(team, backend):
    await feed(team, backend)
    job = team.job(backend, **({"input": {"seed": 7}} if backend == "replicate" else {}))
    thread = Thread(team.slack, (await until(lambda: shown_in_channel(team, job)))[0])
    answer, presser = await team.press(thread.card, AGAIN, team.grace), team.grace
    if backend == "replicate":
        assert "Only an admin" in answer
        await team.press(thread.card, AGAIN, presser := team.admin)
    assert (await next_ending(thread, 1)).pings == {presser}
    (again,) = team.backends.accepted
    assert not shown_in_channel(team, again)


@BOTH
async def test_a_feed_that_lists_a_private_job_before_its_watch_leaves_it_out(
    team, monkeypatch, backend
):
    thread, ending = await ended(team, backend, team.slack.add_channel("secret", private=True))
    await feed(team, backend)
    started = Reruns.started

    async def slowly(*args, **kwargs):
        await asyncio.sleep(25)
        await started(*args, **kwargs)

    monkeypatch.setattr(Reruns, "started", slowly)
    await team.press(ending, AGAIN)
    await next_ending(thread)
    assert not shown_in_channel(team, *team.backends.accepted)


@pytest.mark.parametrize("how", ["here", "in private", "first", "by a script"])
async def test_asking_for_a_feeds_job_gives_no_right_to_pay_for_another(team, how):
    job = team.job("replicate", running=FOREVER, input={"seed": 7})
    channel = team.slack.bot_dm(team.ada) if how == "in private" else team.channel
    if how != "first":
        await feed(team, "replicate")
        await until(lambda: shown_in_channel(team, job))
    if how == "by a script":
        await team.submit(job, channel=channel, user=team.ada)
    else:
        await team.type(job.words, channel=channel)
    if how == "first":
        await feed(team, "replicate")
    job.finish()
    card = await until(lambda: next((p for p in team.posts(channel) if AGAIN in p.buttons), None))
    may = how in ("first", "by a script")
    assert ("Asking to run" if may else "Only an admin") in await team.press(card, AGAIN)
    await asyncio.sleep(5)
    assert len(team.backends.accepted) == may


@pytest.mark.parametrize("ends", [State.SUCCEEDED, State.FAILED])
async def test_a_workflow_with_no_seed_is_offered_again_only_after_a_failure(team, ends):
    graph = {"9": {"class_type": "SaveImage", "inputs": {"filename_prefix": "upscaled"}}}
    thread, ending = await ended(team, input=graph, ends=ends)
    assert (AGAIN in (*ending.buttons, *thread.card.buttons)) == (ends is State.FAILED)
