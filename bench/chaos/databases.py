"""The two kinds of database, and how each is put out of reach for a while."""

import asyncio
import contextlib
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import asyncpg

from tests.postgres import postgres_server, programs, psql

IN_MEMORY, ROOM_NEEDED = Path("/dev/shm"), 500 << 20


def fresh(kind: str, folder: Path) -> contextlib.AbstractContextManager[str]:
    """Gives the value for JOBBOT_DATABASE, and afterwards leaves a copy in the folder.

    No commit waits for a disk. That would take most of a run, and guards only against a power cut.
    """
    return _fresh_sqlite(folder) if kind == "sqlite" else _fresh_postgres(folder)


def is_shared(database: str) -> bool:
    return database.startswith("postgresql://")


def locked(database: str) -> contextlib.AbstractAsyncContextManager[None]:
    """Another program holds the locks that every write needs."""
    return _postgres_locked(database) if is_shared(database) else _sqlite_locked(database)


async def cut_connections(url: str) -> None:
    async with _connect(url) as admin:
        await admin.execute(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE application_name = 'jobbot'"""
        )


@contextlib.contextmanager
def _fresh_sqlite(folder: Path) -> Iterator[str]:
    roomy = IN_MEMORY.is_dir() and shutil.disk_usage(IN_MEMORY).free > ROOM_NEEDED
    with tempfile.TemporaryDirectory(dir=IN_MEMORY if roomy else None) as home:
        try:
            yield f"{home}/jobbot.db"
        finally:
            shutil.copytree(home, folder, dirs_exist_ok=True)


@contextlib.contextmanager
def _fresh_postgres(folder: Path) -> Iterator[str]:
    with postgres_server() as url:
        psql(url, "ALTER ROLE CURRENT_USER SET synchronous_commit = off")
        try:
            yield url
        finally:
            subprocess.run([f"{programs()}/pg_dump", "--file", folder / "jobbot.sql", url])


@contextlib.asynccontextmanager
async def _sqlite_locked(path: str) -> AsyncIterator[None]:
    with contextlib.closing(sqlite3.connect(path, timeout=0)) as other:
        while not other.in_transaction:
            await asyncio.sleep(0.1)
            with contextlib.suppress(sqlite3.OperationalError):
                other.execute("BEGIN IMMEDIATE")
        yield


@contextlib.asynccontextmanager
async def _postgres_locked(url: str) -> AsyncIterator[None]:
    async with _connect(url) as other:
        tables = await other.fetchval(
            "SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'"
        )
        while not other.is_in_transaction():
            try:
                await other.execute(f"BEGIN; LOCK {tables} IN EXCLUSIVE MODE NOWAIT")
            except asyncpg.LockNotAvailableError:
                await other.execute("ROLLBACK")
                await asyncio.sleep(0.1)
        yield


@contextlib.asynccontextmanager
async def _connect(url: str) -> AsyncIterator[asyncpg.Connection]:
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        connection.terminate()
