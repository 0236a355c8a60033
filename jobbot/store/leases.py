"""Share work among replicas.

A replica holds its leases in a session, and counts a heartbeat each second. Whoever sees a count
stand still for too long ends that session, which frees its leases. No two clocks are compared.
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Protocol

from jobbot.core.errors import StoreUnavailable
from jobbot.runtime.tasks import KeyedTasks, forever, steady_time
from jobbot.store import REPLICA, Store

log = logging.getLogger(__name__)

HEARTBEAT_GAP = 1.0
HEARTBEAT_TIMEOUT = 8.0  # a replica with no heartbeat for this long is evicted
LEAVE_TIMEOUT = 3.0


class Leases(Protocol):
    """Claims and releases the exclusive right to a piece of work, by its name."""

    recheck_gap: float | None  # seconds between checks for work that another replica has left

    def is_our_share(self, lease: str) -> bool: ...

    async def claim(self, lease: str) -> bool: ...

    async def release(self, lease: str) -> None: ...


Work = Callable[[Leases], Awaitable[None]]


async def serve(store: Store, work: Work, between: Callable[[], Awaitable[None]]) -> None:
    """Run the work for ever. When a session is lost, stop it, call `between`, and start afresh."""

    async def one_session() -> None:
        await between()
        await _Session(store).serve(work)

    await (forever(one_session) if store.shared else work(_Alone()))


async def wait_for(leases: Leases, lease: str) -> None:
    """Return once this replica holds the lease."""
    while True:
        with contextlib.suppress(StoreUnavailable):
            if await leases.claim(lease):
                return
        await asyncio.sleep(HEARTBEAT_GAP)


class _Alone:
    """The leases of a SQLite database, whose file lock already keeps other processes out."""

    recheck_gap: float | None = None

    def is_our_share(self, lease: str) -> bool:
        return True

    async def claim(self, lease: str) -> bool:
        return True

    async def release(self, lease: str) -> None:
        pass


class _Session:
    """One replica's leases, from when it joins until it stops or another evicts it."""

    recheck_gap: float | None = 2.0

    def __init__(self, store: Store) -> None:
        self._store, self._id = store, secrets.token_hex(8)
        self._last_heard: dict[str, tuple[int, float]] = {}  # each replica's count, and since when

    async def serve(self, work: Work) -> None:
        async def fenced_work() -> None:
            REPLICA.set(self._id)  # for this task, and every task that it starts
            await work(self)

        async with self._store.transaction() as db:
            await db.replicas.enrol(self._id)
        try:
            await self._exchange_heartbeats()
            async with KeyedTasks[str]() as tasks:
                tasks.start("evict", lambda: forever(self._evict_silent))
                working = tasks.start("work", fenced_work)
                while self._id in self._last_heard and not working.done():
                    await asyncio.sleep(HEARTBEAT_GAP)
                    with contextlib.suppress(StoreUnavailable):
                        await self._exchange_heartbeats()
                log.warning("This replica's work has moved to others. It is joining afresh.")
        finally:
            with contextlib.suppress(StoreUnavailable, TimeoutError):
                async with asyncio.timeout(LEAVE_TIMEOUT), self._store.transaction() as db:
                    await db.replicas.remove(self._id)

    def is_our_share(self, lease: str) -> bool:
        """Rendezvous hashing: all replicas agree, and few leases move when one comes or goes."""
        scores = {sha256(f"{each} {lease}".encode()).digest(): each for each in self._last_heard}
        return bool(scores) and scores[max(scores)] == self._id

    async def claim(self, lease: str) -> bool:
        if holder := await self._store.read.replicas.holder(lease):
            return holder == self._id
        async with self._store.transaction() as db:
            return await db.replicas.claim(lease, self._id)

    async def release(self, lease: str) -> None:
        async with self._store.transaction() as db:
            await db.replicas.release(lease, self._id)

    async def _exchange_heartbeats(self) -> None:
        try:
            counts = await self._store.read.replicas.beat(self._id)
        except StoreUnavailable:
            # The database may be down for the others too, so restart their time-outs.
            self._last_heard = dict.fromkeys(self._last_heard, (-1, steady_time()))
            raise
        heard = {each: (count, steady_time()) for each, count in counts.items()}
        unchanged = {e: h for e, h in self._last_heard.items() if counts.get(e) == h[0]}
        self._last_heard = heard | unchanged

    async def _evict_silent(self) -> None:
        await asyncio.sleep(HEARTBEAT_GAP / 2)
        for each, (count, since) in list(self._last_heard.items()):
            if each != self._id and steady_time() - since > HEARTBEAT_TIMEOUT:
                async with self._store.transaction() as db:
                    await db.replicas.remove(each, unless_past=count)
