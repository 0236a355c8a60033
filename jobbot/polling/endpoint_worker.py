"""One endpoint's jobs, polled in turn by a bounded number of workers."""

import asyncio
import itertools
import math
from collections.abc import Awaitable, Sequence
from functools import partial

from jobbot.core import pacing
from jobbot.core.clock import Clock
from jobbot.core.job import Job
from jobbot.core.run_times import RunTimes
from jobbot.core.wait import Wait
from jobbot.polling.endpoint import Endpoint
from jobbot.polling.poll_handler import PollHandler
from jobbot.polling.poll_state import PollState
from jobbot.polling.schedule import Schedule
from jobbot.runtime.tasks import KeyedTasks, Wakeup, steady_time
from jobbot.store.bad_rows import LONGEST_PUT_OFF

STREAMS_AT_ONCE = 200
STREAM_GAP = 0.25  # the backend itself holds an empty read
MISSING_GAP = 4.0
BATCH_REACH = 2.0  # a job due this soon rides along in a batch request
LAST_READ = 6.0
LONG_ABSENCE = 120.0


class EndpointWorker:
    def __init__(
        self, endpoint: Endpoint, handler: PollHandler, run_times: RunTimes, clock: Clock
    ) -> None:
        self._endpoint, self._run_times, self._clock = endpoint, run_times, clock
        self._handler = handler
        self._jobs: dict[str, PollState] = {}
        self._just_forgotten: set[str] | None = None
        self._schedule = Schedule()
        self._wakeup = Wakeup()
        self._serial = itertools.count()
        self._emptied_at = steady_time()
        self._asleep_until = math.inf
        self._polls = KeyedTasks[int](self._wake_if_needed)
        # Held reads have workers of their own, or a few streams would stall every other job.
        self._reads = KeyedTasks[int](self._wake_if_needed)
        self._read_slots = asyncio.Semaphore(STREAMS_AT_ONCE)

    @property
    def idle_for(self) -> float:
        return 0 if self._jobs else steady_time() - self._emptied_at

    async def resume(self, reading: Awaitable[Sequence[Job]]) -> Sequence[Job]:
        """Take up a page of stored jobs, but for any that we finish with while it is being read."""
        self._just_forgotten = forgotten = set[str]()
        try:
            page = await reading
        finally:
            self._just_forgotten = None
        for stored in page:
            if stored.key.id not in self._jobs and stored.key.id not in forgotten:
                job = self._follow(stored)
                job.away |= stored.found
                self._schedule.put(job, steady_time())
        return page

    def refresh(self, stored: Job) -> None:
        job = self._jobs.get(stored.key.id)
        if job and job.busy:
            job.refresh = stored
        elif stored.polled:
            job = self._follow(stored)
            job.look_at = 0  # `stored` may be stale by now, and recording reads it afresh
            self._schedule.put_first(job)
        elif job:
            self._forget(job)

    async def run(self) -> None:
        async with self._polls, self._reads:
            try:
                while True:
                    self._asleep_until = self._dispatch()
                    await self._wakeup.wait(self._asleep_until - steady_time())
            finally:
                await self._reads.finish(LAST_READ)  # a read that is cut off loses its chunks

    def _wake_if_needed(self) -> None:
        if self._schedule.next_due() < self._asleep_until:
            self._wakeup.notify()

    def _dispatch(self) -> float:
        """Start every visit that is due and has a worker. Returns when the next can start."""
        now = steady_time()
        while len(self._polls) < self._endpoint.limits.at_once:
            job = self._schedule.take(now)
            if job is None:
                return self._schedule.next_due()
            if job.draining:
                job.busy = True
                self._reads.start(next(self._serial), partial(self._drain, job))
            else:
                batch = self._batch_around(job, now)
                self._polls.start(next(self._serial), partial(self._poll, batch))
        return math.inf

    def _batch_around(self, first: PollState, now: float) -> list[PollState]:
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

    async def _drain(self, job: PollState) -> None:
        try:
            async with self._read_slots:
                await self._handler.drain(job)
        finally:
            self._reschedule(job)

    def _reschedule(self, job: PollState) -> None:
        job.busy = False
        if refresh := job.refresh:
            job.refresh = None
            self.refresh(refresh)
        elif job.released:
            self._forget(job)
        else:
            self._schedule.put(job, self._next_poll(job, steady_time()))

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
        return pacing.on_beat(now, self._run_times.gap(job.wait, self._clock()))

    def _follow(self, stored: Job) -> PollState:
        away = self._clock() - stored.asked_at > LONG_ABSENCE
        wait = Wait(stored.created_at, stored.started_at)
        job = self._jobs.setdefault(stored.key.id, PollState(stored.key.id, wait, away=away))
        job.update(stored, self._run_times.expectations, self._clock())
        self._wakeup.notify()
        return job

    def _forget(self, job: PollState) -> None:
        job.ticket = 0
        del self._jobs[job.id]
        if self._just_forgotten is not None:
            self._just_forgotten.add(job.id)
        self._emptied_at = steady_time()
