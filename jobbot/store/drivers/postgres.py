"""The Postgres driver. Replicas take turns to write, so the SQL need not know of the others."""

import asyncio
import contextlib
import functools
import itertools
import logging
import re
import secrets
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterator,
    Sequence,
)
from typing import Any

import asyncpg

from jobbot.core.errors import NeedsAdmin, StoreUnavailable
from jobbot.runtime.tasks import KeyedTasks, forever
from jobbot.store import schema
from jobbot.store.drivers import Connection, LeaseLost, NoRoom, Row, Storage, Topic
from jobbot.store.drivers.location import described, is_well_formed

log = logging.getLogger(__name__)

WRITE_LOCK = 0x6A6F62  # any number that no other program on the database uses
CHANNEL = "jobbot"
# A replica that freezes with the lock must not keep the others waiting.
# These are set after connecting, since PgBouncer refuses them as start-up parameters.
SET_TIME_OUTS = "SET idle_in_transaction_session_timeout = '2s'; SET lock_timeout = '4s'"
TRANSACTION_POOLING = (
    "a pooler in transaction mode shares its sessions, which breaks jobbot's time-outs, "
    "prepared statements and LISTEN. Set pool_mode = session, or connect to Postgres directly"
)
# The time-out above misses a replica that froze halfway through sending a statement.
EVICT_THE_FROZEN = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {WRITE_LOCK} AND granted
    AND datname = current_database() AND wait_event IN ('ClientRead', 'ClientWrite')
    AND query_start < now() - interval '3 s'"""
CONNECT_SECONDS = 10
STATEMENT_SECONDS = 120
LISTENER_CHECK = 5.0
FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
OUR_OWN_BUGS = (
    asyncpg.SyntaxOrAccessError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.DataError,
)


class PostgresConnection:
    """Runs our SQL through asyncpg, and turns its faults into StoreUnavailable."""

    def __init__(self, raw: Any) -> None:  # a connection, or a pool of them
        self._raw = raw
        self.notified: set[Topic] = set()

    async def run(self, sql: str, *args: object) -> Sequence[Row]:
        with _as_unavailable():
            rows: Sequence[Row] = await self._raw.fetch(_translated(sql), *args)
        return rows

    run_long = run

    async def has_table(self, name: str) -> bool:
        # Not to_regclass, whose cache misses a table that was made while we waited for our turn.
        visible = "schemaname = ANY(current_schemas(false))"
        return bool(
            await self.run(f"SELECT FROM pg_tables WHERE tablename = ?1 AND {visible}", name)
        )

    def notify(self, topic: Topic) -> None:
        self.notified.add(topic)


class Pieces:
    """Keeps files as rows, where every replica can read them. It never takes the write lock.

    pieces: file (its name), number (from 0), data
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turns = asyncio.Semaphore(2)  # the pool's other connections are left for commands

    async def write(self, name: str, pieces: AsyncIterable[bytes]) -> None:
        numbers = itertools.count()
        async for piece in pieces:
            await self._run("INSERT INTO pieces VALUES (?1, ?2, ?3)", name, next(numbers), piece)

    async def read(self, name: str) -> AsyncGenerator[bytes, None]:
        sql, numbers = "SELECT data FROM pieces WHERE file = ?1 AND number = ?2", itertools.count()
        while rows := await self._run(sql, name, next(numbers)):
            yield rows[0][0]

    async def size(self, name: str) -> int:
        rows = await self._run("SELECT SUM(length(data)) FROM pieces WHERE file = ?1", name)
        return rows[0][0] or 0

    async def delete(self, name: str) -> None:
        await self._run("DELETE FROM pieces WHERE file = ?1", name)

    async def names(self) -> list[str]:
        return [name for (name,) in await self._run("SELECT DISTINCT file FROM pieces")]

    async def _run(self, sql: str, *args: object) -> Sequence[Row]:
        try:
            async with self._turns:
                return await self._connection.run(sql, *args)
        except StoreUnavailable as error:
            if sql.startswith("INSERT") and isinstance(error.__cause__, asyncpg.DiskFullError):
                raise NoRoom from error
            raise


class PostgresDriver:
    """Runs each transaction under one advisory lock, which all replicas share."""

    shared = True

    def __init__(self, url: str, pool: Any, notify: Callable[[Topic], None]) -> None:
        self.reader: Connection = PostgresConnection(pool)
        self.storage: Storage = Pieces(self.reader)
        self._url, self._pool, self._notify = url, pool, notify
        self._name = secrets.token_hex(4)
        self._turn = asyncio.Lock()
        # The heads of these two queues take turns, so a command never waits out a burst of polls.
        self._commands, self._leased_work = asyncio.Lock(), asyncio.Lock()

    @contextlib.asynccontextmanager
    async def transaction(self, replica: str = "") -> AsyncIterator[Connection]:
        async with self._leased_work if replica else self._commands, self._turn:
            with _as_unavailable():
                raw = await self._pool.acquire()
            connection = PostgresConnection(raw)
            try:
                await self._begin(raw, replica)
                yield connection
                notices = (f"NOTIFY {CHANNEL}, '{self._name} {t}';" for t in connection.notified)
                with _as_unavailable():
                    await raw.execute(f"{''.join(notices)} COMMIT")
            except BaseException:
                with contextlib.suppress(*FAULTS):
                    raw.terminate()  # rolls back, with no reply to wait for
                raise
            finally:
                for topic in connection.notified:
                    self._notify(topic)
                await self._pool.release(raw)

    async def reclaim(self) -> None:
        """Autovacuum does this in its own time."""

    async def listen(self) -> None:
        """Pass on the other replicas' notifications until the connection breaks."""

        def hear(_: object, __: int, ___: str, payload: object) -> None:
            name, _, topic = str(payload).partition(" ")
            if name != self._name and topic in list(Topic):
                self._notify(Topic(topic))

        with _as_unavailable():
            listener = await asyncpg.connect(self._url, **_CONNECTING)
            try:
                await listener.add_listener(CHANNEL, hear)
                for topic in Topic:  # for whatever we missed
                    self._notify(topic)
                while True:
                    await asyncio.sleep(LISTENER_CHECK)
                    await listener.execute("SELECT 1", timeout=LISTENER_CHECK)
            finally:
                listener.terminate()

    async def _begin(self, raw: Any, replica: str) -> None:
        assert replica == "" or replica.isalnum()
        fence = f"SELECT 1 FROM replicas WHERE id = '{replica}'" if replica else "SELECT 1"
        with _as_unavailable():
            try:
                status = await raw.execute(
                    f"BEGIN; SELECT pg_advisory_xact_lock({WRITE_LOCK}); {fence}"
                )
            except asyncpg.LockNotAvailableError:
                await self._pool.execute(EVICT_THE_FROZEN)
                raise
        if status != "SELECT 1":
            raise LeaseLost("another replica has taken over this work")


_CONNECTING: dict[str, Any] = {
    "timeout": CONNECT_SECONDS,
    "command_timeout": STATEMENT_SECONDS,
    "server_settings": {"application_name": "jobbot"},
}


@contextlib.asynccontextmanager
async def open_postgres(url: str, notify: Callable[[Topic], None]) -> AsyncIterator[PostgresDriver]:
    async with _pool(url) as pool, KeyedTasks[str]() as tasks:
        driver = PostgresDriver(url, pool, notify)
        with _explained(url):
            if await _shares_sessions(pool):
                log.warning("At %s, %s.", described(url), TRANSACTION_POOLING)
            if await schema.version(driver.reader, described(url)) < len(schema.MIGRATIONS):
                async with driver.transaction() as connection:
                    await schema.migrate(connection, described(url))
        tasks.start("listen", lambda: forever(driver.listen))
        yield driver


async def check_postgres(url: str) -> str:
    async with _pool(url) as pool:
        with _explained(url):
            if await _shares_sessions(pool):
                raise NeedsAdmin(f"At {described(url)}, {TRANSACTION_POOLING}.")
            if not await pool.fetchval("SELECT has_schema_privilege(current_schema, 'CREATE')"):
                raise StoreUnavailable("this user may not create tables")
            found = await schema.version(PostgresConnection(pool), described(url))
    return f"{described(url)}, {f'format {found}' if found else 'empty'}"


@contextlib.asynccontextmanager
async def _pool(url: str) -> AsyncIterator[Any]:
    async def skip_reset(_: object) -> None:
        """Do nothing. asyncpg's own reset would undo the time-outs, and cost a round trip."""

    async def set_time_outs(connection: Any) -> None:
        await connection.execute(SET_TIME_OUTS)

    with _explained(url):
        pool = await asyncpg.create_pool(
            url, min_size=1, max_size=6, init=set_time_outs, reset=skip_reset, **_CONNECTING
        )
    try:
        yield pool
    finally:
        pool.terminate()


async def _shares_sessions(pool: Any) -> bool:
    """Whether one connection sees what another has set. A busy pooler may escape this."""
    mark = secrets.token_hex(4)
    async with pool.acquire() as one, pool.acquire() as other:
        await one.execute(f"SET jobbot.mark = '{mark}'")
        seen = await other.execute(f"SELECT WHERE current_setting('jobbot.mark', true) = '{mark}'")
    return bool(seen == "SELECT 1")


@functools.lru_cache(maxsize=512)
def _translated(sql: str) -> str:
    if sql.lstrip().startswith("CREATE TABLE"):
        return re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', sql)  # in byte order, as SQLite has it
    return re.sub(r"\?(\d)", r"$\1", sql)


@contextlib.contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except OUR_OWN_BUGS:
        raise
    except FAULTS as error:
        # Only the kind of fault, since /healthz shows it and the text may name a host or a user.
        raise StoreUnavailable(f"Postgres: {type(error).__name__}") from error


@contextlib.contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except (*FAULTS, StoreUnavailable, ValueError) as error:
        cause = error.__cause__ if isinstance(error, StoreUnavailable) else None
        is_malformed = type(error) is ValueError or not is_well_formed(url)
        reason = "the URL is malformed" if is_malformed else str(cause or error)
        raise NeedsAdmin(
            f"Cannot use {described(url)}: {' '.join(reason.split()) or 'timed out'}. "
            "Check JOBBOT_DATABASE, and that the server is up."
        ) from None
