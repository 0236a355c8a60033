"""What the sender learns about where a watch's thread is."""

import itertools
from dataclasses import replace

from jobbot.core.message import Card, Message, Results
from jobbot.core.watch import Watch
from jobbot.tracker import alerts
from jobbot.tracker.context import Change, Context


class Threads:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def posted(self, message: Message, ts: str) -> Watch | None:
        """For a card, returns its watch as it was before."""
        async with self._context.change() as change:
            await change.db.messages.mark_posted(message.key, ts, change.now)
            if not isinstance(message.content, Card):
                return None
            watch = await change.watch(message.watch_id)
            await change.db.watches.save(replace(watch, card_ts=ts, response_url=""))
            return watch

    async def move(self, watch_id: str, channel: str) -> None:
        """Begin the thread again in a conversation where the bot can post."""
        async with self._context.change() as change:
            watch = await change.watch(watch_id)
            watch = replace(watch, channel=channel, thread="", card_ts="", public=False)
            await change.db.watches.save(watch)
            await change.db.messages.move(watch.id, watch.card_key, channel)

    async def surveyed(self, channel: str, *, public: bool) -> None:
        async with self._context.change() as change:
            for watch in await change.db.watches.unsurveyed(channel):
                await change.db.watches.save(replace(watch, public=public))
                candidates = await change.db.watches.candidates(watch.id) if public else {}
                if public:
                    await _announce_past_rounds(change, watch)
                for job in itertools.chain(*candidates.values()):
                    await alerts.publish(change, job)


async def _announce_past_rounds(change: Change, watch: Watch) -> None:
    """A retry may come before Slack's answer, and then only an ending remembers the failure."""
    for past in range(1, watch.round):
        ending = await change.db.messages.get(replace(watch, round=past).ending_key)
        if ending and isinstance(ending.content, Results):
            for job in ending.content.jobs.values():
                await alerts.announce(change, replace(job, public=True))
