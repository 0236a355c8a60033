"""Tries each call that a watch makes to Slack, in one short thread: `jobbot doctor --post`."""

import asyncio
import io
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

from PIL import Image

from jobbot.core.clock import Clock
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.slack.api import Json, Refused, SlackApi
from jobbot.slack.manifest import GRANT_SCOPES
from jobbot.slack.outbox.composer import Post
from jobbot.slack.outbox.post_lookup import PostLookup, Search
from jobbot.slack.render.blocks import Block, Draft, file_image, section
from jobbot.slack.uploads import Uploads
from jobbot.slack.workspace import Identity

TRIES = 4
PAUSE = 2.0
LONGEST_PAUSE = 30.0

_CHANNEL_ID = re.compile(r"(?:^|[/=]|<#)([CGD][A-Z0-9]{5,})(?=$|[/?&|>])")
_INVITE = "Check the channel's id. For a private channel, first type /invite @jobbot there."
_NO_FILES = "Results will come as links until an admin of the workspace allows the files."
_FIXES = {  # by the start of Slack's error code
    "missing_scope": GRANT_SCOPES,
    "channel_not_found": _INVITE,
    "not_in_channel": "Type /invite @jobbot in the channel.",
    "method_not_supported_for_channel_type": _INVITE,
    "is_archived": "Choose a channel that is not archived.",
    "restricted_action": "Have an admin let apps post there, or choose another channel.",
    "edit_window_closed": "Cards will not change until an admin allows messages to be edited.",
    "file_upload": _NO_FILES,
    "storage_limit_reached": _NO_FILES,
    "slack_connect_file_link_sharing_blocked": _NO_FILES,
}


class Outcome(NamedTuple):
    """How one step went."""

    step: str
    passed: bool
    text: str


class _NotYet(TryLater):
    """Slack answered, but may need a moment before it shows what it has just taken."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, unsent=True)


def channel_id(typed: str) -> str:
    """The id in an id, or in a link to a channel or to a message there. Empty if there is none."""
    found = _CHANNEL_ID.search(typed.strip().removeprefix("#"))
    return found[1] if found else ""


class PostCheck:
    """Posts, edits, uploads and looks up its posts in one channel."""

    def __init__(self, api: SlackApi, identity: Identity, channel: str, clock: Clock) -> None:
        self._api, self._channel, self._clock = api, channel, clock
        self._post_lookup = PostLookup(api, identity, clock)
        self._key = f"trial:{secrets.token_hex(8)}"
        self._posts: list[tuple[str, str]] = []  # each key and ts, starting with the thread's root
        self._file_id = ""

    async def run(self) -> AsyncIterator[Outcome]:
        """Try every step, except one that needs a step which failed."""
        yield await _outcome("Post", self._post_root)
        if not self._posts:
            return
        yield await _outcome("Edit", self._edit_root)
        yield await _outcome("Upload", self._upload)
        if self._file_id:
            yield await _outcome("Picture", self._show_picture)
        yield await _outcome("History", self._find_posts)

    async def _post_root(self) -> str:
        text = "jobbot is testing this channel."
        try:
            await self._post(self._key, text)
        except Refused as refusal:
            if refusal.code != "not_in_channel":
                raise
            await self._api.call("conversations.join", channel=self._channel)
            await self._post(self._key, text)
            return f"Joined {self._channel} and posted there."
        return f"Posted in {self._channel}."

    async def _edit_root(self) -> str:
        body = _body(self._key, "A test by `jobbot doctor`. The bot can post and edit here.")
        await self._api.call(
            "chat.update", channel=self._channel, ts=self._root, parse="none", **body
        )
        return "Edited that post."

    async def _upload(self) -> str:
        data = _colour_bars()
        file = await Uploads(self._api).upload("colour-bars.png", len(data), data, picture=True)
        self._file_id = file.id
        return "Uploaded a picture."

    async def _show_picture(self) -> str:
        picture = file_image(self._file_id, "Colour bars")
        try:
            await self._post(f"{self._key}:picture", "You should see colour bars here.", picture)
        except Refused as refusal:
            if "slack file" in refusal.details.lower():
                raise _NotYet(f"Slack is still processing it ({refusal.code})") from None
            raise
        return "Posted it in the thread. Open the thread: you should see colour bars."

    async def _find_posts(self) -> str:
        for key, ts in self._posts:
            thread_ts = "" if ts == self._root else self._root
            search = Search(key, self._channel, thread_ts, f"{float(ts) - 1:.6f}", self._clock())
            if ts not in await self._post_lookup.find(search):
                raise _NotYet("no post with the metadata is in the history")
        return "Found its own posts again by their metadata."

    @property
    def _root(self) -> str:
        return self._posts[0][1]

    async def _post(self, key: str, text: str, *more: Block) -> None:
        thread = {"thread_ts": self._root} if self._posts else {}
        body = _body(key, text, *more)
        reply = await self._api.call("chat.postMessage", channel=self._channel, **thread, **body)
        self._posts.append((key, reply["ts"]))


def _body(key: str, text: str, *more: Block) -> Json:
    """A post's body without the spare key in its first block, so only the metadata can match."""
    draft = Draft(text, [section(text), *more])
    return Post(draft).body(key) | {"blocks": draft.blocks}


async def _outcome(name: str, step: Callable[[], Awaitable[str]]) -> Outcome:
    try:
        return Outcome(name, True, await _with_retries(step))
    except (GiveUp, TryLater, NeedsAdmin) as error:
        return Outcome(name, False, f"Failed: {str(error).rstrip('.')}. {_fix(error)}".strip())


async def _with_retries(step: Callable[[], Awaitable[str]]) -> str:
    """Run a step, and repeat it only if it surely had no effect, so nothing is posted twice."""
    for _ in range(TRIES - 1):
        try:
            return await step()
        except TryLater as fault:
            if not fault.unsent:
                raise
            await asyncio.sleep(min(fault.after or PAUSE, LONGEST_PAUSE))
    return await step()


def _fix(error: Exception) -> str:
    if code := getattr(error, "code", ""):
        known = (fix for start, fix in _FIXES.items() if code.startswith(start))
        return next(known, "Slack's reference at docs.slack.dev explains the code.")
    if isinstance(error, _NotYet):
        return "Try again. If it lasts, report it as a bug in jobbot."
    if isinstance(error, TryLater):
        return "Try again. If it lasts, check that the network lets through all of *.slack.com."
    return ""


def _colour_bars() -> bytes:
    colours = "white", "yellow", "cyan", "lime", "magenta", "red", "blue", "black"
    picture, png = Image.new("RGB", (40 * len(colours), 120)), io.BytesIO()
    for number, colour in enumerate(colours):
        picture.paste(colour, (40 * number, 0, 40 * (number + 1), picture.height))
    picture.save(png, "PNG")
    return png.getvalue()
