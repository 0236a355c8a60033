"""Who is served: the workspace and, on Enterprise Grid, its organization."""

import asyncio

import pytest

from tests.team import FOREVER, until

REFUSAL = "only work for members"
SIBLING, STRANGER, STRANGER_ON_GRID = "T0SIBLING", "T0STRANGER", "T0OTHERORG"


async def join_grid(team, wide_install=False):
    grid = team.slack.grid
    grid.enterprise_of = {team.slack.team: "E0OURS", SIBLING: "E0OURS", STRANGER_ON_GRID: "E0OTHER"}
    grid.wide_install = wide_install
    await team.restart()


async def answers_to(team, user, card):
    """What a command, Home, a button, a shortcut, a mention and a direct message each bring."""
    slack = team.slack
    await slack.command(user, team.channel, "help")
    home = await slack.open_home(user)
    await slack.press(user, card, "Follow")
    await slack.shortcut(user, slack.say(user, team.channel, "no job here"), "watch_job")
    await slack.mention(user, team.channel, "help")
    slack.say(user, slack.bot_dm(user), "help")
    await until(lambda: len(slack.ephemerals(user)) == 5)
    return [answer.reads for answer in [home, *slack.ephemerals(user)]]


@pytest.mark.parametrize("install", ["off Grid", "one workspace", "organization-wide"])
async def test_colleagues_are_served_and_outsiders_refused_at_every_entry(team, install):
    if install != "off Grid":
        await join_grid(team, wide_install=install == "organization-wide")
    card = (await team.watch(team.job(running=FOREVER))).card
    served = {team.slack.team} if install == "off Grid" else {team.slack.team, SIBLING}
    for workspace in team.slack.team, SIBLING, STRANGER, STRANGER_ON_GRID:
        answers = await answers_to(team, team.slack.add_user("kim", team=workspace), card)
        assert [REFUSAL in each for each in answers] == [workspace not in served] * 6, workspace
        assert not any("couldn't" in each for each in answers)


async def test_an_outsider_starts_nothing(team):
    guest, job = team.slack.add_user("guest", team=STRANGER), team.job()
    await team.type(job.words, guest)
    said = await team.slack.mention(guest, team.channel, job.words)
    await asyncio.sleep(5)
    assert (team.posts(), team.slack.replies(said), job.polls) == ([], [], [])


async def test_a_person_whom_slack_cannot_place_is_neither_served_nor_called_an_outsider(team):
    await join_grid(team)
    thread = await team.watch(team.job(running=20))
    team.slack.fault = lambda method, args: "internal_error" if method == "users.info" else None
    answer = await team.press(thread.card, "Follow", team.slack.add_user("kim", team=SIBLING))
    assert "Nothing was done" in answer
    assert (await thread.ending()).pings == {team.ada}
