"""Runs a lister for every source that a feed wants and whose lease we hold."""

from collections import defaultdict
from collections.abc import Callable

from jobbot.backends.registry import Backends
from jobbot.core.clock import Clock
from jobbot.core.feed import Source
from jobbot.net.client import BackendClient
from jobbot.polling.lister import Lister
from jobbot.polling.outage_detector import OutageDetector
from jobbot.polling.sockets import Sockets
from jobbot.runtime.tasks import KeyedTasks, forever
from jobbot.store import Store, Topic
from jobbot.store.leases import Leases
from jobbot.tracker import Tracker


class FeedPoller:
    """Starts and stops the listers, and tells them of changes to their feeds."""

    def __init__(
        self,
        store: Store,
        leases: Leases,
        tracker: Tracker,
        backends: Backends,
        client: BackendClient,
        outage_detector: Callable[[str], OutageDetector],
        sockets: Sockets,
        clock: Clock,
    ) -> None:
        self._store, self._leases, self._tracker = store, leases, tracker
        self._backends, self._client, self._clock = backends, client, clock
        self._outage_detector, self._sockets = outage_detector, sockets
        self._listers: dict[Source, Lister] = {}
        self._stopping: set[Source] = set()
        self._wakeup = store.listen(Topic.FEED)
        self._running = KeyedTasks[Source](self._wakeup.notify)

    async def run(self) -> None:
        async with self._running:
            await forever(self._step)

    async def _step(self) -> None:
        wanted = defaultdict[Source, set[str]](set)
        for feed in await self._store.read.feeds.all():
            if not feed.paused and self._leases.is_our_share(_lease(feed.source)):
                wanted[feed.source].add(feed.id)

        # A lease is released only after its lister has stopped, so two replicas never list at once.
        for source in self._listers.keys() - wanted.keys():
            del self._listers[source]
            self._stopping.add(source)
            self._running.stop(source)
        for source in [source for source in self._stopping if source not in self._running]:
            await self._leases.release(_lease(source))
            self._stopping.remove(source)

        for source, feed_ids in wanted.items():
            if source not in self._running and await self._leases.claim(_lease(source)):
                self._start(source)
            if lister := self._listers.get(source):
                lister.serve(feed_ids)
        await self._wakeup.wait(self._leases.recheck_gap)

    def _start(self, source: Source) -> None:
        lister = self._listers[source] = Lister(
            source,
            self._store,
            self._tracker,
            self._backends,
            self._client,
            self._outage_detector(source.backend),
            self._clock,
        )
        self._stopping.discard(source)
        self._running.start(source, lambda: lister.run(self._sockets))


def _lease(source: Source) -> str:
    return "list " + " ".join(source)
