"""Store a press of Run again, and each step of its way. polling/rerun_sender.py submits it."""

from dataclasses import dataclass, replace
from typing import Any

from jobbot.core import watch_rules
from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.message import RerunFailed, Urgency
from jobbot.core.rerun import Rerun, RerunOf, RerunState, rerun_key
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Asker, Watch
from jobbot.store.change import Change, Context
from jobbot.tracker import job_actions, watching


class NotTheOwner(Exception):
    """Only the job's owner or an admin may press. `owner` is empty if it must not be named."""

    def __init__(self, owner: str, *, has_owner: bool, needs_admin: bool) -> None:
        super().__init__()
        self.owner, self.has_owner, self.needs_admin = owner, has_owner, needs_admin


@dataclass(frozen=True)
class Pressed:
    """The rerun that a button stands for, and the watch where its news is."""

    rerun: Rerun
    watch: Watch
    is_new: bool


class Reruns:
    """Each method is one transaction."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def press(self, asker: Asker, key: str, *, is_admin: bool = False) -> Pressed:
        """Store a press of the button that holds this key, unless it was pressed before."""
        async with self._context.change() as change:
            watch = await change.watch(key.partition(":")[0])
            if earlier := await change.db.reruns.get(key):
                new_watch = await change.db.watches.get(earlier.new_watch_id)
                return Pressed(earlier, new_watch or watch, is_new=False)
            candidates = list((await change.db.watches.candidates(watch.id)).values())
            if key != rerun_key(watch.id, watch.reruns) or len(candidates) != 1:
                raise Mistake("That button is out of date. Ask for the job again.")
            job = watch_rules.representative(candidates[0])
            backend = change.backends.runs_again(job.key.backend)
            if not backend:
                title = change.backends.title(job.key.backend)
                raise Mistake(f"{title} is no longer set up to run a job again.")
            if not (source := watch_rules.to_run_again(watch, job)):
                raise Mistake("That job is being watched again. Wait for its new ending.")
            is_for_anyone = watch.from_feed and not backend.costs_money
            needs_admin = backend.costs_money and (job.claimed or not job.owner)
            is_theirs = asker.user == job.owner and not needs_admin
            if not (is_for_anyone or is_theirs or is_admin or asker.user in change.policy.admins):
                owner = await job_actions.owner_known_to(change, asker, job)
                raise NotTheOwner(owner, has_owner=bool(job.owner), needs_admin=needs_admin)

            old_job, new_seed = source
            rerun = Rerun(watch.id, watch.reruns, old_job, asker.user, change.now, new_seed)
            await change.db.reruns.save(rerun)
            await change.db.watches.save(replace(watch, reruns=watch.reruns + 1))
            offers = [_notice_key(watch, rerun.number - 1)]
            for offer in offers if rerun.number else [watch.card_key, watch.ending_key]:
                await change.db.messages.reword(offer)  # to take its button away
            return Pressed(rerun, watch, is_new=True)

    async def sending(self, rerun: Rerun, new_id: str, *, new_seed: bool) -> Rerun | None:
        """Claim the one right to submit. None if the rerun is no longer as the caller read it."""
        async with self._context.change() as change:
            state = RerunState.SENDING
            return await _move(change, rerun, state=state, new_id=new_id, new_seed=new_seed)

    async def unsent(self, rerun: Rerun) -> None:
        """Give that right back, after a request that certainly had no effect."""
        async with self._context.change() as change:
            await _move(change, rerun, state=RerunState.WANTED)

    async def started(self, rerun: Rerun, key: JobKey, *, confirmed: bool) -> None:
        """Watch the new job in the old one's thread, as the presser's own."""
        async with self._context.change() as change:
            if not (old := await change.db.watches.get(rerun.watch_id)):
                return
            asker = Asker(rerun.user, old.channel, old.thread or old.card_ts)
            command = WatchJobs((Candidates((key,), named=True),), old.label)
            origin = RerunOf(rerun.job, rerun.new_seed, confirmed)
            watch = replace(watching.new_watch(change, asker, command), rerun_of=origin)
            if await _move(change, rerun, state=RerunState.STARTED, new_watch_id=watch.id):
                await watching.start(change, watch, command.jobs)

    async def failed(self, rerun: Rerun, state: RerunState, reason: str) -> None:
        """End a rerun that has no job to follow, and tell the presser why in the thread."""
        async with self._context.change() as change:
            if ended := await _move(change, rerun, state=state):
                watch = await change.watch(rerun.watch_id)
                notice = watch_rules.reply(watch, "", RerunFailed(ended, reason), Urgency.ENDING)
                notice = replace(notice, key=_notice_key(watch, rerun.number))
                await change.db.messages.want(notice, change.now)


async def _move(change: Change, rerun: Rerun, **changes: Any) -> Rerun | None:
    """Store the changes, unless the stored rerun has moved on. So every step may be repeated."""
    if await change.db.reruns.get(rerun.key) != rerun:
        return None
    await change.db.reruns.save(moved := replace(rerun, **changes))
    return moved


def _notice_key(watch: Watch, number: int) -> str:
    return f"{watch.id}:rerun:{number}"
