"""Keeps a lane running for every endpoint that has jobs to poll, and whose lease we hold."""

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
from jobbot.runtime.tasks import KeyedTasks, forever, steady_time, until_done
from jobbot.store import Store, Topic
from jobbot.store.leases import Leases
from jobbot.tracker.recorder import Recorder

Where = tuple[str, str]  # a backend and one of its endpoints

IDLE_WORKER_LASTS = HOUR
LOADED_PER_SECOND = 2500  # more than can be polled, yet it leaves the loop free for commands


class Poller:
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
        self._workers: dict[Where, EndpointWorker] = {}
        self._outage_detectors: dict[str, OutageDetector] = {}
        self._wakeup = store.listen(Topic.POLL)
        self._running = KeyedTasks[Where](self._wakeup.notify)
        self._winding_down: set[Where] = set()
        self._survey_at = -math.inf
        self._loading = asyncio.Lock()

    async def run(self) -> None:
        async with self._running:
            await forever(self._step)

    async def _step(self) -> None:
        await self._let_go()
        jobs = self._store.read.jobs
        if steady_time() >= self._survey_at:
            for where in await jobs.polled_endpoints():
                await self._worker(where)
            self._survey_at = steady_time() + (self._leases.recheck_gap or math.inf)
        for where in await jobs.endpoints_to_refresh():
            if worker := await self._worker(where):
                async with self._store.transaction() as db:
                    # Before the commit, or a lane that is loading could find and poll these too.
                    for job in await db.jobs.take_to_refresh(*where):
                        worker.refresh(job)
        await self._wakeup.wait(self._survey_at - steady_time())

    async def _let_go(self) -> None:
        """A lease is released only once its lane has stopped, so no two replicas poll at once."""
        for where, worker in list(self._workers.items()):
            if worker.idle_for > IDLE_WORKER_LASTS or not self._leases.is_our_share(_lease(where)):
                del self._workers[where]
                self._winding_down.add(where)
                self._running.stop(where)
        for where in [where for where in self._winding_down if where not in self._running]:
            await self._leases.release(_lease(where))
            self._winding_down.remove(where)

    async def _worker(self, where: Where) -> EndpointWorker | None:
        if where in self._workers or where in self._winding_down:
            return self._workers.get(where)
        if not self._leases.is_our_share(_lease(where)):
            return None
        run_times = RunTimes(await self._store.read.outcomes.timings(*where))
        if not await self._leases.claim(_lease(where)):
            return None
        endpoint = Endpoint(*where, self._backends, self._client)
        outage_detector = self._outage_detectors.setdefault(
            where[0], OutageDetector(where[0], self._recorder)
        )
        outage_detector.take_over()
        handler = PollHandler(endpoint, self._recorder, outage_detector, run_times, self._clock)
        worker = self._workers[where] = EndpointWorker(endpoint, handler, run_times, self._clock)
        self._running.start(where, lambda: self._run_worker(where, worker))
        return worker

    async def _run_worker(self, where: Where, worker: EndpointWorker) -> None:
        async with KeyedTasks[str]() as tasks:
            tasks.start("load", lambda: until_done(lambda: self._load(where, worker)))
            await forever(worker.run)

    async def _load(self, where: Where, worker: EndpointWorker) -> None:
        """Page by page, so that polling begins at once however many jobs there are."""
        after = ""
        while True:
            async with self._loading:
                page = await worker.resume(self._store.read.jobs.polled(*where, after))
                await asyncio.sleep(len(page) / LOADED_PER_SECOND)
            if not page:
                return
            after = str(page[-1].key)


def _lease(where: Where) -> str:
    return "poll " + " ".join(where)
