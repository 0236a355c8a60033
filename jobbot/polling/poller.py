"""Runs a worker for every endpoint that has jobs to poll and whose lease we hold."""

import asyncio
import math

from jobbot.backends.registry import Backends
from jobbot.core.clock import HOUR, Clock
from jobbot.core.run_times import RunTimes
from jobbot.net.client import BackendClient
from jobbot.polling.endpoint import Endpoint
from jobbot.polling.endpoint_worker import EndpointWorker
from jobbot.polling.outage_detector import OutageDetector
from jobbot.polling.poll_handler import PollHandler
from jobbot.polling.socket_listener import SocketListener
from jobbot.polling.sockets import Sockets
from jobbot.runtime.tasks import KeyedTasks, forever, steady_time, until_done
from jobbot.store import Store, Topic
from jobbot.store.leases import Leases
from jobbot.tracker.recorder import Recorder

EndpointKey = tuple[str, str]  # a backend and one of its endpoints

IDLE_WORKER_LASTS = HOUR
LOADED_PER_SECOND = 2500  # faster than jobs can be polled, yet leaves time for commands


class Poller:
    """Starts and stops the endpoint workers, and tells them of changes to their jobs."""

    def __init__(
        self,
        store: Store,
        leases: Leases,
        recorder: Recorder,
        backends: Backends,
        client: BackendClient,
        clock: Clock,
    ) -> None:
        self._store, self._leases, self._recorder = store, leases, recorder
        self._backends, self._client, self._clock = backends, client, clock
        self._workers: dict[EndpointKey, EndpointWorker] = {}
        self._outage_detectors: dict[str, OutageDetector] = {}
        self._wakeup = store.listen(Topic.POLL)
        self._running = KeyedTasks[EndpointKey](self._wakeup.notify)
        self._stopping: set[EndpointKey] = set()
        self._list_at = -math.inf
        self._loading = asyncio.Lock()
        self.sockets = Sockets(backends)

    async def run(self) -> None:
        async with self._running:
            await forever(self._step)

    def outage_detector(self, backend: str) -> OutageDetector:
        """The backend's one detector, for work whose lease we have just claimed."""
        new = OutageDetector(backend, self._recorder)
        detector = self._outage_detectors.setdefault(backend, new)
        detector.take_over()
        return detector

    async def _step(self) -> None:
        await self._stop_spare_workers()
        jobs = self._store.read.jobs
        if steady_time() >= self._list_at:
            for key in await jobs.polled_endpoints():
                await self._worker(key)
            self._list_at = steady_time() + (self._leases.recheck_gap or math.inf)
        for key in await jobs.endpoints_to_refresh():
            if worker := await self._worker(key):
                async with self._store.transaction() as db:
                    # Before the commit, or a worker that is loading could find and poll these too.
                    for job in await db.jobs.take_to_refresh(*key):
                        worker.refresh(job)
        await self._wakeup.wait(self._list_at - steady_time())

    async def _stop_spare_workers(self) -> None:
        """Stop the workers that are idle, or whose endpoint now falls to another replica.

        A lease is released only after its worker has stopped, so two replicas never poll at once.
        """
        for key, worker in list(self._workers.items()):
            if worker.idle_for > IDLE_WORKER_LASTS or not self._leases.is_our_share(_lease(key)):
                del self._workers[key]
                self._stopping.add(key)
                self._running.stop(key)
        for key in [key for key in self._stopping if key not in self._running]:
            await self._leases.release(_lease(key))
            self._stopping.remove(key)

    async def _worker(self, key: EndpointKey) -> EndpointWorker | None:
        """The endpoint's worker, started if need be. None if we may not poll the endpoint now."""
        if key in self._workers or key in self._stopping:
            return self._workers.get(key)
        if not self._leases.is_our_share(_lease(key)):
            return None
        run_times = RunTimes(await self._store.read.outcomes.timings(*key))
        if not await self._leases.claim(_lease(key)):
            return None
        endpoint = Endpoint(*key, self._backends, self._client)
        detector = self.outage_detector(key[0])
        handler = PollHandler(endpoint, self._recorder, detector, run_times, self._clock)
        worker = self._workers[key] = EndpointWorker(endpoint, handler, run_times, self._clock)
        self._running.start(key, lambda: self._run_worker(key, worker))
        return worker

    async def _run_worker(self, key: EndpointKey, worker: EndpointWorker) -> None:
        async with KeyedTasks[str]() as tasks:
            tasks.start("load", lambda: until_done(lambda: self._load(key, worker)))
            tasks.start("socket", SocketListener(key[0], self.sockets, worker, self._recorder).run)
            await forever(worker.run)

    async def _load(self, key: EndpointKey, worker: EndpointWorker) -> None:
        """Load the endpoint's stored jobs by pages, so that polling begins at once."""
        after = ""
        while True:
            async with self._loading:
                page = await worker.resume(self._store.read.jobs.polled(*key, after))
                await asyncio.sleep(len(page) / LOADED_PER_SECOND)
            if not page:
                return
            after = str(page[-1].key)


def _lease(key: EndpointKey) -> str:
    return "poll " + " ".join(key)
