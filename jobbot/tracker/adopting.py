"""Adopt a webhook's job even if the channel or the person in its URL cannot be looked up.

A channel that we cannot find may be a private one. So its job never gets the ordinary watch with
no channel, which is public. It goes to its owner's direct messages, or else is *unrouted*: polled
by a private watch that posts nothing, until the names are found.
"""

import asyncio
import contextlib
import logging
import secrets
from dataclasses import replace

from jobbot.core.addresses import Directory, ids_in
from jobbot.core.clock import HOUR
from jobbot.core.commands import Candidates
from jobbot.core.errors import Mistake, TryLater
from jobbot.core.watch import Asker, Watch
from jobbot.runtime.tasks import forever
from jobbot.store.change import Context, Failures
from jobbot.tracker import reconcile, watching
from jobbot.tracker.api_watches import ApiWatches
from jobbot.tracker.unwatching import Unwatching

log = logging.getLogger(__name__)

RETRY_GAP = 30
UNKNOWN_CHANNEL_FOR = HOUR  # time enough to invite the bot; an outage is waited out in full

# Where a job can go now, if anywhere, and what was wrong with a name.
_LookedUp = tuple[Asker | None, Mistake | TryLater | None]


class Adopting:
    """Adopts jobs, and gives the unrouted ones their threads."""

    def __init__(self, context: Context, directory: Directory) -> None:
        self._context, self._directory = context, directory
        self._api_watches, self._unwatching = ApiWatches(context), Unwatching(context)
        self._failures = Failures()

    async def adopt(self, to: Asker, job: Candidates, label: str) -> Mistake | TryLater | None:
        """Watch the job, and return what was wrong with a name. Raises Mistake if not allowed."""
        self._context.policy.admit(ids_in(to))
        asker, problem = await self._look_up(to)
        if asker:
            await self._api_watches.adopt(asker, job, label)
        else:
            await self._watch_unrouted(to, job, label)
        return problem

    async def run(self) -> None:
        await forever(self._retry_unrouted)

    async def _look_up(self, to: Asker) -> _LookedUp:
        user, problem = "", None
        try:
            try:
                user = await self._directory.user(to.user)
            except Mistake as unknown:
                problem = unknown
            try:
                return Asker(user, await self._directory.channel(to.channel)), problem
            except Mistake as unknown:
                return await self._in_private(user), unknown
        except TryLater as fault:
            return None, fault

    async def _in_private(self, user: str) -> Asker | None:
        """The person's direct messages, if a watch may be there."""
        with contextlib.suppress(Mistake):
            if user:
                asker = Asker(user, await self._directory.direct_channel(user))
                self._context.policy.admit(asker)
                return asker
        return None

    async def _watch_unrouted(self, to: Asker, job: Candidates, label: str) -> None:
        async with self._context.change() as change:
            watch_id = f"w{secrets.token_hex(8)}"
            watch = Watch(watch_id, change.now, job.keys[0], label=label, addressed_to=to)
            await change.db.watches.save(watch)
            await reconcile.reconcile(change, await watching.add_jobs(change, watch, [job], 1))

    async def _retry_unrouted(self) -> None:
        await asyncio.sleep(RETRY_GAP)
        looked_up: dict[Asker, _LookedUp] = {}
        for watch in await self._context.store.read.watches.unrouted():
            with self._failures.contained(f"unrouted watch {watch.id}"):
                await self._retry(watch, looked_up)

    async def _retry(self, unrouted: Watch, looked_up: dict[Asker, _LookedUp]) -> None:
        if not (to := unrouted.addressed_to):  # its record was unreadable, and has been rebuilt
            await self._release(unrouted)
            return
        asker, problem = looked_up[to] = looked_up.get(to) or await self._look_up(to)
        is_old = self._context.clock() - unrouted.created_at > UNKNOWN_CHANNEL_FOR
        if asker:
            await self._hand_over(unrouted, asker)
        elif is_old and isinstance(problem, Mistake):
            log.warning("A webhook's job was not posted: %s", problem)
            await self._release(unrouted)

    async def _hand_over(self, unrouted: Watch, asker: Asker) -> None:
        """Begin the real watch, then end the unrouted one. A crash in between repeats neither."""
        for jobs in (await self._context.store.read.watches.candidates(unrouted.id)).values():
            job = Candidates(tuple(each.key for each in jobs), named=len(jobs) == 1)
            try:
                await self._api_watches.adopt(asker, job, unrouted.label)
            except Mistake as refusal:
                log.warning("A webhook's job was not posted: %s", refusal)
        await self._release(unrouted)

    async def _release(self, unrouted: Watch) -> None:
        await self._unwatching.delete(unrouted.id)
        async with self._context.change() as change:
            await change.db.watches.save(replace(await change.watch(unrouted.id), public=False))
