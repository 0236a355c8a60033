"""Stop a watch, or one person's part in it. The job itself is left alone.

A job stays in a watch while anyone who asked for it wants it. Those who may stop it for everyone
can overrule that, and then the people who were waiting are told.
"""

from collections.abc import Collection
from dataclasses import replace

from jobbot.core import watch_rules
from jobbot.core.errors import Mistake
from jobbot.core.job import Job
from jobbot.core.message import Stopped, Urgency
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
            return await _stop_for_all(change, watch, "") if watch and watch.open else watch

    async def unwatch(self, asker: Asker, typed_id: str) -> list[Unwatched]:
        """Unwatch a job in the person's watch here, else in all theirs, else in this channel's."""
        async with self._context.change() as change:
            job, watches = await find_job(change.db, asker, typed_id)
            watches = [watch for watch in watches if watch.open]
            if not watches:
                raise Mistake(f"Job {short_id(job.key.id)} is no longer being watched.")
            here = [watch for watch in watches if watch.channel == asker.channel]
            numbers = {w.id: (await change.db.watches.keys(w.id))[job.key] for w in watches}
            theirs = [watch for watch in watches if watch.wants(asker.user, numbers[watch.id])]
            chosen = [watch for watch in theirs if watch in here] or theirs or here or watches
            return [await _unwatch(change, w, job, numbers[w.id], asker.user) for w in chosen]


async def _unwatch(change: Change, watch: Watch, job: Job, number: int, user: str) -> Unwatched:
    if watch.wants(user, number):
        return await release(change, watch, user, [number])
    if watch.size == 1 or not _may_stop_for_all(change, watch, user):
        return await _overrule(change, watch, user)
    if waiting := watch.about([number]).mentions:
        notice = Stopped(waiting, user, job.key)
        what = f"dropped:{number}:{change.now}"
        await change.db.messages.want(watch_rules.reply(watch, what, notice), change.now)
    for each in waiting:
        watch = await _without(change, watch, each, [number])
    watch = await _drop(change, watch, [number], user)
    return Unwatched(watch, UnwatchOutcome.STOPPED if watch.stopped else UnwatchOutcome.DROPPED_JOB)


async def _leave(change: Change, watch: Watch, user: str) -> Unwatched:
    if user not in watch.mentions:
        return await _overrule(change, watch, user)
    return await release(change, watch, user, await _numbers(change, watch))


async def release(change: Change, watch: Watch, user: str, numbers: Collection[int]) -> Unwatched:
    """Record that the person no longer wants these jobs, and drop those that nobody else does.

    A watch with no owner is a script's, which still wants them all.
    """
    theirs = [number for number in numbers if watch.wants(user, number)]
    others = replace(watch, mentions=tuple(each for each in watch.mentions if each != user))
    unwanted = [n for n in theirs if watch.owner and not others.about([n]).mentions]
    left_over = set(await _numbers(change, watch)).difference(theirs)
    stays = any(watch.wants(user, number) for number in left_over)
    if watch.owner and not (stays or others.mentions):
        return Unwatched(await _stop(change, watch, user), UnwatchOutcome.STOPPED)
    if not (unwanted and stays):  # else they still want what is left, and what the API may add
        watch = await _without(change, watch, user, theirs)
    watch = await _drop(change, watch, unwanted, user)
    if watch.stopped:
        return Unwatched(watch, UnwatchOutcome.STOPPED)
    if not stays:
        return Unwatched(watch, UnwatchOutcome.LEFT)
    return Unwatched(watch, UnwatchOutcome.DROPPED_JOB if unwanted else UnwatchOutcome.LEFT_JOB)


async def _without(change: Change, watch: Watch, user: str, numbers: Collection[int]) -> Watch:
    """The watch once the person does not want these jobs. With none left, they are off it."""
    rest = [n for n in await _numbers(change, watch) if watch.wants(user, n) and n not in numbers]
    wants_only = {each: only for each, only in watch.wants_only.items() if each != user}
    if rest:
        return replace(watch, wants_only={**wants_only, user: tuple(rest)})
    await change.db.watches.remove_follower(watch.id, user)
    mentions = tuple(each for each in watch.mentions if each != user)
    return replace(watch, mentions=mentions, wants_only=wants_only)


async def _drop(change: Change, watch: Watch, numbers: Collection[int], user: str) -> Watch:
    """Save the watch without these jobs. Stop it if it has nothing new to tell of the others."""
    if numbers:
        candidates = await change.db.watches.candidates(watch.id)
        if not any(
            job.attempt > watch.reported.get(number, 0) or job.pending_action
            for number in candidates.keys() - set(numbers)
            for job in candidates[number]
        ):
            return await _stop(change, watch, user)
        for number in numbers:
            for job in candidates[number]:
                await reconcile.remove_member(change, watch, job)
    # The API may give a dropped job's number to another.
    wants_only = {
        each: tuple(number for number in only if number not in numbers)
        for each, only in watch.wants_only.items()
    }
    watch = replace(watch, wants_only=wants_only)
    await change.db.watches.save(watch)
    return await reconcile.reconcile(change, watch) if numbers else watch


async def _overrule(change: Change, watch: Watch, user: str) -> Unwatched:
    if not _may_stop_for_all(change, watch, user):
        return Unwatched(watch, UnwatchOutcome.REFUSED)
    return Unwatched(await _stop_for_all(change, watch, user), UnwatchOutcome.STOPPED)


async def _stop_for_all(change: Change, watch: Watch, user: str) -> Watch:
    if watch.mentions:
        notice = Stopped(watch.mentions, user, watch.first, watch.size)
        want = watch_rules.reply(watch, "stopped", notice, Urgency.ENDING)
        await change.db.messages.want(want, change.now)
    return await _stop(change, watch, user)


async def _stop(change: Change, watch: Watch, user: str) -> Watch:
    watch = replace(watch, stopped=True, stopped_by=user, ended_at=change.now)
    await change.db.watches.save(watch)
    await change.db.messages.want(watch_rules.card(watch), change.now)
    for candidates in (await change.db.watches.candidates(watch.id)).values():
        for job in candidates:
            await reconcile.update_needs(change, job)
    return watch


async def _numbers(change: Change, watch: Watch) -> list[int]:
    return sorted(set((await change.db.watches.keys(watch.id)).values()))


def _may_stop_for_all(change: Change, watch: Watch, user: str) -> bool:
    """An admin may. So may anyone who can see the thread of a watch that has no owner."""
    return user in change.policy.admins or (not watch.owner and bool(watch.channel))
