"""The SQLite driver: one process, one writer, and a reader that the writer never holds up."""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

import aiosqlite
from filelock import FileLock, Timeout

from jobbot.core.errors import NeedsAdmin, StoreUnavailable
from jobbot.store import schema
from jobbot.store.driver import Connection, Row, Topic

LOCK_WAIT = 1.0  # short enough that a command still gets its answer within Slack's 3 s
WRITER_PRAGMAS = (
    "auto_vacuum = INCREMENTAL",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",  # delivered results must leave the disk, not just the table
)


class SqliteConnection:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self.raw = connection
        self.rung: set[Topic] = set()

    async def run(self, sql: str, *args: object) -> Sequence[Row]:
        with _as_unavailable():
            return list(await self.raw.execute_fetchall(sql, args))

    async def has_table(self, name: str) -> bool:
        return bool(await self.run("SELECT 1 FROM sqlite_master WHERE name = ?1", name))

    def ring(self, topic: Topic) -> None:
        self.rung.add(topic)


class SqliteDriver:
    shared = False

    def __init__(
        self, writer: SqliteConnection, reader: Connection, ring: Callable[[Topic], None]
    ) -> None:
        self.reader = reader
        self._writer, self._ring = writer, ring
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def transaction(self, replica: str = "") -> AsyncIterator[Connection]:
        async with self._turn:
            try:
                await self._writer.run("BEGIN IMMEDIATE")
                yield self._writer
                await self._writer.run("COMMIT")
            except BaseException:
                await asyncio.shield(self._writer.raw.rollback())
                raise
            finally:
                while self._writer.rung:
                    self._ring(self._writer.rung.pop())

    async def reclaim(self) -> None:
        async with self._turn:
            with _as_unavailable():
                await self._writer.raw.executescript(
                    "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);"
                )


@contextlib.asynccontextmanager
async def open_sqlite(path: Path, ring: Callable[[Topic], None]) -> AsyncIterator[SqliteDriver]:
    async with contextlib.AsyncExitStack() as stack:
        with _explained(path):
            stack.enter_context(_sole_use(path))
            if not path.exists():
                path.touch(mode=0o600)
            writer = await stack.enter_async_context(_connect(path))
            await schema.version(writer, str(path))  # refuse a newer file before touching it
            await _refuse_a_strangers(writer)
            _keep_private(path)
            for pragma in WRITER_PRAGMAS:
                await writer.run(f"PRAGMA {pragma}")
            driver = SqliteDriver(writer, await stack.enter_async_context(_connect(path)), ring)
            async with driver.transaction() as connection:
                await schema.migrate(connection, str(path))
        yield driver


async def check_sqlite(path: Path) -> str:
    """Say whether the bot could use this file, without creating or changing it."""
    with _explained(path):
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise PermissionError("it cannot be written")
        if not path.exists():
            return f"{path} will be created"
        async with _connect(path) as connection:
            await _refuse_a_strangers(connection)
            return f"{path}, format {await schema.version(connection, str(path))}"


@contextlib.asynccontextmanager
async def _connect(path: Path) -> AsyncIterator[SqliteConnection]:
    async with aiosqlite.connect(path, isolation_level=None, timeout=LOCK_WAIT) as connection:
        await connection.execute_fetchall("PRAGMA schema_version")  # fails unless it is SQLite
        yield SqliteConnection(connection)


@contextlib.contextmanager
def _sole_use(path: Path) -> Iterator[None]:
    if not path.parent.is_dir():
        raise FileNotFoundError("its folder does not exist")
    try:
        lock = FileLock(f"{path.resolve()}.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise NeedsAdmin(
            f"Another jobbot is already running on {path}. Stop it, or set JOBBOT_DATABASE to "
            "another file. To run several, use Postgres."
        ) from None
    with lock:
        yield


async def _refuse_a_strangers(connection: SqliteConnection) -> None:
    is_empty = not await connection.run("SELECT 1 FROM sqlite_master")
    if not (is_empty or await connection.has_table("watches")):
        raise FileExistsError("it holds another program's data")


def _keep_private(path: Path) -> None:
    for suffix in "", "-wal", "-shm":
        with contextlib.suppress(FileNotFoundError, PermissionError):
            Path(f"{path}{suffix}").chmod(0o600)


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, StoreUnavailable) as error:
        reason = getattr(error, "strerror", None) or error
        raise NeedsAdmin(
            f"Cannot use {path} as the database: {reason}. Set JOBBOT_DATABASE to a SQLite file "
            "in a folder that jobbot can write to."
        ) from None


@contextlib.contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StoreUnavailable(str(error)) from error
