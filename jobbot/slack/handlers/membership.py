"""Tells colleagues from outsiders, who can reach the bot in a channel shared by Slack Connect.

A colleague belongs to the bot's workspace or, on Enterprise Grid, to its organization.
"""

import asyncio
from dataclasses import dataclass
from typing import Self

from jobbot.core.errors import Mistake
from jobbot.slack.api import FAULTS, Json, Refused, SlackApi
from jobbot.slack.workspace import Identity

LOOKUP_SECONDS = 1.5  # leaves time to do the work before the ack is due


@dataclass(frozen=True)
class Origin:
    """Where a payload says that its author belongs. None means that it does not say."""

    team: str | None  # on Grid, Slack sometimes puts the organization's id here
    enterprise: str | None  # empty if the workspace is not on Grid

    @classmethod
    def of_command(cls, body: Json) -> Self:
        return cls(body.get("team_id"), body.get("enterprise_id") or "")

    @classmethod
    def of_event(cls, body: Json) -> Self:
        """Read the author's team. In a shared channel, the envelope gives only the app's."""
        event, shared = body["event"], body.get("is_ext_shared_channel")
        team = event.get("user_team") or event.get("team")
        if not team and not shared:
            team = body.get("team_id")
        same_side = shared is False or (team and team == body.get("team_id"))
        return cls(team, body.get("enterprise_id") if same_side else None)

    @classmethod
    def of_interaction(cls, body: Json) -> Self:
        """Read the author's team from `user`. `team` and `enterprise` are the app's."""
        app_team = (body.get("team") or {}).get("id")
        team = body["user"].get("team_id") or app_team
        enterprise = (body.get("enterprise") or {}).get("id")
        return cls(team, enterprise if team and team == app_team else None)


class Membership:
    """Decides whether a user is a colleague."""

    def __init__(self, api: SlackApi, identity: Identity) -> None:
        self._api, self._identity = api, identity

    async def is_colleague(self, user: str, origin: Origin) -> bool:
        """Asks Slack if the payload leaves it open. Raises Mistake if Slack does not answer."""
        if self._is_ours(origin):
            return True
        if origin.team and (origin.enterprise is not None or not self._identity.enterprise):
            return False
        return self._is_ours(await self._look_up(user))

    def _is_ours(self, origin: Origin) -> bool:
        ours = {self._identity.team, self._identity.enterprise} - {None}
        return origin.team in ours or origin.enterprise in ours

    async def _look_up(self, user: str) -> Origin:
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                facts = (await self._api.call("users.info", user=user))["user"]
        except (*FAULTS, TimeoutError) as fault:
            if isinstance(fault, Refused) and fault.code == "user_not_found":
                return Origin(None, None)
            reason = str(fault) or "it was slow to answer"
            raise Mistake(
                f"Nothing was done, as I couldn't ask Slack for your workspace: {reason}.",
                hint="Please try again.",
            ) from None
        on_grid = facts.get("enterprise_user") or {}
        return Origin(facts.get("team_id"), on_grid.get("enterprise_id"))
