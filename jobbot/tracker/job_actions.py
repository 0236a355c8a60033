"""Store a request to cancel or retry. The poller sends it to the backend."""

from collections.abc import Sequence
from dataclasses import replace

from jobbot.core.commands import Action
from jobbot.core.errors import Mistake
from jobbot.core.job import ActionRequest, Job
from jobbot.core.text import short_id
from jobbot.core.watch import Asker
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile
from jobbot.tracker.listing import find_job


class JobActions:
    """Checks who may cancel or retry. Each method returns the jobs that will be acted on."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def for_job(self, asker: Asker, action: Action, typed_id: str) -> list[Job]:
        async with self._context.change() as change:
            job, watches = await find_job(change.db, asker, typed_id)
            if all(watch.stopped for watch in watches):
                raise Mistake(
                    f"Job {short_id(job.key.id)} is not being watched. Watch it again first.",
                    example=self._context.backends.words_for(job.key),
                )
            return await _request(change, asker.user, action, [job])

    async def for_watch(self, user: str, action: Action, watch_id: str) -> list[Job]:
        async with self._context.change() as change:
            watch = await change.watch(watch_id)
            candidates = await change.db.watches.candidates(watch.id)
            if watch.stopped or not candidates:
                raise Mistake("That watch was stopped. Ask for the job again first.")
            return await _request(change, user, action, [c[0] for c in candidates.values()])


async def _request(change: Change, user: str, action: Action, jobs: Sequence[Job]) -> list[Job]:
    backends = change.backends
    supported = [job for job in jobs if backends.can(job.key.backend, action)]
    if not supported:
        raise Mistake(f"{backends.title(jobs[0].key.backend)} has no way to {action} a job.")
    ready = [job for job in supported if job.allows(action)]
    is_admin = user in change.policy.admins
    theirs = [job for job in ready or supported if is_admin or job.owner == user]
    if not theirs:
        raise Mistake(
            f"Only the job's owner (the first person to watch it) or an admin can {action} it."
        )
    if not ready:
        raise Mistake(_why_not(action, supported))
    for job in theirs:
        pending = replace(job, pending_action=ActionRequest(action, user, change.now))
        await change.db.jobs.save(pending, refresh=True)
        await reconcile.job_changed(change, pending)
    return theirs


def _why_not(action: Action, jobs: Sequence[Job]) -> str:
    if pending := next((job.pending_action for job in jobs if job.pending_action), None):
        return f"A request to {pending.action} is already on its way."
    if action is Action.RETRY:
        return "Only a job that has failed or timed out can be retried."
    if all(job.state.ended for job in jobs):
        return "There is nothing to cancel: it has already ended."
    return "The backend has not confirmed that job yet. Try again in a moment."
