"""Keeps a lane running for every endpoint that has jobs to poll, and whose lease we hold."""

import asyncio
import math

from jobbot.backends.registry import Backends
from jobbot.core.clock import HOUR, Clock
from jobbot.core.run_times import History
from jobbot.net.client import BackendClient
from jobbot.polling.endpoint import Endpoint
from jobbot.polling.endpoint_worker import Lane
from jobbot.polling.outage_detector import Lookout
from jobbot.polling.poll_handler import Visits
from jobbot.runtime.tasks import Crew, forever, steady_time, until_done
from jobbot.store import Store, Topic
from jobbot.store.leases import Leases
from jobbot.tracker.recorder import Recorder

Where = tuple[str, str]  # a backend and one of its endpoints

IDLE_LANE_LASTS = HOUR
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
        self._lanes: dict[Where, Lane] = {}
        self._lookouts: dict[str, Lookout] = {}
        self._bell = store.listen(Topic.POLL)
        self._running = Crew[Where](self._bell.ring)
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
                await self._lane(where)
            self._survey_at = steady_time() + (self._leases.recheck_gap or math.inf)
        for where in await jobs.nudged_endpoints():
            if lane := await self._lane(where):
                async with self._store.transaction() as db:
                    # Before the commit, or a lane that is loading could find and poll these too.
                    for job in await db.jobs.take_nudged(*where):
                        lane.nudge(job)
        await self._bell.wait(self._survey_at - steady_time())

    async def _let_go(self) -> None:
        """A lease is released only once its lane has stopped, so no two replicas poll at once."""
        for where, lane in list(self._lanes.items()):
            if lane.idle_for > IDLE_LANE_LASTS or not self._leases.is_our_share(_lease(where)):
                del self._lanes[where]
                self._winding_down.add(where)
                self._running.stop(where)
        for where in [where for where in self._winding_down if where not in self._running]:
            await self._leases.release(_lease(where))
            self._winding_down.remove(where)

    async def _lane(self, where: Where) -> Lane | None:
        if where in self._lanes or where in self._winding_down:
            return self._lanes.get(where)
        if not self._leases.is_our_share(_lease(where)):
            return None
        history = History(await self._store.read.outcomes.timings(*where))
        if not await self._leases.claim(_lease(where)):
            return None
        endpoint = Endpoint(*where, self._backends, self._client)
        lookout = self._lookouts.setdefault(where[0], Lookout(where[0], self._recorder))
        lookout.take_over()
        visits = Visits(endpoint, self._recorder, lookout, history, self._clock)
        lane = self._lanes[where] = Lane(endpoint, visits, history, self._clock)
        self._running.start(where, lambda: self._run_lane(where, lane))
        return lane

    async def _run_lane(self, where: Where, lane: Lane) -> None:
        async with Crew[str]() as crew:
            crew.start("load", lambda: until_done(lambda: self._load(where, lane)))
            await forever(lane.run)

    async def _load(self, where: Where, lane: Lane) -> None:
        """Page by page, so that polling begins at once however many jobs there are."""
        after = ""
        while True:
            async with self._loading:
                page = await lane.resume(self._store.read.jobs.polled(*where, after))
                await asyncio.sleep(len(page) / LOADED_PER_SECOND)
            if not page:
                return
            after = str(page[-1].key)


def _lease(where: Where) -> str:
    return "poll " + " ".join(where)
