"""The tables of what channels have asked to hear.

subscriptions: channel, backend, endpoint, label, event, mention, as in Subscription
channels: id, body (a Channel), due_at (when its mute, digest or a recovery is next due, if ever)
"""

import contextlib
from collections.abc import Iterable

from jobbot.core.commands import Event
from jobbot.core.subscription import Channel, Subscription
from jobbot.store.alerts import HELD
from jobbot.store.drivers import Row, Table, Topic
from jobbot.store.records import CHANNEL, readable, report_unreadable


class Subscriptions(Table):
    """Reads and writes those two tables."""

    async def add(self, each: Subscription) -> None:
        await self._run(
            """INSERT INTO subscriptions VALUES (?1, ?2, ?3, ?4, ?5, ?6)
               ON CONFLICT (channel, backend, endpoint, label, event)
               DO UPDATE SET mention = CASE WHEN ?6 = '' THEN subscriptions.mention ELSE ?6 END""",
            *_identity(each),
            each.mention,
        )

    async def remove(self, each: Subscription) -> None:
        await self._run(
            """DELETE FROM subscriptions WHERE channel = ?1 AND backend = ?2 AND endpoint = ?3
               AND label = ?4 AND event = ?5""",
            *_identity(each),
        )

    async def of_channel(self, channel: str) -> list[Subscription]:
        sql = "SELECT * FROM subscriptions WHERE channel = ?1 ORDER BY 2, 3, 4, 5"
        return _subscriptions(await self._run(sql, channel))

    async def to_backend(self, backend: str) -> list[Subscription]:
        sql = "SELECT * FROM subscriptions WHERE backend IN ('', ?1)"
        return _subscriptions(await self._run(sql, backend))

    # A channel's mute and digest

    async def channel(self, channel: str) -> Channel:
        rows = await self._run("SELECT * FROM channels WHERE id = ?1", channel)
        return await self._channel(*rows[0]) if rows else Channel(channel)

    async def save_channel(self, channel: Channel) -> None:
        await self._run(
            """INSERT INTO channels VALUES (?1, ?2, ?3)
               ON CONFLICT (id) DO UPDATE SET due_at = ?2, body = ?3""",
            channel.id,
            channel.due_at,
            CHANNEL.dump(channel),
        )
        self._notify(Topic.CHANNEL)

    async def channels_with_timers(self) -> list[Channel]:
        rows = await self._run("SELECT * FROM channels WHERE due_at IS NOT NULL")
        return [await self._channel(*row) for row in rows]

    async def channel_due_next(self) -> tuple[str, float] | None:
        sql = "SELECT id, due_at FROM channels WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1"
        return next(iter(await self._pairs(sql)), None)

    async def put_off_channel(self, channel: str, until: float) -> None:
        await self._run("UPDATE channels SET due_at = ?2 WHERE id = ?1", channel, until)

    async def _channel(self, channel: str, due_at: float | None, body: str) -> Channel:
        with contextlib.suppress(ValueError):
            if (stored := CHANNEL.load(body)).id == channel:
                return stored
        report_unreadable(f"channel {channel}", "left without its digest")
        # `due_at` may be a mute's end or a digest's time. Only held alerts prove a mute.
        is_muted = await self._run(f"SELECT 1 FROM alerts WHERE {HELD} LIMIT 1", channel)
        return Channel(channel, due_at if is_muted else None, original=str(body))


def _identity(each: Subscription) -> tuple[str, ...]:
    return each.channel, each.backend, each.endpoint, each.label, each.event.value


def _subscriptions(rows: Iterable[Row]) -> list[Subscription]:
    def read(
        channel: str, backend: str, endpoint: str, label: str, event: str, mention: str
    ) -> Subscription:
        return Subscription(channel, backend, endpoint, label, Event(event), mention)

    return readable(rows, read, lambda row: f"subscription of channel {row[0]}")
