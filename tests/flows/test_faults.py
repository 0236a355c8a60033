"""One truthful ending, for each way in which Slack, the disk or the clock can fail."""

import asyncio
import copy
import sqlite3

import pytest

from jobbot.core.clock import DAY, HOUR
from jobbot.core.errors import NeedsAdmin
from jobbot.testing.slack import Fault
from tests.team import FOREVER, Team, Thread, until


def once_for_each_post(fault):
    seen = set()

    def pick(method, args):
        if method == "chat.postMessage" and (key := str(args["metadata"])) not in seen:
            seen.add(key)
            return fault
        return None

    return pick


@pytest.mark.parametrize("fault", list(Fault))
@pytest.mark.parametrize("history_delay", [0, 4])
async def test_a_faulted_post_stands_once(team, fault, history_delay):
    team.slack.fault, team.slack.history_delay = once_for_each_post(fault), history_delay
    thread = await team.watch(team.job())
    await thread.ending()
    await asyncio.sleep(60)
    assert (len(team.posts()), len(thread.replies), team.calls("chat.delete")) == (1, 1, [])


async def test_a_post_is_found_after_a_restart_and_a_jump_of_the_clock(team):
    job = team.job(running=FOREVER, images=0)
    thread = await team.watch(job)
    team.slack.fault = once_for_each_post(Fault.LOSE_REPLY)
    job.finish()
    await until(lambda: thread.replies)
    await team.stop()
    team.clock.jump(-HOUR)
    await team.start()
    team.clock.jump(2 * HOUR)
    await asyncio.sleep(60)
    assert len(thread.replies) == 1


async def test_a_duplicate_that_turns_up_late_is_deleted(team):
    team.slack.fault, team.slack.history_delay = once_for_each_post(Fault.LOSE_REPLY), 20
    await team.type(team.job().words)
    await asyncio.sleep(90)
    (card,) = team.posts()
    assert (len(team.slack.replies(card)), team.calls("chat.delete")) == (1, ["ok", "ok"])


@pytest.mark.parametrize("second_post", [Fault.SERVER_ERROR, Fault.LOSE_REPLY])
async def test_a_first_copy_that_turns_up_late_gets_the_second_ones_words(team, second_post):
    faults = [Fault.LOSE_REPLY, second_post]
    team.slack.fault = lambda method, _: (
        faults.pop(0) if method == "chat.postMessage" and faults else None
    )
    team.slack.history_delay = 9
    job = team.job(running=FOREVER, images=0)
    await team.type(job.words)
    await until(team.posts)
    job.finish()
    await asyncio.sleep(120)
    (card,) = team.posts()
    assert (faults, "Finished" in card.text) == ([], True)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("jump", [-DAY, DAY])
async def test_a_jump_of_the_clock_does_not_hurry_the_search_for_a_duplicate(team, jump, restart):
    team.clock = copy.copy(team.clock)  # the bot's own, so that Slack's keeps true time
    await team.restart()
    job = team.job(running=FOREVER, images=0)
    thread = await team.watch(job)
    team.slack.fault, team.slack.history_delay = once_for_each_post(Fault.LOSE_REPLY), 29
    job.finish()
    await until(lambda: len(thread.replies) == 2)
    await asyncio.sleep(1)
    team.clock.jump(jump)
    if restart:
        await team.restart()
    await asyncio.sleep(120)
    assert (len(thread.replies), team.calls("chat.delete")) == (1, ["ok"])


async def test_a_duplicate_is_deleted_though_the_first_try_fails(team):
    post, faults = once_for_each_post(Fault.LOSE_REPLY), {"chat.delete": Fault.SERVER_ERROR}
    team.slack.fault = lambda method, args: faults.pop(method, None) or post(method, args)
    team.slack.history_delay = 20
    await team.type(team.job(running=FOREVER).words)
    await asyncio.sleep(120)
    assert (len(team.posts()), faults) == (1, {})


@pytest.mark.parametrize("answer", ["missing_scope", Fault.SERVER_ERROR])
async def test_where_history_cannot_be_read_a_duplicate_beats_a_loss(team, answer):
    thread = await team.watch(team.job(running=5))
    post = once_for_each_post(Fault.SERVER_ERROR)
    team.slack.fault = lambda method, args: answer if "replies" in method else post(method, args)
    await thread.ending(200)


async def test_a_long_outage_of_slack_loses_nothing_even_across_a_restart(team):
    job = team.job(running=30, inline=True, endpoint="comfy")
    thread = await team.watch(job)
    team.slack.fault = lambda *_: Fault.SERVER_ERROR
    await team.stop()
    starting = asyncio.create_task(team.start())
    await asyncio.sleep(120)
    job.forget()
    team.clock.jump(HOUR)
    team.slack.fault = lambda *_: None
    await starting
    await thread.ending(120)
    await until(lambda: any(reply.images for reply in thread.replies), 120)


async def test_a_dropped_socket_is_opened_again(team):
    await team.slack.drop_sockets()
    await asyncio.sleep(20)
    await (await team.watch(team.job())).ending()


async def test_a_deleted_card_does_not_lose_or_double_the_ending(team):
    thread = await team.watch(team.job(running=10))
    team.slack.delete(thread.card)
    team.slack.fault = once_for_each_post(Fault.LOSE_REPLY)
    await asyncio.sleep(90)
    (ending,) = team.posts()
    assert (ending.pings, len(ending.images)) == ({team.ada}, 1)


@pytest.mark.parametrize("deleted_first", [True, False])
async def test_an_ending_in_doubt_is_found_though_its_card_is_deleted(team, deleted_first):
    thread = await team.watch(team.job(queued=3, running=20))
    await until(lambda: thread.replies)
    team.slack.fault = once_for_each_post(Fault.LOSE_REPLY)
    if not deleted_first:
        await until(lambda: thread.endings)
    team.slack.delete(thread.card)
    await asyncio.sleep(90)
    assert len(thread.endings + team.posts()) == 1


async def test_a_picture_copied_after_the_channel_was_archived_goes_to_the_person(team):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    job = team.job(endpoint="comfy", inline=True)
    await (await team.watch(job)).ending()
    team.slack.archive(team.channel)
    team.slack.fault = lambda *_: None
    direct = await team.thread(team.slack.bot_dm(team.ada))
    (reply,) = await until(lambda: direct.replies)
    assert ([team.slack.files[each].data for each in reply.images], reply.pings) == (
        job.images,
        set(),
    )


@pytest.mark.parametrize("mishap", ["archive", "remove_bot"])
async def test_when_the_channel_closes_the_ending_goes_to_the_person(team, mishap):
    await team.watch(team.job(running=10))
    getattr(team.slack, mishap)(team.channel)
    ending = await (await team.thread(team.slack.bot_dm(team.ada))).ending()
    assert len(ending.images) == 1


async def test_a_revoked_token_drops_nothing_and_shows_in_healthz(team):
    thread = await team.watch(team.job(running=10))
    team.slack.revoked = True
    await asyncio.sleep(120)
    status, health = await team.http("GET", "/healthz", "")
    assert (status, thread.replies) == (503, [])
    assert "token_revoked" in health["slack"]
    team.slack.revoked = False
    await thread.ending(120)
    assert (await team.http("GET", "/healthz", ""))[0] == 200


async def test_a_message_that_slack_always_fails_blocks_no_other(team):
    bad = team.job()
    team.slack.fault = lambda _, args: Fault.SERVER_ERROR if bad.id[:8] in str(args) else None
    await team.type(bad.words)
    await asyncio.sleep(60)
    asked_at = team.clock()
    assert float((await (await team.watch(team.job())).ending()).ts) - asked_at < 5


async def test_a_result_that_expired_while_we_were_down_says_exactly_that(team):
    thread = await team.watch(team.job(running=60))
    await team.stop()
    team.clock.jump(HOUR)
    await team.start()
    ending = await thread.ending()
    assert "expired while jobbot was down" in ending.text
    assert "How it ended is unknown" in ending.reads


@pytest.mark.parametrize("jump", [-DAY, DAY])
async def test_a_jump_of_the_clock_neither_stalls_a_job_nor_cuts_its_grace(team, jump):
    thread = await team.watch(text="seedream 1a7ec0de-0000")
    batch = await team.watch(team.job(running=FOREVER, id="a1"), last := team.job(id="a2"))
    team.clock.jump(jump)
    await asyncio.sleep(8)
    team.job(id="1a7ec0de-0000")
    await team.type("unwatch a1")
    assert "finished" in (await thread.ending()).text
    assert last.id in (await batch.ending()).text


@pytest.mark.logs_errors
@pytest.mark.sqlite_only
async def test_a_locked_database_refuses_commands_plainly_and_loses_no_ending(team, monkeypatch):
    monkeypatch.setattr("jobbot.store.drivers.sqlite.LOCK_WAIT", 0.001)
    await team.restart()
    thread = await team.watch(team.job(running=5))
    await asyncio.sleep(1)
    other = sqlite3.connect(team.database, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    assert "couldn't do that" in await team.type(team.job().words)
    assert (await team.submit(team.job()))[0] == 503
    await asyncio.sleep(30)
    assert "locked" in (await team.http("GET", "/healthz", ""))[1]["database"]
    other.close()
    await thread.ending()
    assert len(team.posts()) == 1


@pytest.mark.sqlite_only
async def test_a_second_process_is_refused_and_the_file_is_private(team):
    with pytest.raises(NeedsAdmin, match="already running"):
        await Team(team.slack, team.backends, team.clock, team.database).start()
    assert {path.stat().st_mode & 0o077 for path in team.database.parent.rglob("*")} == {0}


@pytest.mark.slow
async def test_a_backlog_of_endings_is_folded_and_each_is_told_once(team):
    await team.restart(JOBBOT_COPY_RESULTS="off")
    jobs = [team.job(running=FOREVER) for _ in range(150)] + [team.failing(running=FOREVER)]
    for number, job in enumerate(jobs):
        await team.submit(job, channel=team.channel, user=(team.ada, team.grace)[number % 2])
    await asyncio.sleep(30)
    for job in jobs:
        job.finish()
    team.slack.fault = once_for_each_post(Fault.LOSE_REPLY)
    await asyncio.sleep(45)
    team.slack.fault = lambda *_: None

    def endings():
        replies = [reply for post in team.posts() for reply in team.slack.replies(post)]
        return [post for post in team.posts() + replies if post.pings]

    def told(job):
        return sum(job.id[:8] in ending.reads for ending in endings())

    assert [told(job) for job in jobs] == [1] * len(jobs)
    assert {job.image_urls[0] for job in jobs[:-1]} <= {u for e in endings() for u in e.links}
    await asyncio.sleep(200)
    assert [told(job) for job in jobs] == [1] * len(jobs)
    assert "CUDA out of memory" in "".join(ending.reads for ending in endings())
    assert len([post for post in team.posts() if not post.pings]) == len(jobs)


async def test_a_folded_jobs_pictures_still_reach_its_thread(team):
    for _ in range(30):
        await team.type(team.job(endpoint="comfy", inline=True).words)
    await asyncio.sleep(120)
    cards = [post for post in team.posts() if not post.pings]
    assert len(cards) < len(team.posts())
    assert [len(Thread(team.slack, card).replies[0].images) for card in cards] == [1] * 30


async def test_a_fold_that_cannot_be_posted_gives_each_ending_back(team):
    jobs = [team.job(running=40, images=0) for _ in range(25)]
    for job in jobs:
        await team.type(job.words)
    await asyncio.sleep(30)
    team.slack.archive(team.channel)
    await asyncio.sleep(150)
    direct = team.posts(team.slack.bot_dm(team.ada))
    posts = direct + [reply for post in direct for reply in team.slack.replies(post)]
    assert [sum(job.id[:8] in p.reads for p in posts if p.pings) for job in jobs] == [1] * 25


@pytest.mark.sqlite_only
@pytest.mark.slow
async def test_old_jobs_are_purged_and_the_file_stops_growing(team):
    await team.restart(JOBBOT_KEEP_DAYS="2")
    await team.type("subscribe", channel=team.slack.add_channel("alerts"))
    sizes = []
    for _ in range(3):
        jobs = [team.failing() for _ in range(100)]
        await (await team.watch(*jobs)).ending()
        team.clock.jump(3 * DAY)
        fresh = team.failing()
        await team.submit(fresh)
        await asyncio.sleep(70)
        assert jobs[-1].id.encode() not in team.on_disk()
        assert fresh.id[:8] in await team.type(f"list {fresh.id}")
        sizes.append(team.database.stat().st_size)
    assert sizes[2] <= sizes[0] * 1.1


async def test_allow_lists_restrict_people_and_channels(team):
    other = team.slack.add_channel("other")
    await team.restart(JOBBOT_ALLOW_USERS=team.ada, JOBBOT_ALLOW_CHANNELS=team.channel)
    thread = await team.watch(team.job(running=FOREVER))
    assert "JOBBOT_ALLOW_USERS" in await team.type("list", team.grace)
    assert "JOBBOT_ALLOW_USERS" in await team.press(thread.card, "Follow", team.grace)
    assert "JOBBOT_ALLOW_CHANNELS" in await team.type(team.job().words, channel=other)
    assert (await team.submit(team.job(), channel=other))[1]["field"] == "channel"
    assert "Being watched" in await team.type("list", team.admin)


async def test_a_person_has_a_limit_of_open_watches(team, monkeypatch):
    monkeypatch.setattr("jobbot.tracker.watching.MOST_WATCHES", 2)
    first, *others = (team.job(running=FOREVER) for _ in range(3))
    await team.watch(first)
    await team.watch(others[0])
    assert "may have 2 open watches" in await team.type(others[1].words)
    await team.type(f"unwatch {first.id}")
    await team.watch(others[1])


async def test_when_the_channel_closes_each_follower_gets_an_ending_of_their_own(team):
    thread = await team.watch(team.job(running=10))
    await team.press(thread.card, "Follow", team.grace)
    team.slack.archive(team.channel)
    for user in team.ada, team.grace:
        assert (await (await team.thread(team.slack.bot_dm(user))).ending()).pings == {user}


async def test_a_fold_may_be_the_first_post_in_a_channel_that_we_must_join(team):
    channel = team.slack.add_channel("new", member=False)
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "join" in method else None
    jobs = [team.job(images=0) for _ in range(60)]
    for job in jobs:
        await team.submit(job, channel=channel, user=team.ada)
    await asyncio.sleep(8)
    team.slack.fault = lambda *_: None
    await asyncio.sleep(40)
    told = "".join(post.reads for post in team.posts(channel) if post.pings)
    assert [job for job in jobs if job.id[:8] not in told] == []


@pytest.mark.logs_errors
async def test_a_restart_with_a_revoked_token_goes_on_polling_only_if_there_is_work(team):
    await team.stop()
    team.slack.revoked = True
    with pytest.raises(NeedsAdmin, match="SLACK_BOT_TOKEN"):
        await team.start()

    team.slack.revoked = False
    await team.start()
    job = team.job(running=10)
    thread = await team.watch(job)
    await team.stop()
    team.slack.revoked = True
    starting = asyncio.create_task(team.start())
    await asyncio.sleep(40)
    job.forget()
    team.slack.revoked = False
    await starting
    assert "finished" in (await thread.ending()).text
