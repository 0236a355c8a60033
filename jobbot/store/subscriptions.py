from jobbot.core.commands import Event
from jobbot.core.subscription import Channel, Subscription
from jobbot.store.driver import Row, Table, Topic
from jobbot.store.records import CHANNEL


class Subscriptions(Table):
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
        return [_subscription(row) for row in await self._run(sql, channel)]

    async def to_backend(self, backend: str) -> list[Subscription]:
        sql = "SELECT * FROM subscriptions WHERE backend IN ('', ?1)"
        return [_subscription(row) for row in await self._run(sql, backend)]

    # A channel's mute and digest

    async def channel(self, channel: str) -> Channel:
        body = await self._value("SELECT body FROM channels WHERE id = ?1", channel)
        return CHANNEL.load(body) if body else Channel(channel)

    async def save_channel(self, channel: Channel) -> None:
        await self._run(
            """INSERT INTO channels VALUES (?1, ?2, ?3)
               ON CONFLICT (id) DO UPDATE SET due_at = ?2, body = ?3""",
            channel.id,
            channel.due_at,
            CHANNEL.dump(channel),
        )
        self._ring(Topic.CHANNEL)

    async def channels_with_digests(self) -> list[Channel]:
        rows = await self._run("SELECT body FROM channels WHERE due_at IS NOT NULL")
        return [channel for (body,) in rows if (channel := CHANNEL.load(body)).digest]

    async def channel_due_next(self) -> Channel | None:
        sql = "SELECT body FROM channels WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1"
        body = await self._value(sql)
        return CHANNEL.load(body) if body else None


def _identity(each: Subscription) -> tuple[str, ...]:
    return each.channel, each.backend, each.endpoint, each.label, each.event.value


def _subscription(row: Row) -> Subscription:
    channel, backend, endpoint, label, event, mention = row
    return Subscription(channel, backend, endpoint, label, Event(event), mention)
