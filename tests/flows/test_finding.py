"""Finding a job: searches, pages, the Home tab, and what is suggested in a thread."""

import asyncio
import re
from dataclasses import replace

import pytest

from jobbot.core.clock import DAY, HOUR
from jobbot.store import open_driver, schema
from tests.team import FOREVER, Thread, until


async def listed(team, words="", user=None, channel=None):
    return await team.slack.command(user or team.ada, channel or team.channel, f"list {words}")


def among(message, *jobs):
    return [job for job in jobs if job.id[:8] in message.reads]


async def turn(team, message, label="Next page", user=None, nth=0):
    await team.slack.press(user or team.ada, message, label, nth)
    await asyncio.sleep(1)
    return message if message.channel else team.slack.home(user or team.ada)


async def fill(team, name, count, long=False, **fields):
    """Watch jobs one by one, perhaps with long labels, and give their ids, the newest first."""
    ids = [f"{name}-{n:02}" for n in range(count)]
    for each in ids:
        await team.submit(
            team.job(endpoint="other", id=each, images=0), label=each * 11 * long, **fields
        )
        await asyncio.sleep(0.01)
    await asyncio.sleep(3)
    return ids[::-1]


def ids_in(message):
    return re.findall(r"job `(.*?)`", message.reads)


async def test_a_search_reads_errors_and_people_within_what_one_could_see(team):
    hidden = team.slack.add_channel("hidden", private=True)
    mine, theirs, secret = (team.failing("Größe ÜBER limit") for _ in range(3))
    await team.watch(mine)
    thread = await team.watch(theirs, user=team.grace)
    await team.watch(secret, user=team.grace, channel=hidden)
    await thread.ending()

    async def found(words, user=None):
        return among(await listed(team, words, user), mine, theirs, secret)

    assert await found("über LIMIT") == [mine, theirs]
    assert await found("mine") == await found("my failed jobs") == [mine]
    assert await found(f"<@{team.grace}|grace>") == [theirs]
    assert await found(f"mine <@{team.grace}> failed") == [mine, theirs]
    assert await found("mine", team.grace) == [theirs, secret]
    assert "prompts and errors" in (await listed(team, '"mine"')).reads
    assert "pick one" in (await listed(team, "@grace")).reads


async def test_today_begins_at_the_askers_midnight(team):
    team.clock.jump(DAY - team.clock() % DAY + 14 * HOUR)  # 23:00 in Tokyo
    ended, running = team.job(images=0), team.job(running=FOREVER)
    await team.watch(running)
    await (await team.watch(ended)).ending()
    team.clock.jump(2 * HOUR)
    in_tokyo = await listed(team, "today", team.slack.add_user("kei", tz="Asia/Tokyo"))
    assert among(in_tokyo, ended, running) == [running] and "Asia/Tokyo" in in_tokyo.reads
    assert among(await listed(team, "today"), ended, running) == [ended, running]


async def test_a_batch_is_one_line_with_its_cause(team):
    bad = [team.failing("bad prompt") for _ in range(3)]
    await (await team.watch(team.job(images=0), *bad)).ending()
    for words in "", "failed", "bad prompt":
        answer = await listed(team, words)
        _, line = answer.reads.splitlines()
        assert "4 RunPod jobs" in line and "bad prompt" in line and len(answer.links) == 1
        assert ("3 match" in line) == bool(words)
    assert f"`{bad[1].id[:8]}` in a batch of 4" in (await listed(team, bad[1].id)).reads


async def test_a_storm_is_one_line_on_one_page_and_links_to_its_alert(team):
    alerts = team.slack.add_channel("alerts")
    await team.type("subscribe", channel=alerts)
    others = []
    for part in "ab":
        others = await fill(team, part, 12, user=team.ada) + others
        for _ in range(23):
            await team.submit(team.failing(), user=team.ada)
    await asyncio.sleep(5)
    _, alert = team.posts(alerts)

    for first in await listed(team, "ended"), await team.slack.open_home(team.ada):
        assert first.reads.count("CUDA out of memory") == 1
        assert "(one of 46 like it)" in first.reads and "on seedream-v4-t2i" in first.reads
        assert first.links == [
            f"{team.slack.team_url}archives/{alerts}/p{alert.ts.replace('.', '')}"
        ]
        assert ids_in(first)[1:] == others[:19]
        assert ids_in(await turn(team, first)) == others[19:]


async def test_an_alert_in_a_private_channel_is_linked_only_there(team):
    hidden = team.slack.add_channel("hidden", private=True)
    await team.type("subscribe", channel=hidden)
    for _ in range(2):
        await team.submit(team.failing())
    await asyncio.sleep(10)
    outside, inside = await listed(team, "failed"), await listed(team, "failed", channel=hidden)
    assert (len(ids_in(outside)), outside.links) == (2, [])
    assert (len(ids_in(inside)), len(inside.links)) == (1, 1)


async def test_pages_replace_each_other_and_new_jobs_move_no_line(team):
    ids = await fill(team, "old", 45, long=True, user=team.ada)
    answer = await listed(team)
    seen = ids_in(answer)
    newer = await fill(team, "new", 2, long=True, user=team.ada)
    while "Next page" in answer.buttons:
        seen += ids_in(await turn(team, answer))
    assert seen == ids
    assert team.slack.ephemerals(team.ada) == [answer]
    assert ids_in(await turn(team, answer, "First page"))[:2] == newer


async def test_a_replayed_page_shows_only_what_the_presser_may_see(team):
    hidden = team.slack.add_channel("hidden", private=True)
    await fill(team, "secret", 22, user=team.ada, channel=hidden)
    for words in "", "secret", f"<@{team.ada}>":
        answer = await listed(team, words)
        replayed = await turn(team, replace(answer, only_for=team.grace), user=team.grace)
        assert "no more" in replayed.reads and ids_in(replayed) == []
        assert ids_in(await turn(team, answer))
    answer.blocks[-1]["elements"][0]["value"] = '{"cursor": 1}'
    assert "no longer works" in await team.press(answer, "First page")


async def test_home_refreshes_and_shows_pictures_unless_slack_refuses_one(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    await (await team.watch(team.job(), user=team.grace)).ending()
    home = await team.slack.open_home(team.ada)
    job.finish()
    ending = await thread.ending(120)
    assert home.images == []
    home = await turn(team, home, "Refresh")
    assert home.images == ending.images != []

    del team.slack.files[home.images[0]]
    home = await turn(team, home, "Refresh")
    assert (home.images, among(home, job)) == ([], [job])


async def test_home_cancels_and_retries_what_is_ones_own(team):
    running, failed, theirs = team.job(running=FOREVER), team.failing(), team.job(running=FOREVER)
    await team.watch(running)
    await team.press((await team.watch(theirs, user=team.grace)).card, "Follow")
    await (await team.watch(failed)).ending()
    home = await team.slack.open_home(team.ada)
    assert home.buttons == ["Refresh", "Cancel", "Retry"] and among(home, theirs)
    for label in "Cancel", "Retry":
        assert label.lower() in (await turn(team, home, label)).reads.partition("---")[0]
    await until(lambda: (running.actions, failed.actions) == (["cancel"], ["retry"]))


async def test_an_older_database_gains_its_errors_and_stuck_jobs(team):
    stuck, failed = team.job(queued=FOREVER), team.failing("Bad Prompt")
    await team.watch(stuck)
    await (await team.watch(failed)).ending()
    team.clock.jump(1000)
    await asyncio.sleep(30)
    await team.stop()
    async with open_driver(str(team.database)) as driver, driver.transaction() as db:
        await db.run("UPDATE jobs SET error = '', stuck = 0")
        for fill_column in re.findall("UPDATE[^;]*", schema.MIGRATIONS[6].read_text()):
            await db.run(fill_column)
        rows = await db.run("SELECT error, stuck FROM jobs ORDER BY stuck")
    assert [tuple(row) for row in rows] == [("bad prompt", 0), ("", 1)]


async def answer_in_thread(team, root, words):
    before = len(team.slack.ephemerals(team.ada))
    await team.slack.mention(team.ada, root.channel, words, root.ts)
    (answer,) = await until(lambda: team.slack.ephemerals(team.ada)[before:])
    assert answer.thread_ts == root.ts
    return answer.reads


async def test_a_thread_is_told_the_mention_form_and_hints_are_code(team):
    root = team.slack.say(team.grace, team.channel, "today's renders")
    for words in "sedream 7f3a91c2", "help", "list", "list zebra", "cancel", "stop 7f3a91c2":
        answer = await answer_in_thread(team, root, words)
        assert "@jobbot " in answer and "/jobstatus" not in answer
    assert answer.endswith("To end the job itself: `@jobbot cancel 7f3a91c2`")
    assert "enough, and `/jobstatus list` shows them." in await team.type("cancel")


@pytest.mark.parametrize("words", ["watch this", "these jobs, please"])
async def test_watch_this_takes_the_ids_from_the_threads_parent(team, words):
    job = team.job()
    root = team.slack.say(team.grace, team.channel, f"Started seedream job {job.id}, back soon.")
    await team.slack.mention(team.ada, team.channel, f"{words} label=Spring", root.ts)
    ending = await Thread(team.slack, root).ending()
    assert ending.links == job.image_urls and "“Spring”" in ending.reads


async def test_watch_this_says_what_to_do_when_it_cannot(team):
    assert "not in a thread" in await team.type("watch this")
    await team.slack.mention(team.grace, team.channel, "watch this")
    assert "not in a thread" in (await until(lambda: team.slack.ephemerals(team.grace)))[0].reads
    root = team.slack.say(team.grace, team.channel, "today's renders")
    assert "no job id" in await answer_in_thread(team, root, "watch this")
    team.slack.scopes.remove("channels:history")
    answer = await answer_in_thread(team, root, "watch this")
    assert "channels:history" in answer and "Watch this job" in answer


async def test_a_button_in_a_thread_is_answered_there_or_else_by_its_url(team):
    ending = await (await team.watch(team.failing())).ending()
    await team.press(ending, "Retry", team.grace)
    team.slack.fault = lambda method, _: "not_in_channel" if "Ephemeral" in method else None
    await team.press(ending, "Retry", team.grace)
    assert [each.thread_ts for each in team.slack.ephemerals(team.grace)] == [
        ending.thread_ts,
        None,
    ]


async def test_watch_this_under_a_batchs_card_follows_it(team):
    thread = await team.watch(team.job(running=30, images=0), team.job(images=0))
    await team.slack.mention(team.grace, team.channel, "watch this", thread.card.ts)
    assert (await thread.ending()).pings == {team.ada, team.grace}


async def test_stats_suggests_no_word_that_it_refuses(team):
    assert "stuck" not in await team.type("stats zebra")
