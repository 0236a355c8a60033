"""Work that the passing of time makes due."""

import asyncio

from jobbot.alerts.channels import Channels
from jobbot.runtime.tasks import forever
from jobbot.store import Topic
from jobbot.store.change import Context
from jobbot.tracker import reconcile


class Timers:
    def __init__(self, context: Context, channels: Channels) -> None:
        self._context, self._channels, self._db = context, channels, context.store.read
        self._reconcile_wakeup = context.store.listen(Topic.RECONCILE)
        self._channel_wakeup = context.store.listen(Topic.CHANNEL)

    async def run(self) -> None:
        await asyncio.gather(forever(self._review), forever(self._attend_channel))

    async def _review(self) -> None:
        due_at, now = await self._db.watches.next_reconcile(), self._context.clock()
        if due_at is None or due_at > now:
            await self._reconcile_wakeup.wait(due_at and due_at - now)
            return
        async with self._context.change() as change:
            if watch := await change.db.watches.take_due_to_reconcile(change.now):
                await reconcile.review_or_put_off(change, watch)

    async def _attend_channel(self) -> None:
        due, now = await self._db.subscriptions.channel_due_next(), self._context.clock()
        if due is None or due[1] > now:
            await self._channel_wakeup.wait(due[1] - now if due else None)
            return
        channel, name = due[0], f"channel {due[0]}"
        with self._context.failures.contained(name):
            await self._channels.attend(await self._db.subscriptions.channel(channel))
        if gap := self._context.failures.gap(name):
            async with self._context.change() as change:
                await change.db.subscriptions.put_off_channel(channel, now + gap)
