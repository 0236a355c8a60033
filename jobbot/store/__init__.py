"""Everything that must outlive the process. Only this package knows SQL."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from jobbot.background import Bell
from jobbot.store.alerts import Alerts
from jobbot.store.driver import Connection, Driver, StoreUnavailable, Topic
from jobbot.store.jobs import Jobs
from jobbot.store.messages import Messages
from jobbot.store.outcomes import Outcomes
from jobbot.store.outputs import Outputs
from jobbot.store.purging import Purging
from jobbot.store.receipts import Receipts
from jobbot.store.search import Search
from jobbot.store.sqlite import check_sqlite, open_sqlite
from jobbot.store.statistics import Statistics
from jobbot.store.subscriptions import Subscriptions
from jobbot.store.watches import Watches

__all__ = ["Store", "StoreUnavailable", "Tables", "Topic", "check", "open_store"]


class Tables:
    def __init__(self, connection: Connection) -> None:
        self.jobs = Jobs(connection)
        self.watches = Watches(connection)
        self.messages = Messages(connection)
        self.outputs = Outputs(connection)
        self.outcomes = Outcomes(connection)
        self.receipts = Receipts(connection)
        self.subscriptions = Subscriptions(connection)
        self.alerts = Alerts(connection)
        self.statistics = Statistics(connection)
        self.purging = Purging(connection)
        self.search = Search(connection)


class Store:
    def __init__(self, driver: Driver, bells: Mapping[Topic, list[Bell]]) -> None:
        self._driver = driver
        self._bells = bells
        self.read = Tables(driver.reader)
        self.fault = ""  # why the last write failed, if it did

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tables]:
        try:
            async with self._driver.transaction() as connection:
                yield Tables(connection)
        except StoreUnavailable as error:
            self.fault = str(error)
            raise
        self.fault = ""

    def listen(self, topic: Topic) -> Bell:
        self._bells[topic].append(Bell())
        return self._bells[topic][-1]

    async def reclaim(self) -> None:
        await self._driver.reclaim()


@contextlib.asynccontextmanager
async def open_store(database: str) -> AsyncIterator[Store]:
    bells: dict[Topic, list[Bell]] = {topic: [] for topic in Topic}

    def ring(topic: Topic) -> None:
        for bell in bells[topic]:
            bell.ring()

    async with open_sqlite(Path(database).expanduser(), ring) as driver:
        yield Store(driver, bells)


async def check(database: str) -> str:
    """One line on a usable database. Raises NeedsAdmin for any other."""
    return await check_sqlite(Path(database).expanduser())
