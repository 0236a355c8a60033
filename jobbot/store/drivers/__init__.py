"""What the store needs of a database. sqlite.py and postgres.py each provide it."""

from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from contextlib import AbstractAsyncContextManager
from enum import StrEnum
from typing import Any, Protocol

from jobbot.core.errors import StoreUnavailable, TryLater

Row = Sequence[Any]

PIECE = 256 * 1024  # how much of a file is moved at a time


class NoRoom(TryLater):
    """A file was not stored, because the disk is full, nearly so, or cannot be written."""

    def __init__(self, reason: str = "jobbot's disk is full") -> None:
        super().__init__(reason)


class LeaseLost(StoreUnavailable):
    """A write was refused, because another replica has ended this one's lease session."""


class Topic(StrEnum):
    """The kinds of work that a transaction can leave for a background loop."""

    POLL = "poll"
    RERUN = "rerun"
    COPY = "copy"
    SEND = "send"
    VISIBILITY = "visibility"
    RECONCILE = "reconcile"
    CHANNEL = "channel"
    FEED = "feed"


class Connection(Protocol):
    """Runs SQL, in a transaction or as a reader."""

    async def run(self, sql: str, *args: object) -> Sequence[Row]:
        """Run a statement that touches few, small rows. Parameters are written ?1, ?2 and so on."""

    async def run_long(self, sql: str, *args: object) -> Sequence[Row]:
        """The same, for one that scans, or moves a file's bytes. It never blocks the loop."""

    async def has_table(self, name: str) -> bool: ...

    def notify(self, topic: Topic) -> None:
        """Wake that topic's loop once this transaction has committed."""


class Storage(Protocol):
    """Keeps files by name, outside the transactions."""

    async def write(self, name: str, pieces: AsyncIterable[bytes]) -> None:
        """Return once the file is on the disk. After an error, such as NoRoom, a part may be."""

    def read(self, name: str) -> AsyncGenerator[bytes, None]:
        """The file's pieces: none if it is missing."""

    async def size(self, name: str) -> int:
        """The file's length: 0 if it is missing."""

    async def delete(self, name: str) -> None: ...

    async def names(self) -> list[str]: ...


class Driver(Protocol):
    """An open database of one kind."""

    reader: Connection
    storage: Storage
    shared: bool  # other processes may be using the database

    def transaction(self, replica: str = "") -> AbstractAsyncContextManager[Connection]:
        """Transactions run one at a time, so that each may read, decide and write.

        Given a replica, raises LeaseLost if its session has ended.
        """

    async def reclaim(self) -> None:
        """Take what was deleted off the disk."""


class Table:
    """The base of each group of queries."""

    def __init__(self, connection: Connection) -> None:
        self._run, self._run_long = connection.run, connection.run_long
        self._notify = connection.notify

    async def _value(self, sql: str, *args: object) -> Any | None:
        """The first column of the first row, if there is one."""
        rows = await self._run(sql, *args)
        return rows[0][0] if rows else None

    async def _column(self, sql: str, *args: object) -> list[Any]:
        """The only column of each row."""
        return [value for (value,) in await self._run(sql, *args)]

    async def _pairs(self, sql: str, *args: object) -> list[tuple[Any, Any]]:
        """The two columns of each row."""
        return [(first, second) for first, second in await self._run(sql, *args)]


def marks(first: int, count: int) -> str:
    """Parameters for an IN list."""
    return ", ".join(f"?{number}" for number in range(first, first + count))
