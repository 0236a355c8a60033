"""Stop a watch, or one person's part in it. The job itself is left alone."""

from dataclasses import replace

from jobbot.core import watch_rules
from jobbot.core.errors import Mistake
from jobbot.core.job import Job
from jobbot.core.text import short_id
from jobbot.core.watch import Asker, Unwatched, UnwatchOutcome, Watch
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile
from jobbot.tracker.listing import find_job


class Unwatching:
    """Answers `unwatch`, the Stop watching button and the API's DELETE."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def stop(self, user: str, watch_id: str) -> Unwatched:
        async with self._context.change() as change:
            watch = await change.watch(watch_id)
            if not watch.open:
                raise Mistake("That watch has already ended.")
            return await _leave(change, watch, user)

    async def delete(self, watch_id: str) -> Watch | None:
        """Stop a watch for everyone, at a script's request."""
        async with self._context.change() as change:
            watch = await change.db.watches.get(watch_id)
            return await _stop(change, watch, "") if watch and watch.open else watch

    async def unwatch(self, asker: Asker, typed_id: str) -> list[Unwatched]:
        """Unwatch a job in the person's watch here, else in all theirs, else in this channel's."""
        async with self._context.change() as change:
            job, watches = await find_job(change.db, asker, typed_id)
            watches = [watch for watch in watches if watch.open]
            if not watches:
                raise Mistake(f"Job {short_id(job.key.id)} is no longer being watched.")
            here = [watch for watch in watches if watch.channel == asker.channel]
            theirs = [watch for watch in watches if asker.user in watch.mentions]
            chosen = [watch for watch in theirs if watch in here] or theirs or here or watches
            return [await _unwatch(change, watch, job, asker.user) for watch in chosen]


async def _unwatch(change: Change, watch: Watch, job: Job, user: str) -> Unwatched:
    if watch.size == 1 or not _in_charge(change, watch, user):
        return await _leave(change, watch, user)
    number = (await change.db.watches.keys(watch.id))[job.key]
    for candidate in (await change.db.watches.candidates(watch.id))[number]:
        await reconcile.remove_member(change, watch, candidate)
    return Unwatched(await reconcile.reconcile(change, watch), UnwatchOutcome.DROPPED_JOB)


async def _leave(change: Change, watch: Watch, user: str) -> Unwatched:
    """Take the person off the watch. Stop it if they were its last follower, or were not one."""
    if user not in watch.mentions and not _in_charge(change, watch, user):
        raise Mistake("Only those who asked for this watch or follow it, or an admin, can stop it.")
    others = tuple(other for other in watch.mentions if other != user)
    last_to_leave = not others and bool(watch.owner)
    if user not in watch.mentions or last_to_leave:
        return Unwatched(await _stop(change, watch, user), UnwatchOutcome.STOPPED)
    watch = replace(watch, mentions=others)
    await change.db.watches.remove_follower(watch.id, user)
    await change.db.watches.save(watch)
    return Unwatched(watch, UnwatchOutcome.LEFT)


async def _stop(change: Change, watch: Watch, user: str) -> Watch:
    watch = replace(watch, stopped=True, stopped_by=user, ended_at=change.now)
    await change.db.watches.save(watch)
    await change.db.messages.want(watch_rules.card(watch), change.now)
    for candidates in (await change.db.watches.candidates(watch.id)).values():
        for job in candidates:
            await reconcile.update_needs(change, job)
    return watch


def _in_charge(change: Change, watch: Watch, user: str) -> bool:
    """Whether the person may stop it for everyone. With no owner, anyone who can see it may."""
    is_owner = user == watch.owner and user in watch.mentions
    return is_owner or user in change.policy.admins or (not watch.owner and bool(watch.channel))
