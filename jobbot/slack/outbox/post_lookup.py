"""Finding our own posts in Slack, when we cannot tell whether one arrived."""

from collections.abc import AsyncIterator

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.message import Message
from jobbot.runtime.rate_limit import Bucket
from jobbot.slack.api import Json, Refused, SlackApi
from jobbot.slack.workspace import Identity

PAGE_SIZE = 200
MOST_PAGES = 10
USUALLY_POSTED_WITHIN = 5 * MINUTE


class PostLookup:
    def __init__(self, api: SlackApi, identity: Identity, clock: Clock) -> None:
        self._api, self._identity, self._clock = api, identity, clock
        self._rates = {  # Slack allows 50 a minute of each
            method: Bucket(per_second=0.8, burst=10)
            for method in ("conversations.history", "conversations.replies")
        }

    async def copies_of(self, message: Message) -> list[str]:
        """The ts of each post that bears the message's key, oldest first."""
        posts = await self._thread_of(message) if message.thread_ts else []
        # A reply to a deleted message may land in the channel itself.
        if not posts or posts[0].get("subtype") == "tombstone":
            posts += await self._channel_of(message)
        return sorted({post["ts"] for post in posts if self._bears(post, message.key)})

    async def _channel_of(self, message: Message) -> list[Json]:
        """History comes newest first, so after a long stop the post may lie beyond our last page.

        We therefore read up to the time by which it was probably posted, and then the rest.
        """
        method = "conversations.history"
        likely_by = max(message.created_at, float(message.sending_after)) + USUALLY_POSTED_WITHIN
        if self._clock() < likely_by:
            return await self._since(method, message)
        early = await self._since(method, message, latest=f"{likely_by + 1:.6f}")
        return early + await self._since(method, message, oldest=f"{likely_by:.6f}")

    async def _thread_of(self, message: Message) -> list[Json]:
        try:
            return await self._since("conversations.replies", message, ts=message.thread_ts)
        except Refused as refusal:
            if refusal.code != "thread_not_found":
                raise
            return []

    async def _since(self, method: str, message: Message, **where: str) -> list[Json]:
        args = {"channel": message.channel, "oldest": message.sending_after, **where}
        return [post async for post in self._read(method, **args)]

    async def _read(self, method: str, **args: str) -> AsyncIterator[Json]:
        for _ in range(MOST_PAGES):
            await self._rates[method].take()
            page = await self._api.call(
                method, limit=PAGE_SIZE, include_all_metadata="true", **args
            )
            for post in page.get("messages", []):
                yield post
            args["cursor"] = page.get("response_metadata", {}).get("next_cursor", "")
            if not args["cursor"]:
                return

    def _bears(self, post: Json, key: str) -> bool:
        in_metadata = post.get("metadata", {}).get("event_payload", {}).get("key")
        in_block = (post.get("blocks") or [{}])[0].get("block_id")
        us = self._identity
        is_ours = post.get("bot_id") == us.bot or post.get("user") == us.bot_user
        return is_ours and key in (in_metadata, in_block)
