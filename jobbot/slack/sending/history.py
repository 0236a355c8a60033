"""Finding our own posts in Slack, when we cannot tell whether one arrived."""

from collections.abc import AsyncIterator

from jobbot.background import Bucket
from jobbot.core.message import Message
from jobbot.slack.api import Json, Refused, SlackApi

PAGE_SIZE = 200
MOST_PAGES = 10


class History:
    def __init__(self, api: SlackApi, bot: str) -> None:
        self._api, self._bot = api, bot
        self._rates = {  # Slack allows 50 a minute of each
            method: Bucket(per_second=0.8, burst=10)
            for method in ("conversations.history", "conversations.replies")
        }

    async def copies_of(self, message: Message) -> list[str]:
        """The ts of each post that bears the message's key, oldest first."""
        posts = await self._thread_of(message) if message.thread_ts else []
        # A reply to a deleted message may land in the channel itself.
        if not posts or posts[0].get("subtype") == "tombstone":
            posts += await self._since("conversations.history", message)
        return sorted({post["ts"] for post in posts if self._bears(post, message.key)})

    async def _thread_of(self, message: Message) -> list[Json]:
        try:
            return await self._since("conversations.replies", message, ts=message.thread_ts)
        except Refused as refusal:
            if refusal.code != "thread_not_found":
                raise
            return []

    async def _since(self, method: str, message: Message, **where: str) -> list[Json]:
        posts = self._read(method, channel=message.channel, oldest=message.sending_after, **where)
        return [post async for post in posts]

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
        return post.get("bot_id") == self._bot and key in (in_metadata, in_block)
