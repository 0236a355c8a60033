"""One transaction, with the time and the settings that the tracker and the alerts need in it."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field

from jobbot.backends.registry import Backends
from jobbot.core import pacing
from jobbot.core.clock import Clock
from jobbot.core.errors import Mistake, StoreUnavailable
from jobbot.core.policy import Policy
from jobbot.core.watch import Watch
from jobbot.store import Store, Tables
from jobbot.store.bad_rows import LONGEST_PUT_OFF, report_failure


class Failures:
    """Counts the errors of each piece of work, so that one bad row delays only its own work."""

    def __init__(self) -> None:
        self._in_a_row = Counter[str]()

    @contextlib.contextmanager
    def contained(self, name: str) -> Iterator[None]:
        """Report and swallow the block's error, unless the database itself is at fault."""
        try:
            yield
        except StoreUnavailable:
            raise
        except Exception as error:
            self._in_a_row[name] += 1
            report_failure(name, error, self._in_a_row[name])
        else:
            del self._in_a_row[name]

    def gap(self, name: str) -> float:
        """Seconds for which to put the work off. Zero if its last try went well."""
        failures = self._in_a_row[name]
        return failures and pacing.after_failures(failures, LONGEST_PUT_OFF)


@dataclass(frozen=True)
class Change:
    """One transaction, which happens at one moment."""

    db: Tables
    now: float
    backends: Backends
    policy: Policy
    failures: Failures

    @contextlib.asynccontextmanager
    async def part(self, name: str) -> AsyncIterator[None]:
        """Run a block in a savepoint. If it raises, it alone is undone, and the rest goes on."""
        with self.failures.contained(name):
            async with self.db.savepoint():
                yield

    async def watch(self, watch_id: str) -> Watch:
        watch = await self.db.watches.get(watch_id)
        if watch is None:
            raise Mistake("That watch is too old to be on record. Ask for the job again.")
        return watch


@dataclass(frozen=True)
class Context:
    """What every change shares. `change()` begins one."""

    store: Store
    backends: Backends
    policy: Policy
    clock: Clock
    failures: Failures = field(default_factory=Failures)

    @contextlib.asynccontextmanager
    async def change(self) -> AsyncIterator[Change]:
        async with self.store.transaction() as db:
            yield Change(db, self.clock(), self.backends, self.policy, self.failures)
