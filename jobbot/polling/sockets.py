"""Keeps one socket open to each server that has one, for as long as anything listens to it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable

from jobbot.backends.base import HasSocket
from jobbot.backends.registry import Backends
from jobbot.backends.values import Progressed, QueueChanged
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.net.sockets import read_socket
from jobbot.runtime.tasks import steady_time

log = logging.getLogger(__name__)

Listener = Callable[[QueueChanged | Progressed], None]

SHORTEST_GAP, LONGEST_GAP = 1.0, 60.0  # between connections


class Sockets:
    """Shares each server's socket among its listeners. Its failures are nobody's news."""

    def __init__(self, backends: Backends) -> None:
        self._backends = backends
        self._listeners = defaultdict[str, list[Listener]](list)
        self._reading = defaultdict[str, asyncio.Lock](asyncio.Lock)

    def has_socket(self, backend: str) -> bool:
        return isinstance(self._backends.get(backend), HasSocket)

    async def listen(self, name: str, listener: Listener) -> None:
        """Pass on what the backend's socket says, if it has one, until cancelled."""
        backend = self._backends.get(name)
        if not isinstance(backend, HasSocket):
            return
        self._listeners[name].append(listener)
        try:
            async with self._reading[name]:  # one reads for all, and the next takes over from it
                await self._stay_connected(name, backend)
        finally:
            self._listeners[name].remove(listener)

    async def _stay_connected(self, name: str, backend: HasSocket) -> None:
        def tell_listeners(text: str) -> None:
            if said := backend.read_frame(text):
                for listener in self._listeners[name]:
                    listener(said)

        gap = SHORTEST_GAP
        while True:
            began_at = steady_time()
            try:
                await read_socket(backend.socket_request(), tell_listeners)
            except (TryLater, NeedsAdmin) as fault:
                log.debug("Could not open the socket of %s: %s", name, fault)
            lasted = steady_time() - began_at > LONGEST_GAP
            gap = SHORTEST_GAP if lasted else min(2 * gap, LONGEST_GAP)
            await asyncio.sleep(gap)
