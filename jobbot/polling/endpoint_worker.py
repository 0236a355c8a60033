"""The loop of one endpoint: take the jobs that are due, poll them, and reschedule them."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Awaitable, Sequence
from enum import IntEnum
from functools import partial

from jobbot.core import pacing
from jobbot.core.clock import Clock
from jobbot.core.job import Job
from jobbot.core.pacing import Wait
from jobbot.core.run_times import RunTimes
from jobbot.core.snapshot import State
from jobbot.polling.endpoint import Endpoint
from jobbot.polling.poll_handler import PollHandler
from jobbot.polling.poll_state import PollState
from jobbot.runtime.tasks import KeyedTasks, Wakeup, steady_time
from jobbot.store.change import LONGEST_PUT_OFF

STREAMS_AT_ONCE = 200
STREAM_GAP = 0.25  # short, since the backend holds a read open until it has text
MISSING_GAP = 4.0  # the longest gap for a job that the backend does not know
BATCH_REACH = 2.0  # a job due this soon is added to a batch request
LAST_READ = 6.0  # how long a stream read may go on after the worker is stopped
LONG_ABSENCE = 120.0  # a job watched for this long may have expired while the bot was stopped

SHARED_TURN = 4  # under load, one request in this many goes to the lower ranks, in turn


class Rank(IntEnum):
    """The order of due polls. Urgent means just requested, or named by a webhook."""

    THREAD_URGENT = 0
    THREAD = 1
    URGENT = 2
    BACKGROUND = 3


class Schedule:
    """Says which job to poll next. Each rank is a heap, where only a job's latest entry counts."""

    def __init__(self) -> None:
        self._heaps: list[list[tuple[float, int, PollState]]] = [[] for _ in Rank]
        self._entries = itertools.count(1)
        self._turns = itertools.count(1)

    def put(self, job: PollState, due: float) -> None:
        self._push(Rank.THREAD if job.has_thread else Rank.BACKGROUND, due, job)

    def put_first(self, job: PollState) -> None:
        """Make the job due now. The newest goes first, so it never waits behind thousands."""
        self._push(Rank.THREAD_URGENT if job.has_thread else Rank.URGENT, -next(self._entries), job)

    def take(self, by: float) -> PollState | None:
        """Remove and return a job that is due by that time, if there is one."""
        heaps = [heap for heap in self._heaps if self._due(heap) <= by]
        if not heaps:
            return None
        round_, turn = divmod(next(self._turns), SHARED_TURN)
        heaps = heaps[:1] if turn else heaps[1:] or heaps
        _, _, job = heapq.heappop(heaps[round_ % len(heaps)])
        job.entry = 0
        return job

    def next_due(self) -> float:
        return min(map(self._due, self._heaps))

    def _push(self, rank: Rank, due: float, job: PollState) -> None:
        job.entry = next(self._entries)
        heapq.heappush(self._heaps[rank], (due, job.entry, job))

    @staticmethod
    def _due(heap: list[tuple[float, int, PollState]]) -> float:
        while heap and heap[0][1] != heap[0][2].entry:
            heapq.heappop(heap)
        return heap[0][0] if heap else math.inf


class EndpointWorker:
    """Holds one endpoint's jobs in memory, and polls a limited number at once."""

    def __init__(
        self, endpoint: Endpoint, handler: PollHandler, run_times: RunTimes, clock: Clock
    ) -> None:
        self._endpoint, self._run_times, self._clock = endpoint, run_times, clock
        self._handler = handler
        self._jobs: dict[str, PollState] = {}
        self.has_jobs = asyncio.Event()
        self._poll_again: set[PollState] = set()  # their answer may be out of date when it comes
        self._just_forgotten: set[str] | None = None
        self._schedule = Schedule()
        self._wakeup = Wakeup()
        self._serial = itertools.count()
        self._emptied_at = steady_time()
        self._asleep_until = math.inf
        self._polls = KeyedTasks[int](self._wake_if_needed)
        # Stream reads are held open, so they have their own limit and cannot stall the polls.
        self._reads = KeyedTasks[int](self._wake_if_needed)
        self._read_slots = asyncio.Semaphore(STREAMS_AT_ONCE)

    async def run(self) -> None:
        async with self._polls, self._reads:
            try:
                while True:
                    self._asleep_until = self._dispatch()
                    await self._wakeup.wait(self._asleep_until - steady_time())
            finally:
                await self._reads.finish(LAST_READ)  # a read that is cut off loses its chunks

    def _dispatch(self) -> float:
        """Start as many due polls as the limit allows. Returns when the next one can start."""
        now = steady_time()
        while len(self._polls) < self._endpoint.limits.at_once:
            job = self._schedule.take(now)
            if job is None:
                return self._schedule.next_due()
            if job.draining:
                job.busy = True
                self._reads.start(next(self._serial), partial(self._read_stream, job))
            else:
                batch = self._take_batch(job, now)
                self._polls.start(next(self._serial), partial(self._poll, batch))
        return math.inf

    def _take_batch(self, first: PollState, now: float) -> list[PollState]:
        batch = [first]
        while len(batch) < self._endpoint.batch_size:
            if not (job := self._schedule.take(now + BATCH_REACH)):
                break
            batch.append(job)
        for job in batch:
            job.busy = True
        return batch

    async def _poll(self, batch: Sequence[PollState]) -> None:
        try:
            await self._handler.poll(batch)
        finally:
            for job in batch:
                self._reschedule(job)

    async def _read_stream(self, job: PollState) -> None:
        try:
            async with self._read_slots:
                await self._handler.read_stream(job)
        finally:
            self._reschedule(job)

    def _reschedule(self, job: PollState) -> None:
        job.busy = False
        again = job in self._poll_again
        self._poll_again.discard(job)
        if refresh := job.refresh:
            job.refresh = None
            self.refresh(refresh)
        elif job.released:
            self._forget(job)
        else:
            now = steady_time()
            self._schedule.put(job, now if again else self._next_poll(job, now))

    def _next_poll(self, job: PollState, now: float) -> float:
        if job.bugs:
            return now + pacing.after_failures(job.bugs, LONGEST_PUT_OFF)
        if job.failures:
            return now + pacing.after_failures(job.failures)
        if job.revivals:
            return now + pacing.SHORTEST_GAP
        if job.misses:
            return now + min(pacing.after_failures(job.misses), MISSING_GAP)
        if job.draining:
            return now + STREAM_GAP
        spare = self._endpoint.spare_rate / len(self._jobs) if job.has_thread else 0
        return pacing.on_tick(now, self._run_times.gap(job.wait, self._clock(), spare))

    def _wake_if_needed(self) -> None:
        if self._schedule.next_due() < self._asleep_until:
            self._wakeup.notify()

    @property
    def idle_for(self) -> float:
        return 0 if self._jobs else steady_time() - self._emptied_at

    async def resume(self, reading: Awaitable[Sequence[Job]]) -> Sequence[Job]:
        """Schedule a page of stored jobs, except any that we finish with while it is being read."""
        self._just_forgotten = forgotten = set[str]()
        try:
            page = await reading
        finally:
            self._just_forgotten = None
        for stored in page:
            if stored.key.id not in self._jobs and stored.key.id not in forgotten:
                job = self._remember(stored)
                job.unseen_since_restart |= stored.found
                self._schedule.put(job, steady_time())
        return page

    def refresh(self, stored: Job) -> None:
        """Take in a change to the stored job, and poll it next if it still needs polls."""
        job = self._jobs.get(stored.key.id)
        if job and job.busy:
            job.refresh = stored
        elif stored.polled:
            job = self._remember(stored)
            job.record_at = 0  # always record the next answer, since `stored` may be stale
            self._schedule.put_first(job)
        elif job:
            self._forget(job)

    def polls(self, job_id: str) -> bool:
        return job_id in self._jobs

    def poll_front_of_queue(self) -> None:
        """Poll now one batch of the jobs that change first: the running, then the oldest."""
        front = heapq.nsmallest(
            self._endpoint.batch_size,
            (job for job in self._jobs.values() if not (job.bugs or job.failures or job.misses)),
            key=lambda job: (job.state is not State.RUNNING, job.wait.heard_at),
        )
        for job in front:
            if job.busy:
                self._poll_again.add(job)
            else:
                self._schedule.put_first(job)
        self._wakeup.notify()

    def _remember(self, stored: Job) -> PollState:
        is_old = self._clock() - stored.asked_at > LONG_ABSENCE
        wait = Wait(stored.created_at, stored.started_at)
        new = PollState(stored.key.id, wait, unseen_since_restart=is_old)
        job = self._jobs.setdefault(new.id, new)
        job.update(stored, self._run_times.expectations, self._clock())
        self.has_jobs.set()
        self._wakeup.notify()
        return job

    def _forget(self, job: PollState) -> None:
        job.entry = 0
        del self._jobs[job.id]
        if not self._jobs:
            self.has_jobs.clear()
        if self._just_forgotten is not None:
            self._just_forgotten.add(job.id)
        self._emptied_at = steady_time()
