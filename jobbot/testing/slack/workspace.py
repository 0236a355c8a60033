"""The state of one Slack workspace, and the ways in which it changes."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from typing import Any

from jobbot.core.clock import Clock
from jobbot.testing.slack import reading
from jobbot.testing.slack.model import (
    BOT_NAME,
    BOT_USER,
    TEAM,
    Channel,
    File,
    Grid,
    Kind,
    Message,
    User,
)
from jobbot.testing.slack.wire import Json, Refusal


class Workspace:
    """Holds the people, channels, messages and files. It has no network code."""

    def __init__(self, clock: Clock, scopes: Iterable[str]) -> None:
        self.clock = clock
        self.scopes = list(scopes)
        self.url = ""  # where the stand-in listens
        self.grid = Grid()
        self.users = {BOT_USER: User(BOT_USER, BOT_NAME)}
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, File] = {}
        self.names = {BOT_USER: BOT_NAME}
        self.observers: list[Callable[[Message], None]] = []  # told of each post, edit and delete

        self.history_delay = 0.0  # seconds before a post can be read back
        self.processing_delay = 0.5  # seconds before an uploaded file can be used
        self.largest_kept = 64 * 2**20  # bytes; of a larger file, only the start and a digest
        self.refuses_image: Callable[[str], bool] = lambda url: False

        self._ephemerals: defaultdict[str, list[Message]] = defaultdict(list)
        self._homes: dict[str, Message] = {}
        self._bot_dms: dict[str, str] = {}
        self._serials = itertools.count(1)
        self._last_microsecond = 0
        self._tasks: set[asyncio.Task[None]] = set()

    # People and channels

    def add_user(
        self,
        name: str,
        tz: str = "UTC",
        team: str | None = None,
        *,
        admin: bool = False,
        owner: bool = False,
    ) -> str:
        email = f"{name.lower()}@example.com"
        user = User(self.new_id("U"), name, tz, team or TEAM, email, admin, owner)
        self.users[user.id], self.names[user.id] = user, name
        return user.id

    def make_admin(self, user: str) -> None:
        self.users[user] = replace(self.users[user], admin=True)

    def add_channel(self, name: str, private: bool = False, member: bool = True) -> str:
        kind = Kind.PRIVATE if private else Kind.PUBLIC
        return self._add(Channel(self.new_id("C"), name, kind, member))

    def add_dm(self, user: str, other: str) -> str:
        people = (user, other)
        has_bot = BOT_USER in people
        return self._add(Channel(self.new_id("D"), "directmessage", Kind.DIRECT, has_bot, people))

    def bot_dm(self, user: str) -> str:
        if user not in self._bot_dms:
            self._bot_dms[user] = self.add_dm(user, BOT_USER)
        return self._bot_dms[user]

    def archive(self, channel: str) -> None:
        self.channels[channel].archived = True

    def remove_bot(self, channel: str) -> None:
        self.channels[channel].has_bot = False

    def _add(self, channel: Channel) -> str:
        self.channels[channel.id], self.names[channel.id] = channel, channel.name
        return channel.id

    # What is on screen

    def messages(self, channel: str) -> list[Message]:
        return list(self.channels[channel].top_level)

    def replies(self, message: Message) -> list[Message]:
        return list(self.channels[message.channel].threads.get(message.ts, ()))

    def pictures(self, message: Message) -> list[File]:
        """The uploaded pictures that a message shows, in its blocks or as its files."""
        in_blocks = [self.files[image] for image in message.images if image in self.files]
        shared = [file for file in message.files if file not in in_blocks]
        return in_blocks + [file for file in shared if file.mimetype.startswith("image/")]

    def ephemerals(self, user: str) -> list[Message]:
        return list(self._ephemerals[user])

    def home(self, user: str) -> Message | None:
        return self._homes.get(user)

    # Posting, editing and deleting

    def say(self, user: str, channel: str, text: str, thread_ts: str | None = None) -> Message:
        return self.post(self.draft(channel, text, user=user, thread_ts=thread_ts))

    def draft(
        self,
        channel: str,
        text: str,
        blocks: Iterable[Json] = (),
        *,
        user: str = BOT_USER,
        thread_ts: str | None = None,
        link_names: bool = False,
    ) -> Message:
        message = Message(channel, self.new_ts(), user, text, list(blocks), names=self.names)
        message.thread_ts = thread_ts
        notifying = message.blocks + reading.as_blocks(text, verbatim=not link_names)
        message.pings = reading.pings(notifying, self.names)
        return message

    def post(self, message: Message) -> Message:
        channel = self.channels[message.channel]
        if message.thread_ts not in channel.by_ts:
            message.thread_ts = None  # a reply to a deleted root lands in the channel
        message.readable_at = self.clock() + self.history_delay
        channel.by_ts[message.ts] = message
        self._list_of(message).append(message)
        return self._notify_observers(message)

    def post_ephemeral(self, user: str, message: Message) -> Message:
        message.only_for, message.pings = user, set()
        self._list_of(message).append(message)
        return self._notify_observers(message)

    def publish_home(self, user: str, blocks: list[Json]) -> Message:
        home = Message("", self.new_ts(), BOT_USER, blocks=blocks, only_for=user, names=self.names)
        self._homes[user] = home
        return self._notify_observers(home)

    def edit(self, message: Message, text: str, blocks: list[Json]) -> None:
        message.text, message.blocks = text, blocks
        message.edits += 1
        self._notify_observers(message)

    def delete(self, message: Message) -> None:
        self.channels[message.channel].by_ts.pop(message.ts, None)
        self._list_of(message).remove(message)
        message.deleted = True
        self._notify_observers(message)

    def _list_of(self, message: Message) -> list[Message]:
        if message.only_for:
            return self._ephemerals[message.only_for]
        channel = self.channels[message.channel]
        if message.thread_ts:
            return channel.threads.setdefault(message.thread_ts, [])
        return channel.top_level

    def _notify_observers(self, message: Message) -> Message:
        for observe in list(self.observers):
            observe(message)
        return message

    # What the bot may do

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope, provided=",".join(self.scopes))

    def visible_channel(self, channel_id: object) -> Channel:
        channel = self.channels.get(str(channel_id))
        if channel is None or not (channel.has_bot or channel.kind is Kind.PUBLIC):
            raise Refusal("channel_not_found")
        return channel

    def joined_channel(self, channel_id: object) -> Channel:
        channel = self.visible_channel(channel_id)
        if not channel.has_bot:
            raise Refusal("not_in_channel")
        return channel

    # Ids and background tasks

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._serials):09d}"

    def new_ts(self) -> str:
        """Unique and rising, even if the clock stands still or goes back."""
        self._last_microsecond = max(self._last_microsecond + 1, int(self.clock() * 1_000_000))
        return "{}.{:06d}".format(*divmod(self._last_microsecond, 1_000_000))

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop_background(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
