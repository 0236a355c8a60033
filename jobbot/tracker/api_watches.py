"""Start and read the watches that come from the API and from webhooks."""

from dataclasses import replace

from jobbot.core.commands import MOST_JOBS, Candidates, WatchJobs
from jobbot.core.job import Job
from jobbot.core.watch import Asker, Numbered, Watch
from jobbot.core.watch_rules import ACCEPTS_JOBS_FOR, representative
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile, watching
from jobbot.tracker.watching import Watched


class ApiWatches:
    """Like `Watching`, but a repeated request is harmless, and jobs with one label form a batch."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def watch(self, asker: Asker, command: WatchJobs) -> Watched:
        """Start or join a watch. A repeat gives the same watch, even if its job was not found."""
        self._context.policy.admit(asker)
        async with self._context.change() as change:
            command = await watching.resolve_ids(change, asker, command)
            if existing := await watching.covering(change, asker, command):
                return Watched(await watching.join(change, existing, asker, command), is_new=False)
            return Watched(await _add_or_begin(change, asker, command), is_new=True)

    async def note_webhook(self, backend: str, endpoint: str, job_id: str) -> bool:
        """Have a watched job polled at once. Returns False if the caller should `adopt` the job."""
        async with self._context.change() as change:
            is_known = False
            for job in await change.db.jobs.with_id(job_id):
                if job.key.backend != backend:
                    continue
                watches = await change.db.watches.of_job(job.key)
                same_endpoint = endpoint in ("", job.key.endpoint)
                if same_endpoint and any(not (watch.stopped or watch.lost) for watch in watches):
                    await change.db.jobs.save(_after_webhook(job, change.now), refresh=True)
                    is_known = True
                # Adopting would make public an id that someone once asked for in private.
                is_known |= not job.public and (job.found or bool(watches))
            return is_known

    async def adopt(self, asker: Asker, job: Candidates, label: str) -> None:
        """Start a watch for a job that only a webhook has told us of."""
        self._context.policy.admit(asker)
        async with self._context.change() as change:
            command = WatchJobs((job,), label)
            existing = await watching.covering(change, asker, command)
            if existing is None or existing.lost:
                await _add_or_begin(change, asker, command)

    async def places_for(self, backend: str, job_id: str) -> Candidates | None:
        """The job's candidates, for when a webhook's URL does not say which endpoint."""
        backends = self._context.backends
        used = await self._context.store.read.outcomes.recent_endpoints(watching.ENDPOINTS_TRIED)
        named = [(each.backend, each.endpoint) for each in backends.aliases if each.endpoint]
        places = [place for place in dict.fromkeys([*used, *named]) if place[0] == backend]
        keys = watching.keys_on(places, job_id, backends)
        return Candidates(tuple(keys), named=False) if keys else None

    async def describe(self, watch_id: str) -> tuple[Watch, Numbered] | None:
        watches = self._context.store.read.watches
        if not (watch := await watches.get(watch_id)):
            return None
        candidates = await watches.candidates(watch_id)
        return watch, {number: representative(jobs) for number, jobs in candidates.items()}


def _after_webhook(job: Job, now: float) -> Job:
    """Note the webhook. Only a failed job is checked again, since only it may have been retried."""
    return replace(job, webhook_at=now, rechecking=job.rechecking or job.state.failure)


async def _add_or_begin(change: Change, asker: Asker, command: WatchJobs) -> Watch:
    """Add the jobs to a batch with their label that still accepts jobs, or else begin a watch."""
    if not command.label or command.streaming:
        return await watching.begin(change, asker, command)
    until = change.now + ACCEPTS_JOBS_FOR
    batches = await change.db.watches.accepting_jobs(asker.channel, command.label)
    # One that has moved to its owner's own conversation is theirs alone.
    batch = next((b for b in batches if b.channel == asker.channel or b.owner == asker.user), None)
    keys = await change.db.watches.keys(batch.id) if batch else {}
    new = [job for job in command.jobs if keys.keys().isdisjoint(job.keys)]
    if batch is None or batch.size + len(new) > MOST_JOBS:
        return await watching.begin(change, asker, command, accepts_jobs_until=until)
    first = max(keys.values()) + 1
    known = [keys[key] for job in command.jobs for key in job.keys if key in keys]
    numbers = [*known, *range(first, first + len(new))]
    batch = await watching.mention(change, batch, asker.user, numbers)
    batch = replace(batch, accepts_jobs_until=until, warning=batch.warning or command.warning)
    batch = await watching.add_jobs(change, batch, new, first)
    await change.db.watches.reconcile_by(batch.id, change.now + reconcile.BATCH_DELAY)
    return batch
