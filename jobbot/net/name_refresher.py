"""Keeps endpoints' names up to date: at the start, every few minutes, and on an unknown word.

Names are only a convenience, so a failure leaves the known ones in place and is told to nobody.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

from jobbot.backends.base import NamesEndpoints
from jobbot.backends.registry import Backends
from jobbot.core.clock import MINUTE
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from jobbot.net.client import BackendClient
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import KeyedTasks, steady_time

log = logging.getLogger(__name__)

T = TypeVar("T")

REFRESH_GAP = 5 * MINUTE
GAP_AFTER_FAULT = 30
UNKNOWN_WORD_GAP = 10
UNKNOWN_WORD_BURST = 3
ACK_SECONDS = 1.0  # leaves time to store a command before Slack's ack is due
SCRIPT_SECONDS = 4.0


class NameRefresher:
    """Fills `Backends.endpoint_names` from each backend that can list them."""

    def __init__(self, backends: Backends, client: BackendClient) -> None:
        self._names, self._client = backends.endpoint_names, client
        self._backends = {b.name: b for b in backends.on if isinstance(b, NamesEndpoints)}
        self._refused: set[str] = set()  # their keys may not list, so no command waits for them
        self._failing: set[str] = set()
        self._asks = Bucket(1 / UNKNOWN_WORD_GAP, UNKNOWN_WORD_BURST)
        self._latest: dict[str, tuple[asyncio.Task[bool], float]] = {}  # each with its start
        self.background = KeyedTasks[str]()

    async def refresh(self) -> None:
        """List every backend's names, and wait until that is due again."""
        await asyncio.gather(*map(self._start, self._backends))
        await asyncio.sleep(GAP_AFTER_FAULT if self._failing else REFRESH_GAP)

    async def parse(self, read: Callable[[], T], seconds: float = SCRIPT_SECONDS) -> T:
        """Call `read`. If it meets an unknown endpoint, list the names and call it again."""
        misses = self._misses()
        try:
            result = read()
            if self._misses() == misses:
                return result
        except Mistake:
            if self._misses() == misses:
                raise
        await self._catch_up(seconds)
        return read()

    def _misses(self) -> int:
        return sum(self._names.misses[backend] for backend in ["", *self._backends])

    async def _catch_up(self, seconds: float) -> None:
        """Wait for the listings until they are `seconds` old, so that a slow one delays few."""
        backends = [name for name in self._backends if name not in self._refused]
        if any(name not in self.background for name in backends) and self._asks.try_take():
            for name in backends:
                self._start(name)
        for name in backends:
            if name in self.background:
                task, started_at = self._latest[name]
                await asyncio.wait([task], timeout=max(started_at + seconds - steady_time(), 0))

    def _start(self, name: str) -> asyncio.Task[bool]:
        async def list_names() -> None:
            self._refused.discard(name)
            self._failing.discard(name)
            try:
                names = await self._client.run(self._backends[name].endpoint_names())
            except (TryLater, GiveUp, NeedsAdmin) as fault:
                (self._failing if isinstance(fault, TryLater) else self._refused).add(name)
                log.debug("The endpoints of %s were not listed: %s", name, fault)
            else:
                self._names.learn(name, names)

        if name not in self.background:
            self._latest[name] = self.background.start(name, list_names), steady_time()
        return self._latest[name][0]
