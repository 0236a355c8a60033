"""Searching Slack's history for our own posts, when we cannot tell whether one arrived."""

from typing import NamedTuple

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.message import Message
from jobbot.runtime.rate_limit import Bucket
from jobbot.slack.api import Json, Refused, SlackApi
from jobbot.slack.workspace import Identity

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
