"""Copy everything from one database into an empty one."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from jobbot.core.errors import NeedsAdmin
from jobbot.store import check, open_driver
from jobbot.store.drivers import Connection, Driver, NoRoom, Row, marks
from jobbot.store.drivers.location import described, is_postgres, sqlite_path
from jobbot.store.leases import HEARTBEAT_GAP
from jobbot.store.replicas import Replicas

# Parents before children, each with its primary key, which is always its first columns.
TABLES = {
    "jobs": "key",
    "chunks": "job_key, attempt, start",
    "outputs": "job_key, attempt, place",
    "outcomes": "job_key, attempt",
    "watches": "id",
    "members": "watch_id, job_key",
    "followers": "user_id, watch_id",
    "messages": "key",
    "receipts": "key",
    "subscriptions": "channel, backend, endpoint, label, event",
    "channels": "id",
    "alerts": "job_key, attempt, ended, channel",
    "storms": "backend, channel, cause",
    "outages": "backend",
    "feeds": "id",
    "feed_jobs": "feed_id, job_key",
    "reruns": "key",
    "inputs": "job_key",
}
ROWS_AT_ONCE = 200


async def copy_database(source: str, target: str) -> dict[str, int]:
    """Copy the files, then every table in one transaction. Returns each table's count of rows."""
    if source == target:
        raise NeedsAdmin("The two databases are the same. Name an empty one to copy into.")
    exists = is_postgres(source) or sqlite_path(source).is_file()
    if not exists or (await check(source)).endswith(("empty", "format 0")):
        raise NeedsAdmin(f"{described(source)} holds no jobbot data. Give JOBBOT_DATABASE's value.")
    async with open_driver(source) as old, open_driver(target) as new:
        for name, driver in (source, old), (target, new):
            await _require_stopped(driver.reader, name)
        for table in TABLES:
            if await new.reader.run(f"SELECT 1 FROM {table} LIMIT 1"):
                raise NeedsAdmin(f"{described(target)} is not empty. Name one that is.")
        try:
            await _copy_files(old, new)
        except NoRoom as fault:
            raise NeedsAdmin(f"A result file did not reach {described(target)}: {fault}.") from None
        async with new.transaction() as writer:
            return {table: await _copy(table, old.reader, writer) for table in TABLES}


async def _require_stopped(connection: Connection, name: str) -> None:
    """Refuse a Postgres in which heartbeats go on. A SQLite file in use does not even open."""
    if before := await Replicas(connection).heartbeats():
        await asyncio.sleep(3 * HEARTBEAT_GAP)
        if await Replicas(connection).heartbeats() != before:
            raise NeedsAdmin(f"A jobbot is running on {described(name)}. Stop it first.")


async def _copy_files(old: Driver, new: Driver) -> None:
    held = await old.reader.run_long("SELECT file FROM outputs WHERE held = 1 AND file <> ''")
    for (name,) in held:
        await new.storage.delete(name)  # what an interrupted copy left
        await new.storage.write(name, old.storage.read(name))


async def _copy(table: str, reader: Connection, writer: Connection) -> int:
    copied = 0
    async for rows in _pages(table, reader):
        width = len(rows[0])
        values = ", ".join(f"({marks(1 + n * width, width)})" for n in range(len(rows)))
        await writer.run(f"INSERT INTO {table} VALUES {values}", *(v for row in rows for v in row))
        copied += len(rows)
    return copied


async def _pages(table: str, reader: Connection) -> AsyncIterator[Sequence[Row]]:
    key, width = TABLES[table], TABLES[table].count(",") + 1
    order = f"ORDER BY {key} LIMIT {1 if table == 'outputs' else ROWS_AT_ONCE}"  # files are large
    rows = await reader.run_long(f"SELECT * FROM {table} {order}")
    while rows:
        yield rows
        after = f"({key}) > ({marks(1, width)})"
        rows = await reader.run_long(
            f"SELECT * FROM {table} WHERE {after} {order}", *rows[-1][:width]
        )
