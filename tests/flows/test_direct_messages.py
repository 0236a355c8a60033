"""Using the bot in a direct message."""

import asyncio

import pytest

from tests.team import Thread, until


def tell(team, text):
    return team.slack.say(team.ada, team.slack.bot_dm(team.ada), text)


@pytest.mark.parametrize("text", ["{words}", "{bot} {words}", "{words} {bot}"])
async def test_a_direct_message_is_watched_and_the_bot_does_not_answer_itself(team, text):
    job = team.job(running=10)
    said = tell(team, text.format(bot=f"<@{team.slack.bot_user}>", words=job.words))
    thread = Thread(team.slack, said)
    assert (await thread.ending()).links == job.image_urls
    assert (len(thread.replies), team.slack.ephemerals(team.ada)) == (2, [])


async def test_redelivering_editing_or_deleting_a_message_brings_no_second_answer(team):
    said = tell(team, "sedream 7f3a91c2")
    await team.slack.redeliver_direct_message(said)  # while the first is being handled
    await asyncio.sleep(2)
    await team.slack.redeliver_direct_message(said)
    team.slack.edit(said, "help", [])
    team.slack.delete(said)
    await asyncio.sleep(5)
    (answer,) = team.slack.ephemerals(team.ada)
    assert "/jobstatus seedream 7f3a91c2" in answer.reads


async def test_a_slash_command_there_is_done_once(team):
    direct = team.slack.bot_dm(team.ada)
    assert "Subscribed" in await team.type("subscribe failed", channel=direct)
    await asyncio.sleep(5)
    assert len(team.slack.ephemerals(team.ada) + team.slack.messages(direct)) == 1


async def test_an_app_without_the_event_still_takes_commands_there(team):
    team.slack.events.remove("message.im")
    tell(team, "help")
    await (await team.watch(team.job(), channel=team.slack.bot_dm(team.ada))).ending()
    assert team.slack.ephemerals(team.ada) == []


async def test_an_answer_that_cannot_be_posted_is_logged_with_the_missing_scope(team, caplog):
    team.slack.scopes.remove("chat:write")
    tell(team, "help")
    await until(lambda: "not delivered" in caplog.text)
    assert "chat:write" in caplog.text
