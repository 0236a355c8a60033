"""A channel's subscriptions, mute, digest and statistics."""

from dataclasses import replace

from jobbot.alerts import announce as alerts
from jobbot.core.alert import Summary
from jobbot.core.clock import DAY, HOUR
from jobbot.core.commands import Event, Filter
from jobbot.core.errors import Mistake
from jobbot.core.message import WantedMessage
from jobbot.core.subscription import Channel, DailyTime, Subscription
from jobbot.store.change import Context

MOST_SUBSCRIPTIONS = 150  # in one channel, counting each event


class Channels:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def subscribe(self, channel: str, to: Filter, mention: str) -> list[Subscription]:
        added = [
            Subscription(channel, to.backend, to.endpoint, to.label, event, mention)
            for event in sorted(to.events or {Event.FAILED})
        ]
        async with self._context.change() as change:
            for subscription in added:
                await change.db.subscriptions.add(subscription)
            stored = await change.db.subscriptions.of_channel(channel)
            if len(stored) > MOST_SUBSCRIPTIONS:
                raise Mistake(
                    f"A channel may have at most {MOST_SUBSCRIPTIONS} subscriptions. Remove one.",
                    example="subscriptions",
                )
        # One that was there already keeps its mention, unless another is given.
        return [each for each in stored if replace(each, mention=mention) in added]

    async def unsubscribe(self, channel: str, words: Filter, mention: str) -> list[Subscription]:
        async with self._context.change() as change:
            existing = await change.db.subscriptions.of_channel(channel)
            removed = [each for each in existing if each.is_named_by(words, mention)]
            if not removed:
                which = "no such subscription" if existing else "no subscriptions"
                raise Mistake(f"This channel has {which}.", example="subscriptions")
            for subscription in removed:
                await change.db.subscriptions.remove(subscription)
        return removed

    async def describe(self, channel: str) -> tuple[list[Subscription], Channel]:
        subscriptions = self._context.store.read.subscriptions
        return await subscriptions.of_channel(channel), await subscriptions.channel(channel)

    async def mute(self, channel: str, seconds: float) -> float:
        async with self._context.change() as change:
            state = await change.db.subscriptions.channel(channel)
            until = change.now + seconds
            await change.db.subscriptions.save_channel(replace(state, muted_until=until))
            return until

    async def unmute(self, channel: str) -> None:
        async with self._context.change() as change:
            state = await change.db.subscriptions.channel(channel)
            if not state.muted_until:
                raise Mistake("This channel is not muted.")
            await alerts.end_mute(change, state)

    async def set_digest(self, channel: str, daily: DailyTime | None) -> Channel:
        async with self._context.change() as change:
            state = replace(
                await change.db.subscriptions.channel(channel),
                digest=daily,
                next_digest_at=daily.after(change.now) if daily else None,
            )
            await change.db.subscriptions.save_channel(state)
            return state

    async def stats(self, channel: str, only: Filter, seconds: float, zone: str) -> Summary:
        end = self._context.clock()
        return await self._summary(channel, only, end - seconds, end, zone)

    async def attend(self, due: Channel) -> None:
        """End the mute, or else post the digest, whose time has come."""
        now, digest = self._context.clock(), None
        mute_is_over = due.muted_until and due.muted_until <= now
        if not mute_is_over and due.digest and due.next_digest_at and due.next_digest_at <= now:
            # After a long stop there is one digest, which covers every day that was missed.
            start, end = due.digest.by(due.next_digest_at - 1), due.digest.by(now)
            digest = await self._summary(due.id, Filter(), start, end, due.digest.zone)
        async with self._context.change() as change:
            if await change.db.subscriptions.channel(due.id) != due:
                return
            if mute_is_over:
                await alerts.end_mute(change, due)
                return
            if digest:
                want = WantedMessage(f"digest:{due.id}:{digest.end:.0f}", due.id, digest)
                await change.db.messages.want(want, change.now)
            # Saved even with no digest, or a channel that was rebuilt would stay due for ever.
            next_at = due.digest.after(now) if due.digest else None
            await change.db.subscriptions.save_channel(replace(due, next_digest_at=next_at))

    async def _summary(
        self, channel: str, only: Filter, start: float, end: float, zone: str
    ) -> Summary:
        steps = (HOUR / 12, HOUR / 2, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 3 * DAY)
        step = next((step for step in steps if end - start <= 10 * step), (end - start) / 10)
        statistics = self._context.store.read.statistics
        return await statistics.summary(channel, only, start, end, int(step / 60), zone)
