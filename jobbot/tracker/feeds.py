"""Start, stop and pause a channel's feeds."""

import secrets
from dataclasses import replace

from jobbot.core.errors import Mistake
from jobbot.core.feed import Feed, Source
from jobbot.core.watch import Asker
from jobbot.store.change import Context

MOST_FEEDS = 20  # in one channel


class Feeds:
    """Answers the `feed` commands."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def start(self, asker: Asker, source: Source) -> Feed:
        async with self._context.change() as change:
            existing = await change.db.feeds.of_channel(asker.channel)
            if any(feed.source == source for feed in existing):
                raise Mistake("This channel already has that feed.", example="feed")
            if len(existing) >= MOST_FEEDS:
                cause = f"A channel may have at most {MOST_FEEDS} feeds. Stop one."
                raise Mistake(cause, example="feed")
            feed = Feed(f"f{secrets.token_hex(8)}", asker.channel, source, asker.user, change.now)
            await change.db.feeds.save(feed, refresh=True)
            return feed

    async def stop(self, channel: str, named: Source) -> list[Feed]:
        """Stop the channel's feeds that match. An empty backend or scope matches any."""
        async with self._context.change() as change:
            existing = await change.db.feeds.of_channel(channel)
            stopped = [
                feed
                for feed in existing
                if named.backend in ("", feed.source.backend)
                and named.scope in ("", feed.source.scope)
            ]
            if not stopped:
                which = "no such feed" if existing else "no feeds"
                raise Mistake(f"This channel has {which}.", example="feed")
            for feed in stopped:
                await change.db.feeds.remove(feed.id)
            return stopped

    async def of_channel(self, channel: str) -> list[Feed]:
        return await self._context.store.read.feeds.of_channel(channel)

    async def channels(self) -> set[str]:
        return {feed.channel for feed in await self._context.store.read.feeds.all()}

    async def set_paused(self, channel: str, *, paused: bool) -> None:
        if any(feed.paused != paused for feed in await self.of_channel(channel)):
            async with self._context.change() as change:
                for feed in await change.db.feeds.of_channel(channel):
                    await change.db.feeds.save(replace(feed, paused=paused), refresh=True)
