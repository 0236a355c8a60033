"""Makes the first calls to Slack, and decides whether a failure stops the bot from starting."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.pacing import after_failures
from jobbot.slack.api import TOKEN_CHECK_GAP, Refused, SlackApi
from jobbot.slack.manifest import GRANT_SCOPES, REQUIRED_SCOPES, missing_scopes
from jobbot.slack.workspace import Identity, identify

log = logging.getLogger(__name__)

T = TypeVar("T")

TRIES_WHEN_NEW = 4
MESSAGES_WAIT = "Polling goes on, and messages wait."


@dataclass(frozen=True)
class Startup:
    """What the database says of this bot. The methods raise NeedsAdmin if it should not start."""

    has_watches: bool  # so it waits out an outage; a new bot more likely has a wrong setting
    has_work: bool  # so it waits out a refused token too: results expire unless polling goes on

    async def sign_in(self, api: SlackApi) -> Identity:
        """Find out who the bot is, and log each scope that it lacks."""
        identity = await self.reach(lambda: identify(api), lambda: api.token_fault, MESSAGES_WAIT)
        for scope, cost in missing_scopes(api.scopes).items():
            if scope not in REQUIRED_SCOPES:
                log.warning("%s %s", cost, GRANT_SCOPES)
            elif self.has_work:
                log.error("%s %s %s", cost, GRANT_SCOPES, MESSAGES_WAIT)
            else:
                raise NeedsAdmin(f"{cost} {GRANT_SCOPES}")
        return identity

    async def reach(
        self, call: Callable[[], Awaitable[T]], token_fault: Callable[[], str], meanwhile: str
    ) -> T:
        """Call until Slack agrees. `meanwhile` tells the log what a refused token costs."""
        while True:
            try:
                return await self._until_answered(call)
            except NeedsAdmin:
                if not (self.has_work and token_fault()):
                    raise
                log.error("%s %s", token_fault(), meanwhile)
                await asyncio.sleep(TOKEN_CHECK_GAP)

    async def _until_answered(self, call: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        while True:
            try:
                return await call()
            except Refused as refusal:
                fix = "Run `jobbot doctor` for the fix."
                raise NeedsAdmin(f"{refusal} at start-up. {fix}") from None
            except TryLater as fault:
                failures += 1
                if not self.has_watches and failures == TRIES_WHEN_NEW:
                    fix = "Check the network, HTTPS_PROXY, SSL_CERT_FILE and SLACK_API_URL."
                    raise NeedsAdmin(f"Cannot reach Slack: {fault}. {fix}") from None
                level = logging.WARNING if self.has_watches else logging.DEBUG
                log.log(level, "Cannot reach Slack: %s", fault)
                await asyncio.sleep(fault.after or after_failures(failures) / 2)
