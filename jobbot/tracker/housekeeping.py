"""Keeping the store small, and its timers sane when the clock jumps back."""

import asyncio
import math
from dataclasses import replace

from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.runtime.tasks import forever
from jobbot.store.change import Context
from jobbot.store.purging import Purging

CLOCK_CHECK = 5.0


class Housekeeping:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._last_time = math.inf  # the clock may have been set back while we were stopped
        self._purged_at = -math.inf

    async def run(self) -> None:
        await asyncio.gather(forever(self._mind_the_clock), forever(self._purge_hourly))

    async def _mind_the_clock(self) -> None:
        now = self._context.clock()
        if now < self._last_time:
            async with self._context.change() as change:
                await change.db.messages.pull_back(now + MINUTE)
                await change.db.watches.pull_back(now + MINUTE)
                for channel in await change.db.subscriptions.channels_with_digests():
                    if channel.digest and (channel.next_digest_at or 0) > now + DAY + 2 * HOUR:
                        async with change.part(f"the digest of channel {channel.id}"):
                            channel = replace(channel, next_digest_at=channel.digest.after(now))
                            await change.db.subscriptions.save_channel(channel)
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
        for delete in Purging.old_watches, Purging.old_news:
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
