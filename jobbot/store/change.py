"""One transaction, with the time and the settings that the tracker and the alerts need in it."""

import contextlib
import logging
import traceback
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field

from jobbot.backends.registry import Backends
from jobbot.core import pacing
from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import Mistake, StoreUnavailable
from jobbot.core.policy import Policy
from jobbot.core.watch import Watch
from jobbot.runtime import metrics
from jobbot.store import Store, Tables

log = logging.getLogger(__name__)

LONGEST_PUT_OFF = 5 * MINUTE  # well inside the time for which backends keep a result


def report_failure(name: str, error: Exception, failures: int = 1) -> None:
    """Count work that raised on a row. Log its 1st, 2nd, 4th, 8th... failure in a row."""
    metrics.BUGS.inc()
    if failures.bit_count() == 1:
        # The error's own text is left out, since it may quote the row.
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        log.error("Work on %s raised %s (try %d)\n%s", name, type(error).__name__, failures, frames)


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
