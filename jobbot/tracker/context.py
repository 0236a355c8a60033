"""What every part of the tracker works with."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from jobbot.backends.registry import Backends
from jobbot.core.clock import Clock
from jobbot.core.errors import Mistake
from jobbot.core.watch import Watch
from jobbot.store import Store, Tables


@dataclass(frozen=True)
class Policy:
    admins: frozenset[str] = frozenset()
    copying: bool = True


@dataclass(frozen=True)
class Change:
    """One transaction, which happens at one moment."""

    db: Tables
    now: float
    policy: Policy

    async def watch(self, watch_id: str) -> Watch:
        watch = await self.db.watches.get(watch_id)
        if watch is None:
            raise Mistake("That watch is too old to be on record. Ask for the job again.")
        return watch


@dataclass(frozen=True)
class Context:
    store: Store
    backends: Backends
    policy: Policy
    clock: Clock

    @contextlib.asynccontextmanager
    async def change(self) -> AsyncIterator[Change]:
        async with self.store.transaction() as db:
            yield Change(db, self.clock(), self.policy)
