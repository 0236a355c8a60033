"""A stored message that cannot be read or rendered harms only itself."""

import asyncio
import json
import sqlite3

import pytest

from jobbot.slack.render import phrases
from jobbot.testing.slack import Fault
from tests.flows.test_refusals import behave, refuse
from tests.flows.test_results import shown_in
from tests.team import FOREVER, Thread, until

pytestmark = [pytest.mark.logs_errors, pytest.mark.sqlite_only]


async def while_stopped(team, sql, *args):
    """Changes the database between two runs of the bot, the second with Slack well again."""
    await team.stop()
    database = sqlite3.connect(team.database, isolation_level=None)
    rows = database.execute(sql, args).fetchall()
    database.close()
    behave(team)
    await team.start()
    return rows


@pytest.mark.parametrize(
    "content", ["{", json.dumps({"kind": "results", "jobs": {}, "fresh": [1]})]
)
async def test_a_garbled_ending_is_told_plainly_and_blocks_no_other(team, caplog, content):
    job = team.job(running=5)
    thread = await team.watch(job)
    refuse(team, "team_added_to_org", "chat.", "files.")
    await asyncio.sleep(10)
    sql = "UPDATE messages SET content = ? WHERE key LIKE '%:ending' RETURNING key"
    ((key,),) = await while_stopped(team, sql, content)
    assert (await (await team.watch(team.job())).ending()).images
    assert (await thread.ending()).text == (
        f"⚠️ <@{team.ada}> The watch of job `{job.id[:8]}` has ended (finished)."
    )
    await asyncio.sleep(120)
    assert 1 <= sum(key in record.getMessage() for record in caplog.records) < 60


async def test_a_garbled_card_does_not_hold_back_its_ending(team):
    refuse(team, "team_added_to_org", "chat.")
    await team.type(team.job().words)
    await asyncio.sleep(10)
    await while_stopped(team, "UPDATE messages SET content = '' WHERE key LIKE '%:card'")
    thread = await team.thread(team.channel)
    assert (await thread.ending()).images
    assert "Finished" in thread.card.text


async def test_a_garbled_list_of_files_is_made_again(team):
    refuse(team, "team_added_to_org", "chat.", "files.")
    job = team.job(endpoint="comfy", inline=True)
    await team.type(job.words)
    await asyncio.sleep(10)
    await while_stopped(team, "UPDATE messages SET copy_progress = '[' WHERE key LIKE '%:ending'")
    thread = await team.thread(team.channel)
    assert await until(lambda: shown_in(team, thread.card)) == job.images


async def test_edits_that_cannot_be_rendered_hold_up_no_other(team):
    jobs = [team.job(running=FOREVER, queued=3, images=0) for _ in range(5)]
    for job in jobs:
        await team.watch(job)
    await asyncio.sleep(15)
    sql = "UPDATE messages SET content = '', wanted = wanted + 1, urgency = -1 WHERE parent <> ''"
    assert len(await while_stopped(team, sql + " RETURNING key")) == 5
    thread = await team.watch(team.job(running=5, images=0))
    await until(lambda: "Finished" in thread.card.text, 20)


async def test_an_ending_that_cannot_be_rendered_is_left_out_of_a_fold(team, monkeypatch):
    jobs = [team.job(running=FOREVER, images=0) for _ in range(30)]

    def what_happened(ctx, job, real=phrases.what_happened):
        if job.key.id == jobs[3].id:
            raise RuntimeError("a bug")
        return real(ctx, job)

    for module in "one_job", "fold":
        monkeypatch.setattr(f"jobbot.slack.render.{module}.what_happened", what_happened)
    for job in jobs:
        await team.type(job.words)
    await asyncio.sleep(30)
    for job in jobs:
        job.finish()
    await asyncio.sleep(60)
    posts = team.posts() + [r for post in team.posts() for r in Thread(team.slack, post).replies]
    told = [post for post in posts if post.pings]
    assert [sum(job.id[:8] in post.reads for post in told) for job in jobs] == [1] * 30
    assert len(told) < 30


async def test_a_garbled_fold_gives_each_ending_back(team):
    jobs = [team.job(running=FOREVER, images=0) for _ in range(25)]
    for job in jobs:
        await team.type(job.words)
    await asyncio.sleep(30)
    refuse(team, "team_added_to_org", "chat.")
    for job in jobs:
        job.finish()
    await asyncio.sleep(40)
    sql = "UPDATE messages SET content = '' WHERE key LIKE 'fold:%' RETURNING key"
    assert await while_stopped(team, sql)
    await asyncio.sleep(100)
    posts = team.posts() + [r for post in team.posts() for r in Thread(team.slack, post).replies]
    assert [sum(job.id[:8] in p.reads for p in posts if p.pings) for job in jobs] == [1] * 25


async def test_a_picture_that_format_3_left_to_an_edit_comes_as_a_reply(team):
    """Its endings do not record which pictures they were posted with."""
    refuse(team, Fault.SERVER_ERROR, "files.")
    job = team.job(endpoint="comfy", inline=True)
    thread = await team.watch(job)
    ending = await thread.ending()
    await while_stopped(
        team, "UPDATE messages SET copy_progress = json_remove(copy_progress, '$.carried')"
    )
    assert await until(lambda: shown_in(team, thread.card)) == job.images
    assert (ending.broken, thread.endings) == (set(), [ending])
