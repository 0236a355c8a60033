"""Sum up the jobs that ended in a period, for the daily digest and for `stats`."""

from jobbot.core.alert import Summary
from jobbot.core.clock import DAY, HOUR
from jobbot.core.commands import Filter
from jobbot.core.message import WantedMessage
from jobbot.core.subscription import Channel
from jobbot.store import Tables

BAR_WIDTHS = (HOUR / 12, HOUR / 2, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 3 * DAY)
MOST_BARS = 10


async def due_digest(db: Tables, channel: Channel, now: float) -> WantedMessage | None:
    """The channel's digest, if its time has come. One digest covers every day that was missed."""
    daily, due_at = channel.digest, channel.next_digest_at
    if not (daily and due_at and due_at <= now):
        return None
    start, end = daily.by(due_at - 1), daily.by(now)
    digest = await summary(db, channel.id, Filter(), start, end, daily.zone)
    return WantedMessage(f"digest:{channel.id}:{end:.0f}", channel.id, digest)


async def summary(
    db: Tables, channel: str, only: Filter, start: float, end: float, zone: str
) -> Summary:
    narrowest = (end - start) / MOST_BARS
    width = next((width for width in BAR_WIDTHS if width >= narrowest), narrowest)
    return await db.statistics.summary(channel, only, start, end, int(width / 60), zone)
