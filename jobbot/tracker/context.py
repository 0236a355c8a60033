"""What every part of the tracker works with."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from jobbot.backends.registry import Backends
from jobbot.core.clock import Clock
from jobbot.core.errors import Mistake
from jobbot.core.watch import Asker, Watch
from jobbot.store import Store, Tables


@dataclass(frozen=True)
class Policy:
    admins: frozenset[str] = frozenset()
    copying: bool = True
    keep_days: float = 30
    allowed_users: frozenset[str] = frozenset()  # empty for everyone
    allowed_channels: frozenset[str] = frozenset()

    def admit(self, asker: Asker) -> None:
        users = self.allowed_users and self.allowed_users | self.admins
        if asker.user and users and asker.user not in users:
            raise Mistake(
                "jobbot is limited to certain people.",
                hint="An admin can add a person to JOBBOT_ALLOW_USERS.",
                field="user",
            )
        if asker.channel and self.allowed_channels and asker.channel not in self.allowed_channels:
            raise Mistake(
                "jobbot is limited to certain channels.",
                hint="An admin can add a channel to JOBBOT_ALLOW_CHANNELS.",
                field="channel",
            )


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
