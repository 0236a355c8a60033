"""Keeps a lane running for every endpoint that has jobs to poll."""

from jobbot.backends.registry import Backends
from jobbot.background import Crew, forever, until_done
from jobbot.core.clock import HOUR, Clock
from jobbot.core.history import History
from jobbot.polling.client import BackendClient
from jobbot.polling.endpoint import Endpoint
from jobbot.polling.lane import Lane
from jobbot.polling.lookout import Lookout
from jobbot.polling.visits import Visits
from jobbot.store import Store, Topic
from jobbot.tracker.recorder import Recorder

Where = tuple[str, str]  # a backend and one of its endpoints

IDLE_LANE_LASTS = HOUR


class Poller:
    def __init__(
        self,
        store: Store,
        recorder: Recorder,
        backends: Backends,
        client: BackendClient,
        clock: Clock,
    ) -> None:
        self._store, self._recorder, self._backends = store, recorder, backends
        self._client, self._clock = client, clock
        self._lanes: dict[Where, Lane] = {}
        self._lookouts: dict[str, Lookout] = {}
        self._running = Crew[Lane]()
        self._loading = Crew[Where]()
        self._bell = store.listen(Topic.POLL)
        self._resumed = False

    async def run(self) -> None:
        async with self._running, self._loading:
            await forever(self._step)

    async def _step(self) -> None:
        if not self._resumed:
            for where in await self._store.read.jobs.polled_endpoints():
                await self._lane(where)
            self._resumed = True
        for where in await self._store.read.jobs.nudged_endpoints():
            lane = await self._lane(where)
            async with self._store.transaction() as db:
                nudged = await db.jobs.take_nudged(*where)
            for job in nudged:
                lane.nudge(job)
        for where, lane in list(self._lanes.items()):
            if lane.idle_for > IDLE_LANE_LASTS and where not in self._loading:
                self._running.stop(self._lanes.pop(where))
        await self._bell.wait()

    async def _lane(self, where: Where) -> Lane:
        if where not in self._lanes:
            history = History(await self._store.read.outcomes.timings(*where))
            endpoint = Endpoint(*where, self._backends, self._client)
            lookout = self._lookouts.setdefault(where[0], Lookout(where[0], self._recorder))
            visits = Visits(endpoint, self._recorder, lookout, history, self._clock)
            lane = self._lanes[where] = Lane(endpoint, visits, history, self._clock)
            self._running.start(lane, lane.run)
            self._loading.start(where, lambda: until_done(lambda: self._load(where, lane)))
        return self._lanes[where]

    async def _load(self, where: Where, lane: Lane) -> None:
        """Page by page, so that polling begins at once however many jobs there are."""
        after = ""
        while page := await self._store.read.jobs.polled(*where, after):
            for job in page:
                lane.resume(job)
            after = str(page[-1].key)
