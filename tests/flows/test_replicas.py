"""Two bots on one Postgres, and moving there from SQLite."""

import asyncio
import copy
import re
from contextlib import AsyncExitStack

import pytest

from jobbot.core.errors import NeedsAdmin
from jobbot.slack.outbox.poster import Poster
from jobbot.store import open_driver, schema
from jobbot.store.copy_db import TABLES, copy_database
from jobbot.store.replicas import Replicas
from jobbot.testing.backends import Scripted
from jobbot.testing.slack import Fault
from tests.postgres import psql
from tests.team import FOREVER, until


@pytest.fixture
async def second(team, postgres_url, monkeypatch):
    """`team` is the first replica, and holds the lease to send."""
    monkeypatch.setattr("jobbot.slack.api.CALL_SECONDS", 600)  # a frozen replica does not time out
    team.database = postgres_url
    await team.restart()
    await asyncio.sleep(2)
    replica = copy.copy(team)
    replica._bot = AsyncExitStack()
    await replica.start()
    await asyncio.sleep(3)
    yield replica
    await replica.stop()


async def test_each_job_is_polled_by_one_replica_and_survives_either_leaving(team, second):
    jobs = [team.job(endpoint=f"ep{n}", running=FOREVER, images=0) for n in range(8)]
    for number, job in enumerate(jobs):
        await (team, second)[number % 2].submit(job, channel=team.channel, user=team.ada)
    await asyncio.sleep(60)
    assert len({len(job.polls) for job in jobs}) == 1
    await team.stop()
    for job in jobs:
        job.finish()
    await asyncio.sleep(20)
    assert [len(team.slack.replies(card)) for card in team.posts()] == [1] * 8


@pytest.fixture
async def freeze(team, second, monkeypatch):
    """Its first call stops the caller and the sender's heartbeats, until `freeze.thaw` is set."""
    async with open_driver(team.database) as driver:
        sender = await Replicas(driver.reader).holder("send")
    beat = Replicas.beat

    async def freeze():
        if not freeze.has_begun:
            freeze.has_begun = True
            await freeze.thaw.wait()

    async def beat_unless_frozen(self, replica):
        if freeze.has_begun and replica == sender:
            await freeze.thaw.wait()
            await asyncio.sleep(1)
        return await beat(self, replica)

    freeze.has_begun, freeze.thaw = False, asyncio.Event()
    monkeypatch.setattr(Replicas, "beat", beat_unless_frozen)
    return freeze


@pytest.mark.logs_errors
async def test_the_duplicate_of_a_replica_that_froze_in_mid_post_is_deleted(
    team, freeze, monkeypatch
):
    job = team.job(running=FOREVER, images=0)
    thread = await team.watch(job)
    answer = team.slack._answer

    async def hold_the_first_ending(request, name, *more, **options):
        if name == "chat.postMessage":
            await freeze()
        return await answer(request, name, *more, **options)

    monkeypatch.setattr(team.slack, "_answer", hold_the_first_ending)
    job.finish()
    await until(lambda: freeze.has_begun)
    (ending,) = await until(lambda: thread.replies, 20)
    await asyncio.sleep(60)  # past the new holder's own look for duplicates
    freeze.thaw.set()
    await until(lambda: len(thread.replies) == 2)
    await asyncio.sleep(60)
    assert thread.replies == [ending]


@pytest.mark.logs_errors
async def test_a_replica_that_froze_before_its_post_does_not_make_it(team, freeze, monkeypatch):
    job = team.job(running=FOREVER, images=0)
    thread = await team.watch(job)
    record = Poster._record_sending

    async def record_and_freeze(*arguments):
        is_recorded = await record(*arguments)
        await freeze()
        return is_recorded

    monkeypatch.setattr(Poster, "_record_sending", record_and_freeze)
    job.finish()
    (ending,) = await until(lambda: thread.replies)
    freeze.thaw.set()
    await asyncio.sleep(5)  # too soon for a duplicate to have been deleted
    assert thread.replies == [ending]


async def everything(database):
    async with open_driver(str(database)) as driver:
        return {
            table: [
                tuple(row)
                for row in await driver.reader.run(f"SELECT * FROM {table} ORDER BY {key}")
            ]
            for table, key in TABLES.items()
        }


@pytest.mark.sqlite_only
async def test_copy_db_moves_a_team_whole_with_work_in_hand(team, postgres_url):
    await team.type("subscribe", channel=team.slack.add_channel("alerts"))
    await team.submit(*(team.failing() for _ in range(250)))
    running, embedded = team.job(running=FOREVER), team.job(endpoint="comfy", inline=True)
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    threads = [await team.watch(running), await team.watch(embedded)]
    await threads[1].ending()
    with pytest.raises(NeedsAdmin, match="already running"):
        await copy_database(str(team.database), postgres_url)

    await team.stop()
    assert (await copy_database(str(team.database), postgres_url))["jobs"] == 252
    assert await everything(postgres_url) == await everything(team.database)
    with pytest.raises(NeedsAdmin, match="not empty"):
        await copy_database(str(team.database), postgres_url)

    team.slack.fault, team.database = lambda *_: None, postgres_url
    embedded.forget()
    running.finish()
    await team.start()
    for thread in threads:
        await thread.ending()
        await until(lambda thread=thread: any(reply.images for reply in thread.replies))


def test_copy_db_knows_every_table_but_the_leases():
    text = "".join(file.read_text() for file in schema.MIGRATIONS)
    assert set(re.findall(r"CREATE TABLE (\w+)", text)) == {*TABLES, "replicas", "leases", "pieces"}


async def test_copy_db_refuses_a_source_that_is_not_ours(postgres_url, tmp_path):
    for source in postgres_url, str(tmp_path / "typo.db"):
        with pytest.raises(NeedsAdmin, match="holds no jobbot data"):
            await copy_database(source, str(tmp_path / "new.db"))
    assert list(tmp_path.iterdir()) == []


async def test_an_outage_that_one_replica_told_of_is_ended_by_another(team, second):
    await team.type("subscribe")
    for number in range(8):
        await team.submit(team.job(endpoint=f"ep{number}", running=FOREVER))
    await asyncio.sleep(5)
    team.backends.refuse_key("runpod")
    await asyncio.sleep(30)
    await team.stop()
    team.backends.refuse_key("runpod", False)
    await asyncio.sleep(30)
    assert [post.text[0] for post in team.posts()[1:]] == ["🔑", "✅"]


@pytest.mark.logs_errors
async def test_an_idle_bot_is_healthy_again_when_postgres_is_back(
    team, postgres_server, postgres_url
):
    team.database, name = postgres_url, postgres_url.rpartition("/")[2]
    await team.restart()
    await asyncio.sleep(2)
    psql(postgres_server, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    sessions = f"pg_stat_activity WHERE datname = '{name}'"
    psql(postgres_server, f"SELECT pg_terminate_backend(pid) FROM {sessions}")
    assert (await team.submit(team.job()))[0] == 503
    await asyncio.sleep(15)
    for route in "/healthz", "/readyz":
        status, report = await team.http("GET", route, "")
        assert (status, report["database"].partition(":")[0]) == (503, "Postgres")
    psql(postgres_server, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await asyncio.sleep(10)
    for route in "/healthz", "/readyz":
        assert (await team.http("GET", route, ""))[0] == 200


async def test_run_again_is_not_repeated_by_the_replica_that_takes_over(team, second):
    thread = await team.watch(team.job("comfyui", images=0))
    ending, sent = await thread.ending(), []

    def slowly(request):
        if request.method == "POST":
            sent.append(request.path)
            return Scripted(delay=20)
        return None

    team.backends.fault = slowly
    await asyncio.gather(*(team.slack.press(team.ada, ending, "Run again") for _ in range(4)))
    await until(lambda: sent)
    await team.stop()
    await asyncio.sleep(60)
    assert (len(sent), len(thread.endings)) == (1, 2)


async def test_one_replica_lists_for_a_feed_and_another_takes_over(team, second):
    await team.type("feed replicate", team.admin)
    await asyncio.sleep(2)
    jobs = []
    for replica in team, second:
        before = len(team.backends.requests)
        jobs.append(team.job("replicate", queued=0, running=0, images=0))
        await asyncio.sleep(15)
        lists = [path for _, path in team.backends.requests[before:] if "created_after" in path]
        assert 3 <= len(lists) <= 7  # one every 3 s; two listers would make ten
        await replica.stop()
        jobs.append(team.job("replicate", queued=0, running=0, images=0))
        await asyncio.sleep(15)
        assert [sum(j.id[:8] in p.text for p in team.posts()) for j in jobs] == [1] * len(jobs)
        await replica.start()
