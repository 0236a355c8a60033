import asyncio
import sqlite3

import pytest

from jobbot import store
from jobbot.core.errors import NeedsAdmin
from jobbot.store import Topic, open_store


async def test_a_transaction_that_breaks_leaves_nothing(database):
    async with open_store(str(database)) as opened:
        with pytest.raises(ZeroDivisionError):
            async with opened.transaction() as db:
                await db.receipts.add("lost", 1)
                assert not await opened.read.receipts.has("lost")
                raise ZeroDivisionError
        async with opened.transaction() as db:
            await db.receipts.add("kept", 1)
    async with open_store(str(database)) as opened:
        assert [await opened.read.receipts.has(key) for key in ("lost", "kept")] == [False, True]


@pytest.mark.parametrize("turns", range(8))
async def test_a_cancelled_transaction_does_not_spoil_the_next(database, turns):
    async with open_store(str(database)) as opened:

        async def write(key):
            async with opened.transaction() as db:
                await db.receipts.add(f"{key}1", 1)
                await db.receipts.add(f"{key}2", 1)

        doomed = asyncio.create_task(write("a"))
        for _ in range(turns):
            await asyncio.sleep(0)
        doomed.cancel()
        await write("b")
        a1, a2, b1, b2 = [await opened.read.receipts.has(k) for k in ("a1", "a2", "b1", "b2")]
        assert (a1, b1, b2) == (a2, True, True)


async def test_a_database_from_a_newer_release_is_refused_untouched(database):
    async with open_store(str(database)) as opened, opened._driver.transaction() as connection:
        await connection.run("INSERT INTO migrations VALUES (999)")
    before = database if isinstance(database, str) else database.read_bytes()
    for attempt in store.check(str(database)), open_store(str(database)).__aenter__():
        with pytest.raises(NeedsAdmin, match=r"newer jobbot \(format 999"):
            await attempt
    assert before == (database if isinstance(database, str) else database.read_bytes())


async def test_another_programs_sqlite_file_is_left_alone(tmp_path):
    path = tmp_path / "notes.db"
    with sqlite3.connect(path) as theirs:
        theirs.execute("CREATE TABLE notes (text)")
    theirs.close()
    before = path.read_bytes()
    with pytest.raises(NeedsAdmin, match="another program"):
        await open_store(str(path)).__aenter__()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("database", "cause"),
    [
        ("{folder}/missing/jobbot.db", "folder does not exist"),
        ("{folder}", "Cannot use"),
        ("mysql://ada:hunter2secret@127.0.0.1/jobs", "postgresql://"),
        ("postgresql://ada:hunter2secret@127.0.0.1:port/jobs", "malformed"),
    ],
)
async def test_an_unusable_database_is_one_line_with_no_password(tmp_path, database, cause):
    with pytest.raises(NeedsAdmin, match=cause) as refusal:
        await open_store(database.format(folder=tmp_path)).__aenter__()
    assert "hunter2" not in str(refusal.value)
    assert "JOBBOT_DATABASE" in str(refusal.value)


async def test_replicas_that_start_together_migrate_once_and_hear_each_other(postgres_url, clock):
    opening = [open_store(postgres_url) for _ in range(2)]
    first, second = await asyncio.gather(*(each.__aenter__() for each in opening))
    await asyncio.sleep(1)
    wakeup, before = second.listen(Topic.POLL), clock()
    async with first.transaction() as db:
        await db.replicas.release("anything", "nobody")
    await second.read.receipts.has("anything")  # a round trip, for the notice to arrive in
    await wakeup.wait(20)
    assert clock() - before < 20
    for each in opening:
        await each.__aexit__(None, None, None)
