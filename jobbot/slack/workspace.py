"""What we ask Slack about the workspace, its people and its channels."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from jobbot.backends.registry import Backends
from jobbot.core.clock import DAY, MINUTE, Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.runtime.tasks import steady_time
from jobbot.slack.api import Refused, SlackApi
from jobbot.slack.render.context import RenderContext

NAME_PATIENCE = 1.0  # a name is a nicety, and no message waits long for one
PUBLICITY_LASTS = 10.0


@dataclass(frozen=True)
class Identity:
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
    """Only a lasting refusal counts as a no. Any other fault is raised, to be tried again."""

    def __init__(self, api: SlackApi, identity: Identity, backends: Backends, clock: Clock) -> None:
        self._api, self.identity, self._backends, self._clock = api, identity, backends, clock
        self._names: dict[str, str] = {}
        self._names_last_until: dict[str, float] = {}
        self._publicity: dict[str, tuple[bool, float]] = {}

    def render_context(self) -> RenderContext:
        return RenderContext(self._backends, self.identity.url, self._clock(), self._names)

    async def context_with_names(self, users: Iterable[str]) -> RenderContext:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(NAME_PATIENCE):
                for user in filter(None, users):
                    await self._learn_name(user)
        return self.render_context()

    def note_name(self, user: str, name: str) -> None:
        """A command carries its author's handle, which serves until we have looked them up."""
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
        """Joins a public channel if need be."""
        try:
            facts = (await self._api.call("conversations.info", channel=channel))["channel"]
        except Refused as refusal:
            if refusal.code != "channel_not_found":
                raise
            return False
        if facts.get("is_archived"):
            return False
        return bool(facts.get("is_member") or facts.get("is_im")) or await self.join(channel)

    async def time_zone(self, user: str) -> str:
        zone = (await self._api.call("users.info", user=user))["user"].get("tz") or "UTC"
        try:
            return ZoneInfo(zone).key
        except (KeyError, ValueError):
            return "UTC"  # the answer names the zone, so this does not pass unseen

    async def is_public(self, channel: str) -> bool:
        public, until = self._publicity.get(channel, (False, 0))
        if steady_time() >= until:
            public = False
            with contextlib.suppress(Refused):
                facts = (await self._api.call("conversations.info", channel=channel))["channel"]
                closed = facts.get("is_im") or facts.get("is_mpim")
                public = facts.get("is_private") is False and not closed
            self._publicity[channel] = public, steady_time() + PUBLICITY_LASTS
        return public

    async def _learn_name(self, user: str) -> None:
        if steady_time() < self._names_last_until.get(user, 0):
            return
        self._names_last_until[user] = steady_time() + MINUTE
        with contextlib.suppress(TryLater, NeedsAdmin, Refused):
            facts = (await self._api.call("users.info", user=user))["user"]
            shown = facts.get("profile", {}).get("display_name") or facts.get("real_name")
            if name := shown or facts.get("name"):
                self._names[user] = name
            self._names_last_until[user] = steady_time() + DAY
