"""Background loops for the work that becomes due as time passes."""

import asyncio
import math
from dataclasses import replace

from jobbot.alerts import recoveries
from jobbot.alerts.channels import Channels
from jobbot.alerts.rules import RECOVERY_WAIT
from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.runtime.tasks import forever
from jobbot.store import Topic
from jobbot.store.change import Context
from jobbot.store.purging import Purging
from jobbot.tracker import reconcile

CLOCK_CHECK = 5.0


class Timers:
    """Reconciles watches, tells of recoveries, ends mutes and posts digests, each when due."""

    def __init__(self, context: Context, channels: Channels) -> None:
        self._context, self._channels, self._db = context, channels, context.store.read
        self._reconcile_wakeup = context.store.listen(Topic.RECONCILE)
        self._channel_wakeup = context.store.listen(Topic.CHANNEL)

    async def run(self) -> None:
        await asyncio.gather(forever(self._reconcile_next), forever(self._run_next_channel))

    async def _reconcile_next(self) -> None:
        due_at, now = await self._db.watches.next_reconcile(), self._context.clock()
        if due_at is None or due_at > now:
            await self._reconcile_wakeup.wait(due_at and due_at - now)
            return
        async with self._context.change() as change:
            if watch := await change.db.watches.take_due_to_reconcile(change.now):
                await reconcile.reconcile_or_put_off(change, watch)

    async def _run_next_channel(self) -> None:
        due, now = await self._db.subscriptions.channel_due_next(), self._context.clock()
        if due is None or due[1] > now:
            await self._channel_wakeup.wait(due[1] - now if due else None)
            return
        channel, name = due[0], f"channel {due[0]}"
        with self._context.failures.contained(name):
            await self._channels.run_due(await self._db.subscriptions.channel(channel))
        if gap := self._context.failures.gap(name):
            async with self._context.change() as change:
                await change.db.subscriptions.put_off_channel(channel, now + gap)


class Housekeeping:
    """Deletes old records, and brings stored times forward when the clock jumps back."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._last_time = math.inf  # the clock may have been set back while we were stopped
        self._purged_at = -math.inf

    async def run(self) -> None:
        await asyncio.gather(forever(self._check_clock), forever(self._purge_hourly))

    async def _check_clock(self) -> None:
        now = self._context.clock()
        if now < self._last_time:
            async with self._context.change() as change:
                await change.db.messages.pull_back(now + MINUTE)
                await change.db.outputs.pull_back(now + MINUTE)
                await change.db.watches.pull_back(now + MINUTE)
                for channel in await change.db.subscriptions.channels_with_timers():
                    # A digest is never more than a day away, give or take daylight saving.
                    if channel.digest and (channel.next_digest_at or 0) > now + DAY + 2 * HOUR:
                        async with change.part(f"the digest of channel {channel.id}"):
                            channel = replace(channel, next_digest_at=channel.digest.after(now))
                            await change.db.subscriptions.save_channel(channel)
                    if (channel.recovery_at or 0) > now + RECOVERY_WAIT:
                        async with change.part(f"the recoveries of channel {channel.id}"):
                            await recoveries.announce_due(change, channel.id)
        self._last_time = now + CLOCK_CHECK / 2
        await asyncio.sleep(CLOCK_CHECK)

    async def _purge_hourly(self) -> None:
        await asyncio.sleep(MINUTE)
        now = self._context.clock()
        if abs(now - self._purged_at) >= HOUR:
            await self._purge(now - self._context.policy.keep_days * DAY)
            self._purged_at = now

    async def _purge(self, before: float) -> None:
        store = self._context.store
        for delete in Purging.old_watches, Purging.old_messages:
            more = True
            while more:
                async with store.transaction() as db:
                    more = await delete(db.purging, before)
        after = ""
        while keys := await store.read.purging.unneeded_jobs(after):
            async with store.transaction() as db:
                await db.purging.delete_jobs(keys)
            after = keys[-1]
        await store.reclaim()
