"""SQLite's transactions share commits, and must still stand or fall as they would alone."""

import asyncio

import pytest

from jobbot.core.errors import Mistake, StoreUnavailable
from jobbot.store import open_driver


@pytest.fixture
async def driver(tmp_path):
    async with open_driver(str(tmp_path / "jobbot.db")) as driver:
        yield driver


async def write(driver, key, then=None):
    async with driver.transaction() as connection:
        await connection.run("INSERT INTO receipts VALUES (?1, 0)", key)
        if then:
            await then(connection)
    assert key in await stored(driver)


async def stored(driver):
    return {key for (key,) in await driver.reader.run("SELECT key FROM receipts")}


async def between_two_others(driver, then):
    writes = write(driver, "before"), write(driver, "it", then), write(driver, "after")
    return await asyncio.gather(*writes, return_exceptions=True)


async def test_transactions_that_queue_together_share_one_commit(driver):
    statements = []
    driver._writer.direct.set_trace_callback(statements.append)
    await asyncio.gather(*(write(driver, str(n)) for n in range(20)))
    assert statements.count("COMMIT") == 1


async def test_one_that_raises_is_undone_alone(driver):
    async def refuse(_):
        raise Mistake("No.")

    before, it, after = await between_two_others(driver, refuse)
    assert (before, type(it), after) == (None, Mistake, None)
    assert await stored(driver) == {"before", "after"}


async def test_one_that_is_cancelled_in_a_long_statement_is_undone_alone(driver):
    async def be_cancelled(connection):
        asyncio.current_task().cancel()
        await connection.run_long("INSERT INTO receipts VALUES ('long', 0)")

    await between_two_others(driver, be_cancelled)
    assert await stored(driver) == {"before", "after"}


async def test_a_failed_commit_fails_all_who_shared_it(driver):
    async def spoil_the_commit(connection):
        await connection.run("PRAGMA defer_foreign_keys = ON")
        await connection.run("INSERT INTO followers VALUES ('someone', 'no such watch')")

    outcomes = await between_two_others(driver, spoil_the_commit)
    assert [type(outcome) for outcome in outcomes] == [StoreUnavailable] * 3
    await write(driver, "later")
    assert await stored(driver) == {"later"}


async def test_a_full_disk_that_drops_the_group_is_told_to_those_already_in_it(driver):
    async def overflow(connection):
        await connection.run("PRAGMA max_page_count = 200")
        await connection.run("INSERT INTO receipts VALUES (?1, 0)", "x" * 2_000_000)

    before, it, after = await between_two_others(driver, overflow)
    assert (type(before), type(it), after) == (StoreUnavailable, StoreUnavailable, None)
    assert "disk is full" in str(before)
    assert await stored(driver) == {"after"}
