"""What a person is told about a request is true, however late or doubtful its commit."""

import asyncio
import contextlib

import pytest

from jobbot.core.errors import StoreUnavailable
from jobbot.slack.handlers.listeners import IN_DOUBT, NOT_STORED, STILL_STORING
from jobbot.store import REPLICA
from jobbot.store.drivers.postgres import PostgresDriver
from jobbot.store.drivers.sqlite import SqliteDriver
from tests.team import FOREVER, until


@pytest.fixture
def next_request(team, monkeypatch):
    """Has the next request's transaction wait before it begins, or before its commit is known."""

    def arrange(before=0, after=0, loses_reply=False):
        driver = PostgresDriver if isinstance(team.database, str) else SqliteDriver
        real = driver.transaction

        @contextlib.asynccontextmanager
        async def transaction(self, replica=""):
            is_request = not REPLICA.get() and asyncio.current_task() not in background
            if is_request:
                monkeypatch.setattr(driver, "transaction", real)
                await asyncio.sleep(before)
            async with real(self, replica) as connection:
                yield connection
            if is_request:
                await asyncio.sleep(after)
                if loses_reply:
                    raise StoreUnavailable("the connection broke")

        background = asyncio.all_tasks()
        monkeypatch.setattr(driver, "transaction", transaction)

    return arrange


@pytest.mark.logs_errors
async def test_a_refused_command_starts_no_watch(team, next_request):
    job = team.job()
    next_request(before=5)
    assert await team.type(job.words) == NOT_STORED
    await asyncio.sleep(30)
    assert team.posts() == []


async def test_a_command_whose_commit_is_slow_is_not_refused(team, next_request):
    job = team.job()
    next_request(after=5)
    assert await team.type(job.words) == STILL_STORING
    await (await team.thread(team.channel)).ending()


async def test_a_button_whose_commit_is_slow_gets_its_answer_afterwards(team, next_request):
    thread = await team.watch(team.job(running=FOREVER))
    await asyncio.sleep(5)
    next_request(after=5)
    assert await team.press(thread.card, "Stop watching") == STILL_STORING
    (late,) = await until(lambda: team.slack.ephemerals(team.ada)[1:])
    assert "Stopped watching" in late.reads


@pytest.mark.logs_errors
async def test_a_commit_that_a_server_did_not_confirm_is_not_denied(
    team, next_request, postgres_url
):
    team.database = postgres_url
    await team.restart()
    next_request(loses_reply=True)
    assert await team.type(team.job().words) == IN_DOUBT
    next_request(loses_reply=True)
    status, body = await team.submit(team.job(), channel=team.channel)
    assert status == 503
    assert "did not say if this was stored" in body["error"]
    await until(lambda: len(team.posts()) == 2)
