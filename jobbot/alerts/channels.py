"""A channel's subscriptions, mute, daily digest and `stats`."""

import math
from dataclasses import replace

from jobbot.alerts import recoveries, storms
from jobbot.core.alert import JOBS_PER_PAGE, Cause, HeldBack, Muted, Summary
from jobbot.core.clock import MINUTE
from jobbot.core.commands import Event, Filter
from jobbot.core.errors import Mistake
from jobbot.core.message import Urgency, WantedMessage
from jobbot.core.snapshot import JobKey
from jobbot.core.subscription import Channel, DailyTime, Subscription
from jobbot.store import Tables
from jobbot.store.change import Change, Context

MOST_SUBSCRIPTIONS = 150  # in one channel, counting each event
MOST_HELD_CAUSES = 10


class Channels:
    """The commands that set what a channel hears."""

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

    async def mute_and_tell(self, channel: str, user: str, seconds: float) -> float:
        """Mute the channel and post who did, unless it is already muted for about as long."""
        async with self._context.change() as change:
            state = await change.db.subscriptions.channel(channel)
            until = change.now + seconds
            if state.muted_until and state.muted_until > until - MINUTE:
                return state.muted_until
            await change.db.subscriptions.save_channel(replace(state, muted_until=until))
            notice = WantedMessage(
                storms.new_key("muted"), channel, Muted(user, until), urgency=Urgency.MANY_JOBS
            )
            await change.db.messages.want(notice, change.now)
            return until

    async def still_failed(self, channel: str, alert: str) -> list[JobKey]:
        """The alert's jobs that failed and have not been retried. Raises Mistake if none."""
        if keys := await self._context.store.read.alerts.still_failed(channel, alert):
            return keys
        raise Mistake("This alert has no failed job left to retry.")

    async def has_seen(self, to: Filter) -> bool:
        return await self._context.store.read.outcomes.has_public_job(to.backend, to.endpoint)

    async def unmute(self, channel: str) -> None:
        async with self._context.change() as change:
            state = await change.db.subscriptions.channel(channel)
            if not state.muted_until:
                raise Mistake("This channel is not muted.")
            await _end_mute(change, state)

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
        db = self._context.store.read
        return await db.statistics.summary(channel, only, end - seconds, end, zone)

    async def run_due(self, due: Channel) -> None:
        """Do the first that is due: tell of recoveries, end the mute, or post the digest."""
        now = self._context.clock()
        if due.recovery_at and due.recovery_at <= now:
            async with self._context.change() as change:
                await recoveries.announce_due(change, due.id)
            return
        mute_is_over = due.muted_until and due.muted_until <= now
        # Summing up may be slow, so it is done before the transaction.
        db = self._context.store.read
        digest = None if mute_is_over else await _due_digest(db, due, now)
        async with self._context.change() as change:
            if await change.db.subscriptions.channel(due.id) != due:
                return  # someone changed it meanwhile
            if mute_is_over:
                await _end_mute(change, due)
                return
            if digest:
                await change.db.messages.want(digest, change.now)
            # Saved even with no digest, or a channel that was rebuilt would stay due for ever.
            next_at = due.digest.after(now) if due.digest else None
            await change.db.subscriptions.save_channel(replace(due, next_digest_at=next_at))


async def _end_mute(change: Change, channel: Channel) -> None:
    """Unmute the channel, and sum up by cause the alerts that were held back."""
    causes = await change.db.alerts.held_causes(channel.id)
    if causes or channel.held_outages or channel.held_recoveries:
        key, count = channel.summary or storms.new_key("held"), sum(c.count for _, c in causes)
        shown = [await _as_alerted(change, channel, *each) for each in causes[:MOST_HELD_CAUSES]]
        held = HeldBack(
            tuple(shown),
            count,
            channel.held_outages,
            channel.held_recoveries,
            channel.held_mentions,
        )
        await change.db.alerts.release_held(channel.id, key)
        summary = WantedMessage(key, channel.id, held, urgency=Urgency.MANY_JOBS)
        await change.db.messages.want(summary, change.now)
        for page in range(math.ceil(count / JOBS_PER_PAGE)):
            await storms.want_job_list(change, channel.id, key, page, change.now)
    await change.db.subscriptions.save_channel(channel.unmuted())


async def _as_alerted(change: Change, channel: Channel, name: str, cause: Cause) -> Cause:
    """Add the endpoints and the recovery from the alert that the mute held back."""
    key = await change.db.alerts.storm(channel.id, cause.backend, name)
    alert = await storms.stored(change, key) if key else None
    if not (alert and channel.summary and alert.summary == channel.summary):
        return cause
    return replace(cause, endpoints=alert.endpoints, recovered_at=alert.recovered_at)


async def _due_digest(db: Tables, channel: Channel, now: float) -> WantedMessage | None:
    """The channel's digest, if its time has come. One digest covers every day that was missed."""
    daily, due_at = channel.digest, channel.next_digest_at
    if not (daily and due_at and due_at <= now):
        return None
    start, end = daily.by(due_at - 1), daily.by(now)
    digest = await db.statistics.summary(channel.id, Filter(), start, end, daily.zone)
    return WantedMessage(f"digest:{channel.id}:{end:.0f}", channel.id, digest)
