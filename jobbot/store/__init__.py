"""Everything that must outlive the process. Only this package knows SQL.

Each table's module describes its columns as they are today. Times are seconds since the epoch, and
flags are 0 or 1. Where a table has a `body`, that JSON is the record (see records.py), and the
other columns exist to find it.
"""

import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextvars import ContextVar
from importlib.util import find_spec
from weakref import WeakSet

from jobbot.core.clock import Clock
from jobbot.core.errors import CommitInDoubt, NeedsAdmin, StoreUnavailable
from jobbot.runtime import metrics
from jobbot.runtime.tasks import Wakeup
from jobbot.store.alerts import Alerts
from jobbot.store.drivers import Connection, Driver, LeaseLost, Topic
from jobbot.store.drivers.location import is_postgres, sqlite_path
from jobbot.store.drivers.sqlite import check_sqlite, open_sqlite
from jobbot.store.feeds import Feeds
from jobbot.store.files import Files
from jobbot.store.jobs import Jobs
from jobbot.store.message_queues import MessageQueues
from jobbot.store.messages import Messages
from jobbot.store.outcomes import Outcomes, Statistics
from jobbot.store.outputs import Outputs
from jobbot.store.purging import Purging
from jobbot.store.receipts import Receipts
from jobbot.store.replicas import Replicas
from jobbot.store.reruns import Reruns
from jobbot.store.search import Search
from jobbot.store.subscriptions import Subscriptions
from jobbot.store.watches import Watches

__all__ = [
    "REPLICA",
    "Store",
    "Tables",
    "Topic",
    "before_commit",
    "check",
    "open_driver",
    "open_store",
]

# The lease session in which the current task works. Commands need no lease, and have none.
REPLICA = ContextVar("replica", default="")
_BEFORE_COMMIT = ContextVar[Callable[[], None]]("before_commit", default=lambda: None)


@contextlib.contextmanager
def before_commit(callback: Callable[[], None]) -> Iterator[None]:
    """Call back as each transaction in the block is about to commit.

    Until then, cancelling the task undoes the transaction. Afterwards it may not.
    """
    token = _BEFORE_COMMIT.set(callback)
    try:
        yield
    finally:
        _BEFORE_COMMIT.reset(token)


class Tables:
    """Every query, grouped by subject, on one connection."""

    def __init__(self, connection: Connection) -> None:
        self._run = connection.run
        self.jobs = Jobs(connection)
        self.watches = Watches(connection)
        self.reruns = Reruns(connection)
        self.messages = Messages(connection)
        self.message_queues = MessageQueues(connection)
        self.outputs = Outputs(connection)
        self.outcomes = Outcomes(connection)
        self.receipts = Receipts(connection)
        self.subscriptions = Subscriptions(connection)
        self.alerts = Alerts(connection)
        self.feeds = Feeds(connection)
        self.statistics = Statistics(connection)
        self.purging = Purging(connection)
        self.replicas = Replicas(connection)
        self.search = Search(connection)

    @contextlib.asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        """If the block raises, undo its writes and keep the transaction usable."""
        await self._run("SAVEPOINT part")
        try:
            yield
        except StoreUnavailable:
            raise  # the whole transaction is lost
        except Exception:
            await self._run("ROLLBACK TO part")
            await self._run("RELEASE part")
            raise
        await self._run("RELEASE part")


class Store:
    """An open database. Read through `read`, and write in a `transaction()`."""

    def __init__(
        self, driver: Driver, wakeups: Mapping[Topic, WeakSet[Wakeup]], clock: Clock
    ) -> None:
        self._driver, self._wakeups = driver, wakeups
        self.shared = driver.shared
        self.read = Tables(driver.reader)
        self.files = Files(driver.storage, self.read.outputs, clock)
        self.fault = ""  # why the last write failed, if it did

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tables]:
        committing = False
        try:
            async with self._driver.transaction(REPLICA.get()) as connection:
                yield Tables(connection)
                _BEFORE_COMMIT.get()()
                committing = True
        except LeaseLost:
            raise
        except StoreUnavailable as error:
            self.fault = str(error)
            if committing and self.shared:  # a server may commit, and its reply be lost
                raise CommitInDoubt(str(error)) from error
            raise
        self.fault = ""
        metrics.TRANSACTIONS.inc()

    async def check_lease(self) -> None:
        """Raise LeaseLost if another replica has taken over the current task's work."""
        async with self.transaction():
            pass

    async def reclaim(self) -> None:
        """Take what was released or deleted off the disk."""
        await self.files.sweep()
        await self._driver.reclaim()

    def listen(self, topic: Topic) -> Wakeup:
        """A wakeup that is notified after each commit that leaves work for the topic."""
        self._wakeups[topic].add(wakeup := Wakeup())
        return wakeup


@contextlib.asynccontextmanager
async def open_store(database: str, clock: Clock = time.time) -> AsyncIterator[Store]:
    wakeups = {topic: WeakSet[Wakeup]() for topic in Topic}

    def notify(topic: Topic) -> None:
        for wakeup in wakeups[topic]:
            wakeup.notify()

    async with open_driver(database, notify) as driver:
        yield Store(driver, wakeups, clock)


def open_driver(
    database: str, notify: Callable[[Topic], None] = lambda _: None
) -> contextlib.AbstractAsyncContextManager[Driver]:
    if _needs_postgres(database):
        from jobbot.store.drivers.postgres import open_postgres

        return open_postgres(database, notify)
    return open_sqlite(sqlite_path(database), notify)


async def check(database: str) -> str:
    """Describe a usable database in one line. Raises NeedsAdmin for any other."""
    if _needs_postgres(database):
        from jobbot.store.drivers.postgres import check_postgres

        return await check_postgres(database)
    return await check_sqlite(sqlite_path(database))


def _needs_postgres(database: str) -> bool:
    if is_postgres(database) and not find_spec("asyncpg"):
        raise NeedsAdmin("Postgres needs an extra. In jobbot's folder: pip install '.[postgres]'")
    return is_postgres(database)
