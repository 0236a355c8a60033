"""What the sender does when Slack says no."""

import asyncio

import pytest

from jobbot.core.clock import HOUR, MINUTE
from jobbot.testing.slack import Fault
from tests.flows.test_faults import once_for_each_post
from tests.flows.test_results import VIDEO, shown, shown_in
from tests.team import FOREVER, Thread, until

UNKNOWN = "a_code_from_next_year"


def refuse(team, code, *methods):
    team.slack.fault = lambda method, _: code if method.startswith(methods) else None


def behave(team):
    team.slack.fault = lambda *_: None


@pytest.mark.parametrize("code", ["team_added_to_org", "message_limit_exceeded", UNKNOWN])
async def test_a_refusal_that_passes_costs_nothing(team, code):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    refuse(team, code, "chat.")
    job.finish()
    await asyncio.sleep(5 * MINUTE)
    behave(team)
    assert shown(team, await thread.ending()) == job.images
    await until(lambda: "Finished" in thread.card.reads and thread.card.blocks, 70)


@pytest.mark.parametrize("method", ["files.getUpload", "files.complete"])
async def test_an_upload_refused_with_an_unknown_code_is_tried_again(team, method):
    refuse(team, UNKNOWN, method)
    job = team.job()
    thread = await team.watch(job)
    await thread.ending()
    behave(team)
    assert await until(lambda: shown_in(team, thread.card)) == job.images


async def test_an_unknown_code_neither_stops_a_join_nor_a_move(team):
    public = team.slack.add_channel("public", member=False)
    private = team.slack.add_channel("private", private=True, member=False)
    refuse(team, UNKNOWN, "conversations.")
    for channel in public, private:
        await team.type(team.job(images=0).words, channel=channel)
    await asyncio.sleep(20)
    behave(team)
    for channel in public, team.slack.bot_dm(team.ada):
        await (await team.thread(channel)).ending()


async def test_an_unknown_code_from_history_does_not_double_a_post(team):
    thread = await team.watch(team.job(running=5, images=0))
    post = once_for_each_post(Fault.LOSE_REPLY)
    team.slack.fault = lambda method, args: UNKNOWN if "replies" in method else post(method, args)
    await asyncio.sleep(30)
    behave(team)
    await thread.ending()


async def test_an_unknown_code_that_lasts_for_one_form_gets_the_plainest(team):
    job = team.job(running=5)
    thread = await team.watch(job)
    team.slack.fault = lambda _, args: UNKNOWN if args.get("blocks") else None
    assert job.image_urls[0] in (await thread.ending(5 * MINUTE)).links
    behave(team)
    assert await until(lambda: shown_in(team, thread.card)) == job.images


async def test_an_unknown_code_that_lasts_for_one_channel_moves_the_thread(team, monkeypatch):
    monkeypatch.setattr("jobbot.slack.outbox.poster.UNKNOWN_FOR_AN_HOUR", 11)
    await team.watch(team.job(running=5))
    team.slack.fault = lambda _, args: UNKNOWN if args.get("channel") == team.channel else None
    (card,) = await until(lambda: team.posts(team.slack.bot_dm(team.ada)), 6 * MINUTE)
    assert len((await Thread(team.slack, card).ending()).images) == 1


async def test_a_channel_that_forbids_files_gets_the_links(team):
    team.slack.channels[team.channel].forbids_files = True
    picture, video = team.job().image_urls[0], team.backends.host("tide.mp4", VIDEO)
    thread = await team.watch(team.job(output={"image_url": picture, "video_url": video}))
    ending = await thread.ending()
    assert (ending.links, ending.images) == ([picture, video], [picture])
    assert (thread.replies, team.posts(team.slack.bot_dm(team.ada))) == ([ending], [])


async def test_a_batch_in_a_channel_that_forbids_files_gets_every_link(team):
    team.slack.channels[team.channel].forbids_files = True
    jobs = [team.job() for _ in range(3)]
    assert (await (await team.watch(*jobs)).ending()).links == [j.image_urls[0] for j in jobs]


async def test_a_forbidden_picture_that_has_no_link_goes_to_the_person(team):
    team.slack.channels[team.channel].forbids_files = True
    job = team.job(endpoint="comfy", inline=True)
    assert "does not take files here" in (await (await team.watch(job)).ending()).reads
    direct = await team.thread(team.slack.bot_dm(team.ada))
    assert await until(lambda: shown_in(team, direct.card)) == job.images


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("missing_scope", "chat:write"),
        ("token_revoked", "SLACK_BOT_TOKEN"),
        ("restricted_action", "restricted_action"),
        (UNKNOWN, UNKNOWN),
    ],
)
async def test_when_nothing_can_be_posted_the_asker_is_told_once(team, caplog, code, cause):
    refuse(team, code, "chat.")
    await team.type(team.job(images=0).words)
    await asyncio.sleep(40)
    await team.restart()
    await asyncio.sleep(40)
    (notice,) = team.slack.ephemerals(team.ada)
    assert "can't post the thread" in notice.reads
    assert cause in notice.reads
    assert cause in caplog.text
    behave(team)
    (card,) = await until(lambda: team.posts() + team.posts(team.slack.bot_dm(team.ada)), 310)
    await Thread(team.slack, card).ending()


async def test_an_edit_is_not_parsed_as_if_typed(team):
    edits = []
    team.slack.fault = lambda method, args: edits.append(args) if "update" in method else None
    await (await team.watch(team.job(running=5, images=0))).ending()
    assert {edit["parse"] for edit in edits} == {"none"}


async def test_a_post_in_doubt_is_found_under_all_that_was_said_while_we_were_down(
    team, monkeypatch
):
    monkeypatch.setattr("jobbot.slack.outbox.post_lookup.MOST_PAGES", 1)
    team.slack.fault = once_for_each_post(Fault.LOSE_REPLY)
    await team.type(team.job(running=FOREVER).words)
    await until(team.posts)
    await team.stop()
    team.clock.jump(HOUR)
    for _ in range(250):
        team.slack.say(team.grace, team.channel, "chatter")
    await team.start()
    await asyncio.sleep(20)
    assert len(team.posts()) == 1


async def test_a_post_is_known_by_its_user_where_history_gives_no_bot_id(team, monkeypatch):
    monkeypatch.setattr("jobbot.testing.slack.objects.BOT", None)
    team.slack.fault = once_for_each_post(Fault.LOSE_REPLY)
    await (await team.watch(team.job(images=0))).ending()
    assert len(team.posts()) == 1
