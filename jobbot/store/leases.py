"""Sharing work among replicas.

A replica serves in terms. It counts a beat each second, and whoever sees a count stand still for
too long ends that replica's term, which frees its leases. No two clocks are ever compared.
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

BEAT = 1.0
SILENCE = 8.0
FAREWELL_SECONDS = 3.0


class Leases(Protocol):
    recheck_gap: float | None  # how often work may come our way with nothing to announce it

    def is_our_share(self, lease: str) -> bool: ...

    async def claim(self, lease: str) -> bool: ...

    async def release(self, lease: str) -> None: ...


Work = Callable[[Leases], Awaitable[None]]


async def serve(store: Store, work: Work, after_term: Callable[[], Awaitable[None]]) -> None:
    """Run the work for ever, stopping and starting it afresh whenever a term is lost."""

    async def one_term() -> None:
        await after_term()
        await _Term(store).serve(work)

    await (forever(one_term) if store.shared else work(_Alone()))


async def wait_for(leases: Leases, lease: str) -> None:
    while True:
        with contextlib.suppress(StoreUnavailable):
            if await leases.claim(lease):
                return
        await asyncio.sleep(BEAT)


class _Alone:
    """With SQLite, the lock on the file is every lease at once."""

    recheck_gap: float | None = None

    def is_our_share(self, lease: str) -> bool:
        return True

    async def claim(self, lease: str) -> bool:
        return True

    async def release(self, lease: str) -> None:
        pass


class _Term:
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
            await self._call_the_roll()
            async with KeyedTasks[str]() as tasks:
                tasks.start("evict", lambda: forever(self._evict_the_silent))
                working = tasks.start("work", fenced_work)
                while self._id in self._last_heard and not working.done():
                    await asyncio.sleep(BEAT)
                    with contextlib.suppress(StoreUnavailable):
                        await self._call_the_roll()
                log.warning("This replica's work has moved to others. It is joining afresh.")
        finally:
            with contextlib.suppress(StoreUnavailable, TimeoutError):
                async with asyncio.timeout(FAREWELL_SECONDS), self._store.transaction() as db:
                    await db.replicas.remove(self._id)

    def is_our_share(self, lease: str) -> bool:
        """Every replica reckons this alike, and little moves when one comes or goes."""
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

    async def _call_the_roll(self) -> None:
        try:
            beats = await self._store.read.replicas.beat(self._id)
        except StoreUnavailable:
            # The others may be as cut off as we are, so their silence starts anew.
            self._last_heard = dict.fromkeys(self._last_heard, (-1, steady_time()))
            raise
        heard = {each: (count, steady_time()) for each, count in beats.items()}
        unchanged = {e: h for e, h in self._last_heard.items() if beats.get(e) == h[0]}
        self._last_heard = heard | unchanged

    async def _evict_the_silent(self) -> None:
        await asyncio.sleep(BEAT / 2)
        for each, (count, since) in list(self._last_heard.items()):
            if each != self._id and steady_time() - since > SILENCE:
                async with self._store.transaction() as db:
                    await db.replicas.remove(each, unless_past=count)
