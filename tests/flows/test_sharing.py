"""Whatever the bot tells one of several people will happen, does."""

import asyncio

import pytest

from jobbot.testing.backends import Plan
from tests.team import FOREVER, until


async def shared_batch(team):
    """Ada watches two jobs, and Grace asks for the first."""
    shared, own = team.job(running=FOREVER), team.job(running=FOREVER)
    thread = await team.watch(shared, own)
    assert "I'll mention you" in await team.type(shared.words, team.grace)
    return shared, own, thread


async def test_a_job_stays_while_someone_who_asked_for_it_wants_it(team):
    shared, own, thread = await shared_batch(team)
    assert "Someone else wants that job" in await team.type(f"unwatch {shared.id}")
    await team.restart()
    shared.finish(), own.finish()
    ending = await thread.ending()
    assert "2 succeeded" in ending.text
    assert ending.pings == {team.ada, team.grace}


@pytest.mark.parametrize("order", [1, -1])
async def test_a_job_goes_with_the_last_who_wanted_it(team, order):
    shared, own, thread = await shared_batch(team)
    for user in [team.ada, team.grace][::order]:
        await team.type(f"unwatch {shared.id}", user)
    own.finish()
    ending = await thread.ending()
    assert (ending.pings, own.id[:8] in ending.text) == ({team.ada}, True)


async def test_nobody_waits_for_the_jobs_of_an_owner_who_has_left(team):
    shared, _, thread = await shared_batch(team)
    await team.press(thread.card, "Stop watching")
    shared.finish()
    ending = await thread.ending()
    assert (ending.pings, shared.id[:8] in ending.text) == ({team.grace}, True)


async def test_follow_asks_for_the_whole_batch(team):
    shared, own, thread = await shared_batch(team)
    refusal = await team.type(f"unwatch {own.id}", team.grace)
    assert "started by ada" in refusal
    await team.press(thread.card, "Follow", team.grace)
    await team.press(thread.card, "Stop watching")
    shared.finish(), own.finish()
    assert "2 succeeded" in (await thread.ending()).text


async def test_a_retry_mentions_only_those_who_want_that_job(team):
    shared, own = team.job(running=20), team.failing(retried=Plan())
    thread = await team.watch(shared, own)
    await team.type(shared.words, team.grace)
    await team.press(await thread.ending(), "Retry failed")
    await asyncio.sleep(60)
    assert [each.pings for each in thread.endings] == [{team.ada, team.grace}, {team.ada}]


async def test_unwatching_the_one_retried_job_does_not_repeat_the_ending(team):
    failed = team.failing(retried=Plan(running=FOREVER))
    thread = await team.watch(team.job(), failed)
    await team.press(await thread.ending(), "Retry failed")
    await asyncio.sleep(10)
    await team.type(f"unwatch {failed.id}")
    await asyncio.sleep(60)
    assert len(thread.endings) == 1


async def test_those_who_wait_hear_that_an_admin_stopped_the_watch(team):
    *_, thread = await shared_batch(team)
    await team.press(thread.card, "Stop watching", team.admin)
    notice = await thread.ending()
    assert notice.pings == {team.ada, team.grace}
    assert "root stopped the watching" in notice.reads


async def test_those_who_wait_hear_that_an_admin_dropped_their_job(team):
    shared, own, thread = await shared_batch(team)
    await team.type(f"unwatch {shared.id}", team.admin)
    assert shared.id in (await thread.ending()).reads
    own.finish()
    await asyncio.sleep(60)
    assert [each.pings for each in thread.endings] == [{team.ada, team.grace}, {team.ada}]


async def test_a_follower_hears_that_a_script_stopped_the_watch(team):
    _, watch = await team.submit(team.job(running=FOREVER), channel=team.channel)
    thread = await team.thread(team.channel)
    await team.press(thread.card, "Follow", team.grace)
    await team.http("DELETE", f"/api/v1/watches/{watch['id']}")
    notice = await thread.ending()
    assert (notice.pings, "A script stopped" in notice.reads) == ({team.grace}, True)


def direct_posts(team, user):
    return team.posts(team.slack.bot_dm(user))


async def test_a_moved_batch_gives_each_person_their_own_jobs(team):
    shared, own, _ = await shared_batch(team)
    await team.type(f"unwatch {shared.id}")
    team.slack.archive(team.channel)
    shared.finish(), own.finish()
    await asyncio.sleep(120)
    (card,) = direct_posts(team, team.grace)
    assert shared.id[:8] in card.text
    for user in team.ada, team.grace:
        (card,) = direct_posts(team, user)
        assert [r.pings for r in team.slack.replies(card) if r.pings] == [{user}]


async def test_word_of_a_stop_reaches_everyone_when_the_channel_is_closed(team):
    shared = team.job(running=FOREVER)
    _, watch = await team.submit(shared, channel=team.channel, user=team.ada)
    await team.thread(team.channel)
    await team.type(shared.words, team.grace)
    team.slack.archive(team.channel)
    await team.http("DELETE", f"/api/v1/watches/{watch['id']}")
    (notice,) = await until(lambda: direct_posts(team, team.grace))
    assert (notice.pings, "A script stopped" in notice.reads) == ({team.grace}, True)


@pytest.mark.parametrize(("private", "owner"), [(False, "grace"), (True, "someone else")])
async def test_a_partial_cancel_says_what_was_left_and_whose(team, private, owner):
    theirs, mine = team.job(running=FOREVER), team.job(running=FOREVER)
    other = team.slack.add_channel("other", private=private)
    await team.watch(theirs, user=team.grace, channel=other)
    thread = await team.watch(theirs, mine)
    await asyncio.sleep(5)
    answer = await team.press(thread.card, "Cancel")
    assert f"did not cancel `{theirs.id[:8]}`: owned by {owner}." in answer
    assert "<@" not in str(team.slack.ephemerals(team.ada)[-1].blocks)
    theirs.finish()
    assert "(cancelled by ada)" in (await thread.ending()).reads
    assert (theirs.actions, mine.actions) == ([], ["cancel"])


async def test_an_admin_who_cancels_is_mentioned_and_named(team):
    thread = await team.watch(team.job(running=FOREVER))
    await team.press(thread.card, "Cancel", team.admin)
    ending = await thread.ending()
    assert ending.pings == {team.ada, team.admin}
    assert "was cancelled by root" in ending.reads
    assert len(team.posts()) == 1


async def test_retrying_a_job_with_no_thread_opens_one(team):
    job = team.failing(retried=Plan(running=20))
    await team.submit(job, user=team.ada)
    await asyncio.sleep(10)
    assert "a new thread" in await team.type(f"retry {job.id}")
    ending = await (await team.thread(team.channel)).ending()
    assert (ending.text[0], ending.pings, len(ending.images)) == ("✅", {team.ada}, 1)


async def test_the_new_thread_of_a_private_job_is_private(team):
    job = team.job(running=FOREVER)
    await team.watch(job, channel=team.slack.add_channel("secret", private=True))
    await team.type(f"unwatch {job.id}")
    await team.type(f"cancel {job.id}")
    thread = await team.thread(team.slack.bot_dm(team.ada))
    assert "was cancelled by ada" in (await thread.ending()).reads
    assert team.posts() == []


async def test_a_used_retry_button_goes_from_every_thread(team):
    job = team.failing(retried=Plan(running=20))
    threads = [await team.watch(job), await team.watch(job, channel=team.slack.add_channel("b"))]
    endings = [await thread.ending() for thread in threads]
    assert [ending.buttons for ending in endings] == [["Retry"], ["Retry"]]
    await team.type(f"retry {job.id}")
    await asyncio.sleep(10)
    assert [ending.buttons for ending in endings] == [[], []]


async def test_retry_failed_says_whose_job_it_left(team):
    theirs, mine = team.failing(), team.failing(retried=Plan())
    await team.watch(theirs, user=team.grace)
    ending = await (await team.watch(theirs, mine)).ending()
    answer = await team.press(ending, "Retry failed")
    assert f"did not retry `{theirs.id[:8]}`: owned by grace." in answer
    await asyncio.sleep(30)
    assert (theirs.actions, mine.actions) == ([], ["retry"])


async def test_retry_all_leads_to_each_thread_and_says_how_to_own_a_job(team):
    alerts, unowned = team.slack.add_channel("alerts"), team.failing(retried=Plan())
    await team.type("subscribe", channel=alerts)
    await team.submit(unowned)
    for _ in range(2):
        await team.watch(team.failing(retried=Plan(images=0)))
    await asyncio.sleep(10)
    answer = await team.press(team.posts(alerts)[-1], "Retry all")
    assert len(team.slack.ephemerals(team.ada)[-1].links) == 2
    assert answer.endswith(f"{unowned.words}`")


async def test_the_thread_that_a_retry_opens_keeps_the_scripts_label(team):
    job = team.failing(retried=Plan(images=0))
    await team.submit(job, user=team.ada, label="Spring")
    await asyncio.sleep(10)
    await team.type(f"retry {job.id}")
    assert "“Spring”" in (await (await team.thread(team.channel)).ending()).reads
