"""Deleting the copies of a message that may have been posted twice."""

import asyncio
import logging

from jobbot.core.clock import Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.message import Message
from jobbot.core.message_states import POSTED
from jobbot.runtime.tasks import forever, steady_time
from jobbot.slack.api import Refused, SlackApi
from jobbot.slack.outbox.post_lookup import PostLookup
from jobbot.store import Store

log = logging.getLogger(__name__)

# How long a post may take to show in history. We search only once, so a jump of the clock must not
# shorten this wait.
TIME_TO_SHOW = 30.0
PAUSE = 10.0
AT_ONCE = 100


class DuplicateCleanup:
    """Searches once for the duplicates of each message that may have some, and deletes them."""

    def __init__(self, store: Store, api: SlackApi, post_lookup: PostLookup, clock: Clock) -> None:
        self._store, self._api, self._post_lookup, self._clock = store, api, post_lookup, clock
        self._due_at: dict[tuple[str, float], float] = {}

    async def run(self) -> None:
        await forever(self._step)

    async def _step(self) -> None:
        requests = await self._store.read.messages.to_clean_up(AT_ONCE)
        now = steady_time()
        self._due_at = {each: self._due_at.get(each, now + TIME_TO_SHOW) for each in requests}
        for (key, since), due_at in self._due_at.items():
            if due_at <= now:
                await self._clean_up(key, since)
        await asyncio.sleep(PAUSE)

    async def _clean_up(self, key: str, since: float) -> None:
        message = await self._store.read.messages.get(key)
        if not (message and message.state is POSTED):
            return
        try:
            await self._delete_copies(message)
        except Refused as refusal:
            log.warning("Message %s may have a duplicate: %s", key, refusal)
        except Exception as fault:
            if not isinstance(fault, TryLater | NeedsAdmin):
                log.exception("The search for copies of message %s failed, and is put off", key)
            async with self._store.transaction() as db:
                await db.messages.request_cleanup(key, self._clock())  # to the back of the queue
            return
        async with self._store.transaction() as db:
            await db.messages.mark_cleaned_up(key, since)

    async def _delete_copies(self, message: Message) -> None:
        for ts in await self._post_lookup.copies_of(message):
            if ts != message.ts:
                await self._api.call("chat.delete", channel=message.channel, ts=ts)
