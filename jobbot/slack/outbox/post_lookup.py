"""Searches Slack's history for our own posts: to learn if one arrived, and to delete duplicates."""

import asyncio
import logging
from typing import NamedTuple

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.message import Message
from jobbot.core.message_states import POSTED
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import steady_time
from jobbot.slack.api import Json, Refused, SlackApi
from jobbot.slack.workspace import Identity
from jobbot.store import Store

log = logging.getLogger(__name__)

# How long a post may take to show in history. We search only once, so a jump of the clock must not
# shorten this wait.
TIME_TO_SHOW = 30.0
CLEANUP_PAUSE = 10.0
CLEANUPS_AT_ONCE = 100

PAGE_SIZE = 200
MOST_PAGES = 10
USUALLY_POSTED_WITHIN = 5 * MINUTE
HISTORY, REPLIES = "conversations.history", "conversations.replies"


class Search(NamedTuple):
    """The key to search for, and where a post with that key may be."""

    key: str
    channel: str
    thread_ts: str
    after_ts: str
    created_at: float


class PostLookup:
    """Finds the bot's posts by their message's key."""

    def __init__(self, api: SlackApi, identity: Identity, clock: Clock) -> None:
        self._api, self._identity, self._clock = api, identity, clock
        # Slack allows 50 calls a minute to each.
        self._rates = {method: Bucket(per_second=0.8, burst=10) for method in (HISTORY, REPLIES)}

    async def copies_of(self, message: Message) -> list[str]:
        where = message.channel, message.thread_ts, message.lookup_after
        return await self.find(Search(message.key, *where, message.created_at))

    async def find(self, search: Search) -> list[str]:
        """The ts of each of our posts that has the key, oldest first."""
        posts = await self._read_thread(search) if search.thread_ts else []
        # A reply to a deleted message may land in the channel itself.
        if not posts or posts[0].get("subtype") == "tombstone":
            posts += await self._read_channel(search)
        return sorted({post["ts"] for post in posts if self._matches(post, search.key)})

    async def _read_channel(self, search: Search) -> list[Json]:
        """Read up to the time by which the post was probably made, and then the rest.

        History comes newest first, so after a long stop one read could run out of pages too soon.
        """
        likely_by = max(search.created_at, float(search.after_ts)) + USUALLY_POSTED_WITHIN
        if self._clock() < likely_by:
            return await self._read(HISTORY, search)
        early = await self._read(HISTORY, search, latest=f"{likely_by + 1:.6f}")
        return early + await self._read(HISTORY, search, oldest=f"{likely_by:.6f}")

    async def _read_thread(self, search: Search) -> list[Json]:
        try:
            return await self._read(REPLIES, search, ts=search.thread_ts)
        except Refused as refusal:
            if refusal.code != "thread_not_found":
                raise
            return []

    async def _read(self, method: str, search: Search, **where: str) -> list[Json]:
        args = {"channel": search.channel, "oldest": search.after_ts, **where}
        posts = []
        for _ in range(MOST_PAGES):
            await self._rates[method].take()
            page = await self._api.call(
                method, limit=PAGE_SIZE, include_all_metadata="true", **args
            )
            posts += page.get("messages", [])
            args["cursor"] = page.get("response_metadata", {}).get("next_cursor", "")
            if not args["cursor"]:
                break
        return posts

    def _matches(self, post: Json, key: str) -> bool:
        in_metadata = post.get("metadata", {}).get("event_payload", {}).get("key")
        in_block = (post.get("blocks") or [{}])[0].get("block_id")
        us = self._identity
        is_ours = post.get("bot_id") == us.bot or post.get("user") == us.bot_user
        return is_ours and key in (in_metadata, in_block)


class DuplicateCleanup:
    """Searches once for the duplicates of each message that may have some, and deletes them."""

    def __init__(self, store: Store, api: SlackApi, post_lookup: PostLookup, clock: Clock) -> None:
        self._store, self._api, self._post_lookup, self._clock = store, api, post_lookup, clock
        self._due_at: dict[tuple[str, float], float] = {}

    async def step(self) -> None:
        requests = await self._store.read.message_queues.to_clean_up(CLEANUPS_AT_ONCE)
        now = steady_time()
        self._due_at = {each: self._due_at.get(each, now + TIME_TO_SHOW) for each in requests}
        for (key, since), due_at in self._due_at.items():
            if due_at <= now:
                await self._clean_up(key, since)
        await asyncio.sleep(CLEANUP_PAUSE)

    async def _clean_up(self, key: str, since: float) -> None:
        message = await self._store.read.messages.get(key)
        if not (message and message.state is POSTED):
            return
        try:
            for ts in await self._post_lookup.copies_of(message):
                if ts != message.ts:
                    await self._api.call("chat.delete", channel=message.channel, ts=ts)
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
