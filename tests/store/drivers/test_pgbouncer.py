"""The store, through a real PgBouncer."""

import asyncio
import os

import pytest

from jobbot import store
from jobbot.core.errors import NeedsAdmin
from jobbot.store import Topic, open_store
from tests.postgres import PGBOUNCER, pgbouncer

pytestmark = pytest.mark.skipif(
    not PGBOUNCER and not os.environ.get("CI"), reason="PgBouncer is not installed"
)

TIME_OUTS = """
    SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('lock_timeout')
"""


async def test_replicas_share_writes_and_notices_in_session_mode(postgres_url, clock):
    with pgbouncer(postgres_url, "session") as url:
        assert (await store.check(url)).endswith("empty")
        async with open_store(url) as first, open_store(url) as second:
            await asyncio.sleep(1)
            wakeup, before = second.listen(Topic.POLL), clock()
            async with first.transaction() as db:
                await db.receipts.add("kept", 1)
                await db.replicas.release("anything", "nobody")
            assert await second.read.receipts.has("kept")
            await wakeup.wait(20)
            assert clock() - before < 20


async def test_the_time_outs_hold_on_new_and_reused_connections(postgres_url):
    with pgbouncer(postgres_url, "session") as url:
        async with store.open_driver(url) as driver:
            found = await asyncio.gather(*(driver.reader.run(TIME_OUTS) for _ in range(12)))
            async with driver.transaction() as connection:
                found.append(await connection.run(TIME_OUTS))
    assert {tuple(rows[0]) for rows in found} == {("2s", "4s")}


async def test_transaction_mode_is_named(postgres_url):
    with (
        pgbouncer(postgres_url, "transaction") as url,
        pytest.raises(NeedsAdmin, match=r"transaction mode.*pool_mode = session"),
    ):
        await store.check(url)
