"""Every release opens a database of each released format, whole.

A released format's file is never changed or removed. After a migration, add one:
    NEW_FORMAT=1 .venv/bin/pytest tests/flows/test_formats.py -k todays
"""

import asyncio
import os
import shutil
from pathlib import Path

import pytest

from jobbot.core.clock import DAY
from jobbot.core.snapshot import State
from jobbot.store import open_driver, records, schema
from jobbot.testing.backends.pictures import landscape
from jobbot.testing.slack import Fault
from tests.team import FOREVER, until

pytestmark = pytest.mark.sqlite_only

FOLDER = Path(__file__).parents[1] / "formats"
TODAYS = FOLDER / f"format-{len(schema.MIGRATIONS)}.sqlite"
BODIES = {
    "SELECT body FROM jobs": records.JOB,
    "SELECT body FROM watches": records.WATCH,
    "SELECT body FROM channels": records.CHANNEL,
    "SELECT body FROM outages": records.OUTAGE,
    "SELECT content FROM messages": records.CONTENT,
    "SELECT copy_progress FROM messages WHERE copy_progress IS NOT NULL": records.COPY_PROGRESS,
    "SELECT slack_file FROM outputs WHERE slack_file IS NOT NULL": records.SLACK_FILE,
}


@pytest.fixture
def alerts(team):
    return team.slack.add_channel("alerts")


@pytest.fixture
def fed(team):
    return team.slack.add_channel("fed", private=True)


def copy_with_files(database, copy):
    shutil.copy(database, copy)
    if Path(f"{database}-files").is_dir():
        shutil.copytree(f"{database}-files", f"{copy}-files")


async def test_todays_format_has_its_file(team, alerts, fed):
    if os.environ.get("NEW_FORMAT") and not TODAYS.exists():
        await leave_work_unfinished(team, alerts, fed)
        copy_with_files(team.database, TODAYS)
    assert TODAYS.exists()


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.sqlite")), ids=lambda file: file.stem)
async def test_a_stored_team_carries_on(team, alerts, fed, file):
    await team.stop()
    copy_with_files(file, team.database)
    async with open_driver(str(team.database)) as driver:
        for sql, record in BODIES.items():
            assert [record.load(body) for (body,) in await driver.reader.run(sql)]

    team.clock.jump(600)
    team.job(id="running-1", images=0, text="the result")
    team.job(id="streaming-1", endpoint="llm", images=0)
    team.job("sidearm", id="refused-1", images=0)
    shown_before = team.job("runpod", "fed", id="listed-1", images=0)
    team.job("runpod", "fed", id="listed-2", images=0)
    await team.start()
    await asyncio.sleep(60)

    if int(file.stem.removeprefix("format-")) >= 8:
        # The feed still knows the job that it had shown.
        assert [shown_before.id[:8] in post.text for post in team.posts(fed)] == [False]

    # This Slack never had the cards, so the endings land in the channel.
    endings = {post.text.split("`")[1]: post for post in team.posts() if post.pings}
    assert set(endings) == {"running-1", "streaming-1", "refused-1", "embedded-1"}
    assert endings["running-1"].pings == {team.ada, team.grace}
    assert "“Spring sale”" in endings["running-1"].text
    assert sum("Once upon" in post.reads for post in team.posts()) == 1
    # If its ending was already on its way, the picture follows in a post of its own.
    (picture,) = [each for post in team.posts() for each in post.images]
    assert team.slack.files[picture].data == landscape(team.job(id="embedded-1").seed)

    assert "failures of every backend" in await team.type("subscriptions", channel=alerts)
    assert "bad prompt" in await team.type("stats")
    assert "failed" in await team.type("list failed")
    team.clock.jump(DAY)
    await until(lambda: len(team.posts(alerts)) == 2)
    told = "".join(post.reads for post in team.posts(alerts))
    assert "*1* timed out" in told
    assert "Sidearm has recovered" in told
    assert "Daily digest" in told


async def leave_work_unfinished(team, alerts, fed):
    for words in "subscribe", "digest 09:00":
        await team.type(words, channel=alerts)
    await (await team.watch(team.job(id="done-1"))).ending()
    await (
        await team.watch(team.failing("bad prompt", id="failed-1"), team.job(id="fine-1"))
    ).ending()
    await team.type("feed runpod fed", team.admin, fed)
    await asyncio.sleep(2)
    team.job("runpod", "fed", id="listed-1", images=0)
    await asyncio.sleep(15)
    await team.type("mute 2h", channel=alerts)
    await team.submit(team.job(id="late-1", ends=State.TIMED_OUT))

    running = team.job(id="running-1", queued=1, running=FOREVER)
    thread = await team.watch(text=f'{running.words} label="Spring sale"')
    await team.press(thread.card, "Follow", team.grace)
    await team.watch(
        team.job(id="streaming-1", endpoint="llm", running=FOREVER, chunks=["Once upon"])
    )
    team.backends.refuse_key("sidearm")
    await team.watch(team.job("sidearm", id="refused-1"))
    embedded = team.job(id="embedded-1", endpoint="comfy", inline=True, running=FOREVER)
    await team.watch(embedded)
    await asyncio.sleep(10)

    team.slack.fault = lambda *_: Fault.RATE_LIMIT
    embedded.finish()
    await asyncio.sleep(30)
    await team.stop()
