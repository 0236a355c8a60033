"""Finds a channel by its name, and a person by their e-mail address."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from typing import NamedTuple

from jobbot.core.addresses import is_channel_name, is_email
from jobbot.core.clock import MINUTE
from jobbot.core.errors import Mistake, NeedsAdmin, TryLater
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import KeyedTasks, steady_time
from jobbot.slack.api import FAULTS, Json, Refused, SlackApi
from jobbot.slack.manifest import GRANT_SCOPES
from jobbot.slack.workspace import identify

LOOKUP_SECONDS = 4  # for each name; the caller's HTTP client is waiting
TRUSTED_FOR = 5 * MINUTE
UNKNOWN_EMAIL_FOR = 30
LISTING_GAP = 30  # conversations.list allows 20 pages a minute
LISTINGS_AT_ONCE = 3
PAGE_SIZE = 999  # Slack's largest


class _Known(NamedTuple):
    ids: list[str]
    until: float


class SlackDirectory:
    """The `Directory` that asks Slack, and remembers the answers."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._channels: dict[str, _Known] = {}
        self._users: dict[str, _Known] = {}
        self._listing_fault: Exception | None = None
        self._listings = Bucket(1 / LISTING_GAP, burst=LISTINGS_AT_ONCE)
        # Requests that come together take turns, so that one call to Slack serves them all.
        self._channel_check, self._user_lookup = asyncio.Lock(), asyncio.Lock()
        self.background = KeyedTasks[str]()  # a long listing outlasts the request that began it

    async def channel(self, channel: str) -> str:
        if not is_channel_name(channel):
            return channel
        name = channel.removeprefix("#").lower()
        async with _looking_up("channel"):
            ids = await self._remembered(name) or await self._listed(name)
        if not ids:
            hint = "Check its spelling. If it is private, invite the bot to it."
            raise Mistake(f"I can see no channel called #{name}.", hint=hint, field="channel")
        if len(ids) > 1:  # on Enterprise Grid, each workspace may have one
            cause = f"{len(ids)} channels are called #{name}: {', '.join(ids)}."
            raise Mistake(cause, hint="Give the id of the one you mean.", field="channel")
        return ids[0]

    async def user(self, user: str) -> str:
        if not is_email(user):
            return user
        email = user.lower()
        async with _looking_up("user"):
            known = self._fresh_user(email) or await self._look_up_user(email)
        if not known.ids:
            hint = "Give the address in their Slack profile, or their member id."
            raise Mistake(f"Nobody in Slack has the address {email}.", hint=hint, field="user")
        return known.ids[0]

    async def direct_channel(self, user: str) -> str:
        async with _looking_up("user"):
            return str((await self._api.call("conversations.open", users=user))["channel"]["id"])

    async def _remembered(self, name: str) -> list[str]:
        """The channels that had this name and still do. Checking is cheaper than listing."""
        if name not in self._channels:
            return []
        if steady_time() >= self._channels[name].until:
            async with self._channel_check:
                known = self._channels.get(name)
                if known and steady_time() >= known.until:
                    ids = [each for each in known.ids if await self._is_called(each, name)]
                    self._channels[name] = _Known(ids, steady_time() + TRUSTED_FOR)
        return self._ids_of(name)

    async def _is_called(self, channel: str, name: str) -> bool:
        try:
            facts = (await self._api.call("conversations.info", channel=channel))["channel"]
        except Refused:
            return False
        return facts.get("name", "").lower() == name and not facts.get("is_archived")

    async def _listed(self, name: str) -> list[str]:
        """List the channels again, unless that was done too often: then the last result stands."""
        if "channels" in self.background or self._listings.try_take():
            await asyncio.shield(self.background.start("channels", self._list_channels))
        if self._listing_fault:
            raise self._listing_fault.with_traceback(None)
        return self._ids_of(name)

    def _ids_of(self, name: str) -> list[str]:
        return self._channels[name].ids if name in self._channels else []

    async def _list_channels(self) -> None:
        """List the public channels, and the private ones that the bot is in."""
        found = defaultdict[str, set[str]](set)  # a shared channel is listed in each workspace
        pages = partial(self._pages, "conversations.list", "channels", exclude_archived="true")
        try:
            for workspace in await self._workspaces():
                async for each in pages(types="public_channel,private_channel", **workspace):
                    found[each["name"].lower()].add(each["id"])
        except FAULTS as fault:
            self._listing_fault = fault
            return
        except KeyError:
            self._listing_fault = TryLater("its list of channels could not be read")
            return
        until = steady_time() + TRUSTED_FOR
        self._channels = {name: _Known(sorted(ids), until) for name, ids in found.items()}
        self._listing_fault = None

    async def _workspaces(self) -> list[dict[str, str]]:
        """The arguments that choose each workspace. Only an organization's token needs any."""
        identity = await identify(self._api)
        if identity.team != identity.enterprise:
            return [{}]
        return [{"team_id": team["id"]} async for team in self._pages("auth.teams.list", "teams")]

    async def _pages(self, method: str, items: str, **args: str) -> AsyncIterator[Json]:
        while True:
            try:
                page = await self._api.call(method, limit=PAGE_SIZE, **args)
            except TryLater as fault:
                if fault.after:
                    continue  # rate limited, and the next call waits that out
                raise
            for item in page[items]:
                yield item
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return
            args["cursor"] = cursor

    def _fresh_user(self, email: str) -> _Known | None:
        known = self._users.get(email)
        return known if known and steady_time() < known.until else None

    async def _look_up_user(self, email: str) -> _Known:
        async with self._user_lookup:
            if known := self._fresh_user(email):
                return known
            try:
                facts = (await self._api.call("users.lookupByEmail", email=email))["user"]
                ids = [] if facts.get("deleted") else [facts["id"]]
            except Refused as refusal:
                if refusal.code != "users_not_found":
                    raise
                ids = []
            self._users = {
                each: self._users[each] for each in self._users if self._fresh_user(each)
            }
            until = steady_time() + (TRUSTED_FOR if ids else UNKNOWN_EMAIL_FOR)
            self._users[email] = _Known(ids, until)
            return self._users[email]


@contextlib.asynccontextmanager
async def _looking_up(field: str) -> AsyncIterator[None]:
    """Limit a look-up's time, and turn each of Slack's faults into Mistake or TryLater."""
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            yield
    except Refused as refusal:
        hint = f"Give its id instead. {GRANT_SCOPES if refusal.code == 'missing_scope' else ''}"
        cause = f"I can't look up the {field}: {refusal}."
        raise Mistake(cause, hint=hint.strip(), field=field) from None
    except (TryLater, NeedsAdmin, TimeoutError) as fault:
        why = str(fault).rstrip(".") or "it is slow to answer"
        raise TryLater(f"Slack could not be asked for the {field}: {why}.") from None
