"""Watches that nobody typed: those from the API and from webhooks."""

from dataclasses import replace

from jobbot.core.candidates import representative
from jobbot.core.commands import MOST_JOBS, Candidates, WatchJobs
from jobbot.core.job import Job
from jobbot.core.watch import Asker, Numbered, Watch
from jobbot.core.watch_rules import GATHERING
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile, watching
from jobbot.tracker.watching import Watched


class ApiWatches:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def watch(self, asker: Asker, command: WatchJobs) -> Watched:
        """The same request again gives the same watch, even one whose job was not found."""
        self._context.policy.admit(asker)
        async with self._context.change() as change:
            command = await watching.with_memory(change, self._context.backends, asker, command)
            if existing := await watching.covering(change, asker, command):
                return Watched(await watching.join(change, existing, asker, command), is_new=False)
            return Watched(await _gather(change, asker, command), is_new=True)

    async def note_webhook(self, backend: str, endpoint: str, job_id: str) -> bool:
        """Have a job polled at once. False if it should be adopted instead."""
        async with self._context.change() as change:
            spoken_for = False
            for job in await change.db.jobs.with_id(job_id):
                if job.key.backend != backend:
                    continue
                watches = await change.db.watches.of_job(job.key)
                is_it = endpoint in ("", job.key.endpoint)
                if is_it and any(not (watch.stopped or watch.lost) for watch in watches):
                    await change.db.jobs.save(_hinted(job, change.now), refresh=True)
                    spoken_for = True
                # Someone asked for this id in private, even if they have since left it.
                spoken_for |= not job.public and (job.found or bool(watches))
            return spoken_for

    async def adopt(self, asker: Asker, job: Candidates, label: str) -> None:
        self._context.policy.admit(asker)
        async with self._context.change() as change:
            command = WatchJobs((job,), label)
            existing = await watching.covering(change, asker, command)
            if existing is None or existing.lost:
                await _gather(change, asker, command)

    async def places_for(self, backend: str, job_id: str) -> Candidates | None:
        """Where a job might be, when a webhook's URL does not say which endpoint."""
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


def _hinted(job: Job, now: float) -> Job:
    """A failed job may have been retried. Any other ending is final, so the hint is a repeat."""
    return replace(job, webhook_at=now, rechecking=job.rechecking or job.state.failure)


async def _gather(change: Change, asker: Asker, command: WatchJobs) -> Watch:
    if not command.label or command.streaming:
        return await watching.begin(change, asker, command)
    until = change.now + GATHERING
    sweeps = await change.db.watches.gathering(asker.channel, command.label)
    # One that has moved to its owner's own conversation is theirs alone.
    sweep = next((s for s in sweeps if s.channel == asker.channel or s.owner == asker.user), None)
    keys = await change.db.watches.keys(sweep.id) if sweep else {}
    new = [job for job in command.jobs if keys.keys().isdisjoint(job.keys)]
    if sweep is None or sweep.size + len(new) > MOST_JOBS:
        return await watching.begin(change, asker, command, accepts_jobs_until=until)
    sweep = replace(await watching.mention(change, sweep, asker.user), accepts_jobs_until=until)
    sweep = await watching.add_jobs(change, sweep, new, max(keys.values()) + 1)
    await change.db.watches.reconcile_by(sweep.id, change.now + reconcile.BATCH_DELAY)
    return sweep
