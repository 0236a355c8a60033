"""Store a request to cancel or retry. The poller sends it to the backend.

Whoever asks is mentioned in the ending, in a new thread if need be.
"""

from collections.abc import Sequence
from dataclasses import replace

from jobbot.core.commands import MOST_JOBS, Action, Candidates, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.job import ActionRequest, Job
from jobbot.core.snapshot import JobKey
from jobbot.core.text import short_id
from jobbot.core.watch import Acted, Asker, Left, Watch, WhyLeft
from jobbot.core.watch_rules import representative
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile, watching
from jobbot.tracker.listing import find_job


class NeedsDirectChannel(Exception):
    """A thread is needed, but not where the person asked. Ask again, giving `direct`."""


class JobActions:
    """Checks who may cancel or retry. `direct` is the asker's conversation with the bot."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def for_job(self, asker: Asker, action: Action, typed_id: str, direct: str = "") -> Acted:
        async with self._context.change() as change:
            job, _ = await find_job(change.db, asker, typed_id)
            is_stale = not (job.polled or job.state.ended)
            if is_stale and not job.allows(action):
                raise Mistake(
                    f"Job {short_id(job.key.id)} is not being watched. Watch it again first.",
                    example=self._context.backends.words_for(job.key),
                )
            return await _request(change, asker, action, [job], direct)

    async def for_watch(
        self, asker: Asker, action: Action, watch_id: str, direct: str = ""
    ) -> Acted:
        async with self._context.change() as change:
            watch = await change.watch(watch_id)
            candidates = await change.db.watches.candidates(watch.id)
            if watch.stopped or not candidates:
                raise Mistake("That watch was stopped. Ask for the job again first.")
            jobs = [representative(each) for each in candidates.values()]
            return await _request(change, asker, action, jobs, direct, watch.id)

    async def for_keys(
        self, asker: Asker, action: Action, keys: Sequence[JobKey], direct: str = ""
    ) -> Acted:
        """Act on those of the jobs that are on record, and that the person may see."""
        async with self._context.change() as change:
            jobs = []
            for key in dict.fromkeys(keys):
                job = await change.db.jobs.get(key)
                if job and (job.public or await _visible_watches(change, asker, job)):
                    jobs.append(job)
            if not jobs:
                raise Mistake("Those jobs are too old to be on record. Ask for them again.")
            return await _request(change, asker, action, jobs, direct)


async def _request(
    change: Change,
    asker: Asker,
    action: Action,
    jobs: Sequence[Job],
    direct: str,
    pressed_in: str = "",
) -> Acted:
    backends = change.backends
    supported = [job for job in jobs if backends.can(job.key.backend, action)]
    if not supported:
        raise Mistake(f"{backends.title(jobs[0].key.backend)} has no way to {action} a job.")
    if not any(job.allows(action) for job in supported):
        raise Mistake(_why_not(action, supported))
    theirs, left, request = [], [], ActionRequest(action, asker.user, change.now)
    for job in (job for job in jobs if _is_meant(action, job)):
        if reason := await _reason_to_leave(change, asker, action, job):
            left.append(reason)
        else:
            theirs.append(replace(job, pending_action=request))
    for job in theirs:
        await change.db.jobs.save(job, refresh=True)
        await reconcile.job_changed(change, job)
    threads = await _threads_for(change, asker, theirs, direct, pressed_in)
    return Acted(action, theirs, left, threads)


def _is_meant(action: Action, job: Job) -> bool:
    """Whether a person who asks for this action on many jobs means this one."""
    fits = job.state.failure if action is Action.RETRY else not job.state.ended
    return fits and job.pending_action is None


async def _reason_to_leave(change: Change, asker: Asker, action: Action, job: Job) -> Left | None:
    if not change.backends.can(job.key.backend, action):
        return Left(job.key, WhyLeft.UNSUPPORTED)
    if asker.user != job.owner and asker.user not in change.policy.admins:
        if not job.owner:
            return Left(job.key, WhyLeft.NO_OWNER)
        return Left(job.key, WhyLeft.NOT_THEIRS, await owner_known_to(change, asker, job))
    return None if job.allows(action) else Left(job.key, WhyLeft.UNCONFIRMED)


async def owner_known_to(change: Change, asker: Asker, job: Job) -> str:
    """The job's owner, unless only a watch that the person cannot see would tell who it is."""
    watches = await _visible_watches(change, asker, job)
    return job.owner if any(job.owner in (w.owner, *w.mentions) for w in watches) else ""


async def _visible_watches(change: Change, asker: Asker, job: Job) -> list[Watch]:
    return [watch for watch in await change.db.watches.of_job(job.key) if watch.visible_to(asker)]


async def _threads_for(
    change: Change, asker: Asker, jobs: Sequence[Job], direct: str, pressed_in: str
) -> list[Watch]:
    """The watches that will tell the person how these jobs end. Joins or begins one if need be."""
    threads: dict[str, Watch] = {}
    numbers: dict[str, dict[JobKey, int]] = {}
    here: dict[str, Watch] = {}
    labels: set[str] = set()
    untold, may_show_here = [], bool(asker.channel)
    for job in jobs:
        watches = await change.db.watches.of_job(job.key)
        # A retry opens an ended watch again, but a cancel does not.
        live = [w for w in watches if w.channel and (w.open or (job.state.ended and not w.stopped))]
        for watch in live:
            if watch.id not in numbers:
                numbers[watch.id] = await change.db.watches.keys(watch.id)
        if theirs := [w for w in live if w.wants(asker.user, numbers[w.id][job.key])]:
            nearest = max(theirs, key=lambda w: (w.id == pressed_in, w.channel == asker.channel))
            threads[nearest.id] = nearest
            continue
        untold.append(job.key)
        labels |= {watch.label for watch in watches if watch.public} or {""}
        here |= {watch.id: watch for watch in live if watch.channel == asker.channel}
        may_show_here &= job.public or any(watch.channel == asker.channel for watch in watches)

    for watch in sorted(here.values(), key=lambda w: (w.id != pressed_in, -w.created_at)):
        if numbers[watch.id].keys() >= set(untold) and watching.has_room_for(watch, asker.user):
            wanted = [numbers[watch.id][key] for key in untold]
            threads[watch.id] = await watching.mention(change, watch, asker.user, wanted)
            await change.db.watches.save(threads[watch.id])
            return list(threads.values())

    if untold and not may_show_here:
        if not direct:
            raise NeedsDirectChannel
        asker = Asker(asker.user, direct)
    label = labels.pop() if len(labels) == 1 else ""
    for start in range(0, len(untold), MOST_JOBS):
        named = tuple(Candidates((key,), named=True) for key in untold[start : start + MOST_JOBS])
        watch = await watching.begin(change, asker, WatchJobs(named, label=label))
        threads[watch.id] = watch
    return list(threads.values())


def _why_not(action: Action, jobs: Sequence[Job]) -> str:
    if pending := next((job.pending_action for job in jobs if job.pending_action), None):
        return f"A request to {pending.action} is already on its way."
    if action is Action.RETRY:
        return "Only a job that has failed or timed out can be retried."
    if all(job.state.ended for job in jobs):
        return "There is nothing to cancel: it has already ended."
    return "The backend has not confirmed that job yet. Try again in a moment."
