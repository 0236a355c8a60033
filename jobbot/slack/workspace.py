"""Asks Slack about the workspace, its people and its channels."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from jobbot.backends.registry import Backends
from jobbot.core.clock import DAY, MINUTE, Clock
from jobbot.core.errors import NeedsAdmin
from jobbot.core.watch import Asker
from jobbot.runtime.tasks import steady_time
from jobbot.slack.api import FAULTS, Json, Refused, SlackApi
from jobbot.slack.render.phrases import COMMAND, IN_THREAD, RenderContext

NAME_SECONDS = 1.0  # a message does without a name rather than wait longer
VISIBILITY_CACHE_SECONDS = 10.0


@dataclass(frozen=True)
class Identity:
    """Who the bot is, and where it is installed."""

    team: str  # the organization's id, if the app is installed organization-wide
    bot: str
    bot_user: str
    url: str
    enterprise: str | None = None  # the organization, on Enterprise Grid


async def identify(api: SlackApi) -> Identity:
    reply = await api.call("auth.test")
    if not reply.get("bot_id"):
        raise NeedsAdmin(
            "SLACK_BOT_TOKEN is not a bot's token. Use the one that starts with xoxb-."
        )
    url = str(reply.get("url") or "https://slack.com").rstrip("/") + "/"
    team = reply["team_id"]
    enterprise = team if reply.get("is_enterprise_install") else None
    return Identity(
        team, reply["bot_id"], reply["user_id"], url, reply.get("enterprise_id") or enterprise
    )


class Workspace:
    """Look-ups in Slack. A lasting refusal means "no"; other faults are raised for a retry."""

    def __init__(self, api: SlackApi, identity: Identity, backends: Backends, clock: Clock) -> None:
        self._api, self.identity, self.backends, self._clock = api, identity, backends, clock
        self._names: dict[str, str] = {}
        self._names_expire: dict[str, float] = {}
        self._name_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._visibility: dict[str, tuple[bool, float]] = {}

    def render_context(self, asker: Asker | None = None) -> RenderContext:
        """Give the asker for an answer, so that it suggests commands that work where they are."""
        command = IN_THREAD if asker and asker.thread else COMMAND
        return RenderContext(self.backends, self.identity.url, self._clock(), self._names, command)

    async def context_with_names(
        self, users: Iterable[str], asker: Asker | None = None
    ) -> RenderContext:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(NAME_SECONDS):
                for user in filter(None, users):
                    await self._look_up_name(user)
        return self.render_context(asker)

    def note_name(self, user: str, name: str) -> None:
        """Remember the handle that came with a command, until the display name is looked up."""
        if name:
            self._names.setdefault(user, name)

    async def direct_channel(self, user: str) -> str:
        return str((await self._api.call("conversations.open", users=user))["channel"]["id"])

    async def join(self, channel: str) -> bool:
        try:
            await self._api.call("conversations.join", channel=channel)
        except Refused:
            return False
        return True

    async def can_post(self, channel: str) -> bool:
        """Whether the bot can post in the channel. It joins a public one if need be."""
        try:
            facts = (await self._api.call("conversations.info", channel=channel))["channel"]
        except Refused as refusal:
            if refusal.code != "channel_not_found":
                raise
            return False
        if facts.get("is_archived"):
            return False
        return bool(facts.get("is_member") or facts.get("is_im")) or await self.join(channel)

    async def first_message(self, channel: str, thread: str) -> Json:
        """The message that began a thread. Every fault is raised."""
        reply = await self._api.call("conversations.replies", channel=channel, ts=thread, limit=1)
        return next(iter(reply["messages"]), {})

    async def time_zone(self, user: str) -> str:
        zone = (await self._api.call("users.info", user=user))["user"].get("tz") or "UTC"
        try:
            return ZoneInfo(zone).key
        except (KeyError, ValueError):
            return "UTC"  # the answer names the zone, so the person sees this

    async def is_admin(self, user: str) -> bool:
        """Whether they are an admin or owner of the workspace, or of its Grid organization."""
        try:
            facts = (await self._api.call("users.info", user=user))["user"]
        except Refused:
            return False
        roles = facts, facts.get("enterprise_user") or {}
        return any(each.get("is_admin") or each.get("is_owner") for each in roles)

    async def is_public(self, channel: str) -> bool:
        public, until = self._visibility.get(channel, (False, 0))
        if steady_time() >= until:
            public = False
            with contextlib.suppress(Refused):
                facts = (await self._api.call("conversations.info", channel=channel))["channel"]
                closed = facts.get("is_im") or facts.get("is_mpim")
                public = facts.get("is_private") is False and not closed
            self._visibility[channel] = public, steady_time() + VISIBILITY_CACHE_SECONDS
        return public

    async def _look_up_name(self, user: str) -> None:
        async with self._name_locks[user]:  # a second caller waits for the first one's answer
            if steady_time() < self._names_expire.get(user, 0):
                return
            self._names_expire[user] = steady_time() + MINUTE
            with contextlib.suppress(*FAULTS):
                facts = (await self._api.call("users.info", user=user))["user"]
                shown = facts.get("profile", {}).get("display_name") or facts.get("real_name")
                if name := shown or facts.get("name"):
                    self._names[user] = name
                self._names_expire[user] = steady_time() + DAY
