"""Lists one source's jobs for all of its feeds, and checks on its workers."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jobbot.backends.base import Limits, Lists, ShowsQueue
from jobbot.backends.registry import Backends
from jobbot.backends.values import JobList, Progressed, QueueChanged
from jobbot.core import pacing
from jobbot.core.clock import HOUR, Clock
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater, Unreadable
from jobbot.core.feed import OVERLAP, Feed, Source
from jobbot.core.snapshot import JobKey
from jobbot.net.client import BackendClient
from jobbot.polling.outage_detector import OutageDetector
from jobbot.polling.sockets import Sockets
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import KeyedTasks, Wakeup, forever, steady_time
from jobbot.store import Store
from jobbot.tracker import Tracker

LIST_GAP = 3.0
SHORTEST_GAP = 0.5  # however often a look is prompted
LONGEST_GAP_WHILE_DOWN = 10.0
LONGEST_GAP_WHILE_REFUSED = 30.0
FAILURES_TO_TELL = 3

WORKERS_GAP = 10.0
CHECKS_TO_ALERT = 2  # in a row, since the backend replaces a worker that crashed once
CHECKS_TO_RECOVER = 6  # more, since a worker that keeps crashing looks well while it starts


class Lister:
    """The loops of one source."""

    def __init__(
        self,
        source: Source,
        store: Store,
        tracker: Tracker,
        backends: Backends,
        client: BackendClient,
        outage_detector: OutageDetector,
        clock: Clock,
    ) -> None:
        self._source, self._store, self._tracker, self._clock = source, store, tracker, clock
        self._backends, self._client, self._outage_detector = backends, client, outage_detector
        self._backend = backend = backends.get(source.backend)
        limits = backend.list_limits if isinstance(backend, Lists) else Limits()
        self._rate = Bucket(limits.per_second, limits.burst)
        self._wakeup = Wakeup()
        self._has_looked = asyncio.Event()
        self._feed_ids: set[str] = set()
        self._known: set[JobKey] = set()  # the last list's jobs that need no more attention
        self._known_to: set[str] = set()  # the feeds of which that is true
        self._failures, self._failing_since = 0, 0.0

    def serve(self, feed_ids: set[str]) -> None:
        """Take note of the source's feeds. A new one needs its first list at once."""
        if feed_ids - self._feed_ids:
            self.look_now()
        self._feed_ids = feed_ids

    def look_now(self) -> None:
        self._wakeup.notify()

    def _hear(self, said: QueueChanged | Progressed) -> None:
        if isinstance(said, QueueChanged):
            self.look_now()

    async def run(self, sockets: Sockets) -> None:
        async with KeyedTasks[str]() as tasks:
            if sockets.has_socket(self._source.backend):
                listen = partial(sockets.listen, self._source.backend, self._hear)
                tasks.start("socket", partial(forever, listen))
            if isinstance(self._backend, ShowsQueue):
                tasks.start(
                    "workers", partial(forever, partial(self._check_workers, self._backend))
                )
            await forever(self._step)

    async def _step(self) -> None:
        allowed = self._tracker.policy.allowed_channels
        feeds = [
            feed
            for feed in await self._store.read.feeds.all()
            if feed.source == self._source and not feed.paused
            if not allowed or feed.channel in allowed
        ]
        gap = await self._look(feeds) if feeds else LIST_GAP
        self._has_looked.set()
        await asyncio.sleep(SHORTEST_GAP)
        await self._wakeup.wait(max(gap - SHORTEST_GAP, 0))

    async def _look(self, feeds: Sequence[Feed]) -> float:
        """List the source once for all its feeds. Returns the seconds until the next look."""
        now, asked_at = self._clock(), steady_time()
        feed_ids = {feed.id for feed in feeds}
        known = self._known if feed_ids <= self._known_to else set()
        since = min(feed.since(now) for feed in feeds)
        try:
            listed = await self._list(since, known)
        except (TryLater, NeedsAdmin, GiveUp) as fault:
            return await self._failed(feeds, fault, asked_at)
        self._failures = 0
        await self._outage_detector.note_request(None, asked_at)
        take = self._tracker.feed_watches.take
        taken = [await take(feed, _part_for(feed, listed, since), now) for feed in feeds]
        # A backend may stop reading at the first known job, and so never reach an undecided one.
        # Nor may it stop at one that was unfinished, since a newer job may have ended before it.
        settled = {job.key for job in listed.jobs if job.state is None or job.state.ended}
        self._known = settled if all(taken) else set()
        self._known_to = feed_ids
        return LIST_GAP

    async def _list(self, since: float, known: set[JobKey]) -> JobList:
        name, scope = self._source
        if not isinstance(self._backend, Lists):
            variable = self._backends.missing_variable(name)
            why = f"is turned off. Set {variable}" if variable else "can no longer list its jobs"
            raise GiveUp(f"{self._backends.title(name)} {why}.")
        return await self._client.run(self._backend.list_jobs(scope, since, known), self._rate.take)

    async def _failed(
        self, feeds: Sequence[Feed], fault: TryLater | NeedsAdmin | GiveUp, asked_at: float
    ) -> float:
        """Pass the fault on to those who should hear of it. Returns the seconds to wait."""
        self._failing_since = self._failing_since if self._failures else steady_time()
        self._failures += 1
        is_down = isinstance(fault, TryLater) and not isinstance(fault, Unreadable)
        # A key that has never listed may only lack that right, and still be good for polls.
        has_listed = any(feed.listed_at is not None for feed in feeds)
        if isinstance(fault, TryLater) or (isinstance(fault, NeedsAdmin) and has_listed):
            await self._outage_detector.note_request(fault, asked_at, self._failing_since)
        for feed in feeds:
            # An outage loses a working feed nothing, and subscribers hear of it.
            if self._failures >= FAILURES_TO_TELL and not (is_down and feed.listed_at):
                await self._tracker.feed_watches.note_problem(feed, str(fault))
        if isinstance(fault, TryLater) and fault.after:
            await asyncio.sleep(min(fault.after, HOUR))
        longest = LONGEST_GAP_WHILE_DOWN if is_down else LONGEST_GAP_WHILE_REFUSED
        return pacing.after_failures(self._failures, longest)

    async def _check_workers(self, backend: ShowsQueue) -> None:
        """Report when the source's workers keep crashing, and when they have stopped."""
        # They share a rate limit, and a job that ends before a feed's first list is not shown.
        await self._has_looked.wait()
        is_crashing, checks = False, 0
        while True:
            # The list reports these faults, and they say nothing about the workers.
            with contextlib.suppress(TryLater, NeedsAdmin, GiveUp):
                exchange = backend.read_queue(self._source.scope)
                report = await self._client.run(exchange, self._rate.take)
                if not (report.workers or checks):
                    await asyncio.sleep(HOUR)  # this backend tells of no workers
                    continue
                checks = checks + 1 if bool(report.problem) == is_crashing else 1
                is_crashing = bool(report.problem)
                if checks >= (CHECKS_TO_ALERT if is_crashing else CHECKS_TO_RECOVER):
                    await self._tracker.feed_watches.note_workers(self._source, report.problem)
            await asyncio.sleep(WORKERS_GAP)


def _part_for(feed: Feed, listed: JobList, since: float) -> JobList:
    """The list, without the old jobs that it holds only because another feed is catching up."""
    if since >= feed.started_at - OVERLAP:
        return listed
    jobs = (job for job in listed.jobs if not feed.is_too_old(job.state, job.created_at))
    return replace(listed, jobs=tuple(jobs))
