"""Turn the jobs in a backend's list into a feed's watches, each job once."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from jobbot.alerts import announce as alerts
from jobbot.backends.values import MOST_LISTED, JobList, ListedJob
from jobbot.core.alert import Outage
from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.core.commands import MOST_JOBS, Candidates, WatchJobs
from jobbot.core.feed import BATCH_ACCEPTS_FOR, CATCH_UP, Feed, FeedNotice, Source
from jobbot.core.message import Urgency, WantedMessage
from jobbot.core.snapshot import JobKey, Snapshot
from jobbot.core.watch import Asker, Watch
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile, watching
from jobbot.tracker.recorder import LARGEST_IN_ROW, record_listed

JOBS_AT_ONCE = 50  # in one transaction, so that no command waits long
LONGEST_UNSAVED = MINUTE  # a list with nothing new is written no more often
# A feed forgets a job only when no list can hold it again, by its date or by its place.
REMEMBERED_FOR = CATCH_UP + DAY
REMEMBERED_JOBS = 5 * MOST_LISTED


class FeedWatches:
    """The writes of those who list."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def take(self, feed: Feed, listed: JobList, asked_at: float) -> bool:
        """Watch the list's new jobs. False if some must be offered again."""
        with self._context.failures.contained(f"feed {feed.id}"):  # so the source's others go on
            return await self._take(feed, listed, asked_at)
        return False

    async def _take(self, feed: Feed, listed: JobList, asked_at: float) -> bool:
        keys = [job.key for job in listed.jobs]
        known = await self._context.store.read.feeds.known(feed.id, keys)
        new = [job for job in listed.jobs if job.key not in known]
        is_saved = feed.listed_at is not None and 0 <= asked_at - feed.listed_at < LONGEST_UNSAVED
        if is_saved and not (new or feed.problem):
            return True
        # A busy account's list is always cut, which loses nothing while lists follow each other.
        unlisted_for = asked_at - feed.covered_until(asked_at)
        may_overflow = unlisted_for > 2 * LONGEST_UNSAVED or len(new) >= MOST_LISTED
        has_gap = listed.is_cut and may_overflow and known.isdisjoint(keys[:1])
        if (has_gap and feed.listed_at is not None) or unlisted_for > CATCH_UP:
            async with self._context.change() as change:
                notice = FeedNotice(feed.source, "missed")
                await _tell(change, feed, notice, f"missed:{asked_at // HOUR:.0f}")

        waiting = set[JobKey]()
        for start in range(0, len(new), JOBS_AT_ONCE):
            async with self._context.change() as change:
                waiting |= await _take_some(change, feed.id, new[start : start + JOBS_AT_ONCE])
        async with self._context.change() as change:
            await _finish(
                change, feed.id, known, feed.covered_until(asked_at) if waiting else asked_at
            )
        return not waiting

    async def note_problem(self, feed: Feed, reason: str) -> None:
        """Tell the feed's channel why it cannot list, unless it has been told."""
        if not feed.problem:
            async with self._context.change() as change:
                if (stored := await change.db.feeds.get(feed.id)) and not stored.problem:
                    await change.db.feeds.save(replace(stored, problem=reason))
                    await _tell(change, stored, FeedNotice(feed.source, "failing", reason))

    async def note_workers(self, source: Source, problem: str) -> None:
        """Begin an outage of an endpoint's workers, or end it. A repeat changes nothing."""
        if bool(problem) == bool(await self._context.store.read.alerts.outage(*source)):
            return
        async with self._context.change() as change:
            before = await change.db.alerts.outage(*source)
            if bool(problem) != bool(before):
                began = Outage(source.backend, problem, False, change.now, endpoint=source.scope)
                outage = replace(before, ended_at=change.now) if before else began
                await change.db.alerts.save_outage(outage)
                await alerts.announce_outage(change, outage)


async def _take_some(change: Change, feed_id: str, jobs: Sequence[ListedJob]) -> set[JobKey]:
    """Watch or leave out each job, and remember it. Returns those that cannot be decided yet."""
    if not (feed := await change.db.feeds.get(feed_id)):
        return set()
    # A job that is being run again, perhaps in private, may be listed before it has its watch.
    is_submitting = await change.db.reruns.is_sending(feed.source.backend)
    waiting, shown = set(), []
    for job in jobs:
        if feed.predates(job.state, job.created_at, change.now):
            continue
        belongs = None if is_submitting else await _belongs(change, feed, job.key)
        if belongs is None:
            waiting.add(job.key)
        elif belongs:
            shown.append(job)
    decided = [job.key for job in jobs if job.key not in waiting]
    await change.db.feeds.remember(feed.id, decided, change.now)
    if shown:
        feed = await _show(change, feed, shown)
        await change.db.feeds.save(feed.after_arrivals(len(shown), change.now))
    return waiting


async def _belongs(change: Change, feed: Feed, key: JobKey) -> bool | None:
    """Whether to show the job. None while it may yet turn out to be private."""
    watches = await change.db.watches.of_job(key)
    if any(watch.channel == feed.channel and not watch.lost for watch in watches):
        return False
    # Another feed's watch says nothing about whether someone wants the job kept private.
    asked = [watch for watch in watches if not watch.from_feed]
    if not asked or any(watch.public for watch in asked):
        return True
    return None if any(watch.public is None for watch in asked) else False


async def _show(change: Change, feed: Feed, jobs: Sequence[ListedJob]) -> Feed:
    """Give each job a watch of its own if the feed is quiet, and else put them in a batch."""
    batch = await change.db.watches.get(feed.batch) if feed.batch else None
    if batch and _has_room(batch, len(jobs), change.now):
        first = max((await change.db.watches.keys(batch.id)).values()) + 1
        await watching.add_jobs(change, batch, _candidates(jobs), first)
        await change.db.watches.reconcile_by(batch.id, change.now + reconcile.BATCH_DELAY)
    elif feed.is_quiet(len(jobs), change.now):
        for job in jobs:
            await _begin(change, feed, [job], None)
    else:
        batch = await _begin(change, feed, jobs, change.now + BATCH_ACCEPTS_FOR)
        feed = replace(feed, batch=batch.id)
    for job in jobs:
        if job.snapshot and _fits_in_row(job.snapshot):
            async with change.part(f"job {job.key}"):  # if this fails, the job is polled
                await record_listed(change, job.key, job.snapshot)
    return feed


def _has_room(batch: Watch, jobs: int, now: float) -> bool:
    is_accepting = 0 < (batch.accepts_jobs_until or 0) - now <= BATCH_ACCEPTS_FOR
    return batch.open and is_accepting and batch.size + jobs <= MOST_JOBS


def _fits_in_row(snapshot: Snapshot) -> bool:
    """Large outputs are written before their transaction, which only a poll does."""
    return all(len(output.data or b"") <= LARGEST_IN_ROW for output in snapshot.outputs)


async def _begin(
    change: Change, feed: Feed, jobs: Sequence[ListedJob], accepts_jobs_until: float | None
) -> Watch:
    command = WatchJobs(_candidates(jobs))
    watch = watching.new_watch(change, Asker(channel=feed.channel), command)
    watch = replace(watch, from_feed=True, accepts_jobs_until=accepts_jobs_until)
    return await watching.start(change, watch, command.jobs)


def _candidates(jobs: Sequence[ListedJob]) -> tuple[Candidates, ...]:
    return tuple(Candidates((job.key,)) for job in jobs)


async def _finish(change: Change, feed_id: str, known: set[JobKey], until: float) -> None:
    """Record how far the feed has listed. Once an hour, forget the jobs that lists have dropped."""
    if not (feed := await change.db.feeds.get(feed_id)):
        return
    if feed.problem:
        await _tell(change, feed, FeedNotice(feed.source, "working"))
    if until // HOUR != feed.covered_until(until) // HOUR:
        await change.db.feeds.remember(feed.id, known, change.now)
        await change.db.feeds.forget(feed.id, change.now - REMEMBERED_FOR, REMEMBERED_JOBS)
    await change.db.feeds.save(replace(feed, listed_at=until, problem=""))


async def _tell(change: Change, feed: Feed, notice: FeedNotice, once_for: str = "") -> None:
    key = f"feed:{feed.id}:{once_for or secrets.token_hex(8)}"
    want = WantedMessage(key, feed.channel, notice, urgency=Urgency.MANY_JOBS)
    await change.db.messages.want(want, change.now)
