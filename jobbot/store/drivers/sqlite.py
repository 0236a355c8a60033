"""The SQLite driver: one process, one writer, and a reader that the writer never blocks."""

import asyncio
import contextlib
import itertools
import logging
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

import aiosqlite
from filelock import FileLock, Timeout

from jobbot.core.errors import NeedsAdmin, StoreUnavailable
from jobbot.runtime.tasks import steady_time
from jobbot.store import schema
from jobbot.store.drivers import Connection, NoRoom, Row, Storage, Topic
from jobbot.store.drivers.folder import Folder
from jobbot.store.drivers.location import described

log = logging.getLogger(__name__)

Group = asyncio.Future[str]  # transactions that share a commit; gives why it failed, if it did

LOCK_WAIT = 1.0  # short enough that a command still gets its answer within Slack's 3 s
CACHE_KB = 512  # for each connection; the system's own cache holds the rest
WRITER_PRAGMAS = (
    "auto_vacuum = INCREMENTAL",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",  # what is deleted must leave the disk, not just the table
    "busy_timeout = 0",
)


class SqliteConnection:
    """Runs long statements in a thread, and short ones on the event loop.

    The trip to a thread costs far more than a short statement does, and on a busy loop each trip
    would hold the write lock for a whole turn.
    """

    def __init__(self, direct: sqlite3.Connection, threaded: aiosqlite.Connection) -> None:
        self.direct, self.threaded = direct, threaded
        self.notified: set[Topic] = set()

    async def run(self, sql: str, *args: object) -> Sequence[Row]:
        with _as_unavailable():
            return self.direct.execute(sql, args).fetchall()

    async def run_long(self, sql: str, *args: object) -> Sequence[Row]:
        with _as_unavailable():
            return list(await self.threaded.execute_fetchall(sql, args))

    async def has_table(self, name: str) -> bool:
        return bool(await self.run("SELECT 1 FROM sqlite_master WHERE name = ?1", name))

    def notify(self, topic: Topic) -> None:
        self.notified.add(topic)


class SqliteDriver:
    """Transactions that queue together share one commit, and so one wait for the disk.

    Each is a savepoint in its group, and none returns before the group is on the disk.
    """

    shared = False

    def __init__(
        self,
        writer: SqliteConnection,
        reader: Connection,
        storage: Storage,
        notify: Callable[[Topic], None],
    ) -> None:
        self.reader, self.storage = reader, storage
        self._writer, self._notify = writer, notify
        self._turn = asyncio.Lock()
        self._group: Group | None = None
        self._committing: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def transaction(self, replica: str = "") -> AsyncIterator[Connection]:
        await self._turn.acquire()
        try:
            group = self._group or await self._begin()
            await self._writer.run("SAVEPOINT one")
            yield self._writer
            await self._writer.run("RELEASE one")
        except BaseException as cause:
            await asyncio.shield(self._undo_and_end_turn(cause))
            raise
        self._turn.release()
        if fault := await asyncio.shield(group):
            raise StoreUnavailable(fault)

    async def commit_in_turn(self) -> None:
        async with self._turn:
            await self._commit()

    async def reclaim(self) -> None:
        async with self._turn:
            await self._commit()
            with _as_unavailable():
                await self._writer.threaded.executescript(
                    f"""PRAGMA incremental_vacuum; PRAGMA busy_timeout = {LOCK_WAIT * 1000:.0f};
                        PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 0"""
                )

    async def _begin(self) -> Group:
        """Begin a group. Wait here if another program writes: SQLite's wait blocks the loop."""
        deadline = steady_time() + LOCK_WAIT
        while True:
            try:
                await self._writer.run("BEGIN IMMEDIATE")
                break
            except StoreUnavailable:
                if steady_time() >= deadline:
                    raise
                await asyncio.sleep(LOCK_WAIT / 20)
        self._group = Group()
        self._committing = asyncio.create_task(self.commit_in_turn())
        return self._group

    async def _undo_and_end_turn(self, cause: BaseException) -> None:
        """Roll one transaction back. It runs in the thread, after any statement left there."""
        try:
            if self._group:
                await self._writer.run_long("ROLLBACK TO one")
                await self._writer.run("RELEASE one")
        except StoreUnavailable as error:  # a full disk makes SQLite drop the whole group
            await self._abandon(cause if isinstance(cause, StoreUnavailable) else error)
        finally:
            self._turn.release()

    async def _commit(self) -> None:
        if not self._group:
            return
        try:
            await self._writer.run_long("COMMIT")
        except (StoreUnavailable, sqlite3.Error) as error:
            await self._abandon(error)
        else:
            self._settle("")

    async def _abandon(self, error: Exception) -> None:
        self._settle(str(error))
        await self._writer.threaded.rollback()

    def _settle(self, fault: str) -> None:
        assert self._group
        self._group.set_result(fault)
        self._group = None
        while self._writer.notified:
            self._notify(self._writer.notified.pop())


@contextlib.asynccontextmanager
async def open_sqlite(path: Path, notify: Callable[[Topic], None]) -> AsyncIterator[SqliteDriver]:
    async with contextlib.AsyncExitStack() as stack:
        with _explained(path):
            stack.enter_context(_sole_use(path))
            if not path.exists():
                path.touch(mode=0o600)
            writer = await stack.enter_async_context(_connect(path))
            await schema.version(writer, _name(path))  # refuse a newer file before touching it
            await _refuse_other_programs_data(writer)
            _keep_private(path)
            for pragma in WRITER_PRAGMAS:
                await writer.run(f"PRAGMA {pragma}")
            # Two connections, so that a short read never waits for a long one.
            short, long = [await stack.enter_async_context(_connect(path)) for _ in range(2)]
            reader = SqliteConnection(short.direct, long.threaded)
            driver = SqliteDriver(writer, reader, Folder(path), notify)
            stack.push_async_callback(driver.commit_in_turn)
            async with driver.transaction() as connection:
                await schema.migrate(connection, _name(path))
            await _restore_files(driver)
        yield driver


async def _restore_files(driver: SqliteDriver) -> None:
    """Move the result files that a backup holds as rows into the folder."""

    async def pieces(name: str) -> AsyncIterator[bytes]:
        sql, numbers = "SELECT data FROM pieces WHERE file = ?1 AND number = ?2", itertools.count()
        while rows := await driver.reader.run_long(sql, name, next(numbers)):
            yield rows[0][0]

    for (name,) in await driver.reader.run("SELECT DISTINCT file FROM pieces"):
        try:
            await driver.storage.write(name, pieces(name))
        except NoRoom as fault:
            log.warning("A result file in the backup was not restored: %s.", fault)
            await driver.storage.delete(name)
        async with driver.transaction() as connection:
            await connection.run_long("DELETE FROM pieces WHERE file = ?1", name)
        await driver.reclaim()


async def check_sqlite(path: Path) -> str:
    """Say whether the bot could use this file, without creating or changing it."""
    with _explained(path):
        _require_folder(path)
        if not all(os.access(each, os.W_OK) for each in (path.parent, path) if each.exists()):
            raise PermissionError("it or its folder cannot be written")
        if not path.exists():
            return f"{_name(path)} will be created"
        async with _connect(path) as connection:
            await _refuse_other_programs_data(connection)
            found = f"{_name(path)}, format {await schema.version(connection, _name(path))}"
            try:
                with _sole_use(path):
                    await connection.run_long("BEGIN IMMEDIATE")  # another program may hold it
                    await connection.run("ROLLBACK")
            except NeedsAdmin:
                return f"{found}, in use by a running jobbot. A second cannot start on it."
            return found


@contextlib.asynccontextmanager
async def _connect(path: Path) -> AsyncIterator[SqliteConnection]:
    direct = sqlite3.connect(path, LOCK_WAIT, isolation_level=None, check_same_thread=False)
    # Otherwise one row that is not UTF-8 fails its whole query, with an error that quotes it.
    direct.text_factory = lambda data: data.decode(errors="replace")
    async with aiosqlite.Connection(lambda: direct, iter_chunk_size=1) as threaded:
        await threaded.execute_fetchall("PRAGMA schema_version")  # fails unless it is SQLite
        await threaded.execute_fetchall(f"PRAGMA cache_size = -{CACHE_KB}")
        yield SqliteConnection(direct, threaded)


def _require_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError("its folder does not exist")


@contextlib.contextmanager
def _sole_use(path: Path) -> Iterator[None]:
    _require_folder(path)
    try:
        lock = FileLock(f"{path.resolve()}.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise NeedsAdmin(
            f"Another jobbot is already running on {_name(path)}. Stop it, or set "
            "JOBBOT_DATABASE to another file. To run several, use Postgres."
        ) from None
    with lock:
        yield


async def _refuse_other_programs_data(connection: SqliteConnection) -> None:
    is_empty = not await connection.run("SELECT 1 FROM sqlite_master")
    if not (is_empty or await connection.has_table("watches")):
        raise FileExistsError("it holds another program's data")


def _name(path: Path) -> str:
    return described(str(path))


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
            f"Cannot use {_name(path)} as the database: {reason}. Set JOBBOT_DATABASE to "
            "a SQLite file in a folder that jobbot can write to."
        ) from None


@contextlib.contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StoreUnavailable(str(error)) from error
