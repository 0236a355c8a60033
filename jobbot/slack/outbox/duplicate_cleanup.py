"""Deleting the copies of a message that may have been posted twice."""

import asyncio
import logging

from jobbot.core.clock import Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.message import Message
from jobbot.runtime.tasks import forever, steady_time
from jobbot.slack.api import Refused, SlackApi
from jobbot.slack.outbox.post_lookup import PostLookup
from jobbot.store import Store

log = logging.getLogger(__name__)

TIME_TO_SHOW = 30.0  # in history; waited out in steady time, since we search only once
ROUND_GAP = 10.0
SUSPECTS_AT_ONCE = 100


class DuplicateCleanup:
    def __init__(self, store: Store, api: SlackApi, post_lookup: PostLookup, clock: Clock) -> None:
        self._store, self._api, self._post_lookup, self._clock = store, api, post_lookup, clock
        self._ripe_at: dict[tuple[str, float], float] = {}

    async def run(self) -> None:
        await forever(self._round)

    async def _round(self) -> None:
        suspects = await self._store.read.messages.suspects(SUSPECTS_AT_ONCE)
        now = steady_time()
        self._ripe_at = {each: self._ripe_at.get(each, now + TIME_TO_SHOW) for each in suspects}
        for (key, since), ripe_at in self._ripe_at.items():
            if ripe_at <= now:
                await self._tidy(key, since)
        await asyncio.sleep(ROUND_GAP)

    async def _tidy(self, key: str, since: float) -> None:
        message = await self._store.read.messages.get(key)
        if not (message and message.ts):
            return
        try:
            await self._delete_copies(message)
        except Refused as refusal:
            log.warning("Message %s may stand twice: %s", key, refusal)
        except Exception as fault:
            if not isinstance(fault, TryLater | NeedsAdmin):
                log.exception("The search for copies of message %s failed, and is put off", key)
            async with self._store.transaction() as db:
                await db.messages.suspect(key, self._clock())  # to the back of the queue
            return
        async with self._store.transaction() as db:
            await db.messages.mark_tidied(key, since)

    async def _delete_copies(self, message: Message) -> None:
        for ts in await self._post_lookup.copies_of(message):
            if ts != message.ts:
                await self._api.call("chat.delete", channel=message.channel, ts=ts)
