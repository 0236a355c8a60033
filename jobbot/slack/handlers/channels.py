"""Carries out the commands that set what a channel hears."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import assert_never

from jobbot.core import commands
from jobbot.core.clock import HOUR
from jobbot.core.commands import Action
from jobbot.core.errors import Mistake
from jobbot.core.subscription import DailyTime
from jobbot.core.watch import Asker
from jobbot.slack.api import FAULTS
from jobbot.slack.handlers.jobs import JobHandlers
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import subscriptions, summary
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.buttons import Button
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker

SLACK_SECONDS = 2.0  # for what we must ask Slack before the ack is due


class ChannelHandlers:
    """Each method returns the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._tracker, self._workspace = tracker, workspace

    async def run(self, asker: Asker, command: commands.ChannelCommand) -> Draft:
        ctx, channels, here = (
            self._workspace.render_context(asker),
            self._tracker.channels,
            asker.channel,
        )
        match command:
            case commands.Subscribe(to, mention):
                async with asking_slack():
                    await require_access(self._workspace, here)
                # An endpoint that has an alias or a name cannot have been mistyped.
                named = any(each.endpoint == to.endpoint for each in ctx.backends.aliases)
                named |= ctx.endpoint(to.backend, to.endpoint) != to.endpoint
                unseen = to.endpoint and not named and not await channels.has_seen(to)
                added = await channels.subscribe(here, to, mention)
                return subscriptions.subscribed(ctx, added, to.endpoint if unseen else "")
            case commands.Unsubscribe(to, mention):
                return subscriptions.unsubscribed(
                    ctx, await channels.unsubscribe(here, to, mention)
                )
            case commands.ListSubscriptions():
                return subscriptions.listing(ctx, *await channels.describe(here))
            case commands.Mute(seconds):
                return subscriptions.muted(ctx, await channels.mute(here, seconds))
            case commands.Unmute():
                await channels.unmute(here)
                return subscriptions.unmuted()
            case commands.Digest(at) if at:
                async with asking_slack():
                    await require_access(self._workspace, here)
                    daily = DailyTime(at, await self._workspace.time_zone(asker.user))
                return subscriptions.digest_set(ctx, await channels.set_digest(here, daily))
            case commands.Digest():
                return subscriptions.digest_set(ctx, await channels.set_digest(here, None))
            case commands.Stats(only, seconds):
                content = await channels.stats(here, only, seconds, await self._zone_or_utc(asker))
                return summary.summary(ctx, content, "Stats")
            case _:
                assert_never(command)

    async def pressed(self, press: Press) -> Draft:
        """Carry out an alert's button."""
        asker, channels = press.asker, self._tracker.channels
        if press.button is Button.MUTE:
            until = await channels.mute_and_tell(asker.channel, asker.user, HOUR)
            # The channel's notice says the rest.
            return Draft.of(subscriptions.muted(self._workspace.render_context(), until).text)
        keys = await channels.still_failed(asker.channel, press.value)
        return await JobHandlers(self._tracker, self._workspace).act_on(asker, Action.RETRY, keys)

    async def _zone_or_utc(self, asker: Asker) -> str:
        with contextlib.suppress(*FAULTS, TimeoutError):
            async with asyncio.timeout(SLACK_SECONDS / 4):
                return await self._workspace.time_zone(asker.user)
        return "UTC"


async def require_access(workspace: Workspace, channel: str) -> None:
    if not await workspace.can_post(channel):
        raise Mistake(
            "I can't post here. Invite me with /invite @jobbot, then ask again.",
            hint="A conversation between two people cannot have alerts or feeds: use a channel.",
        )


@contextlib.asynccontextmanager
async def asking_slack() -> AsyncIterator[None]:
    """Raise Mistake if the calls to Slack in the block fail or are slow."""
    try:
        async with asyncio.timeout(SLACK_SECONDS):
            yield
    except (*FAULTS, TimeoutError) as fault:
        reason = str(fault) or "it was slow to answer"
        raise Mistake(f"Nothing was set, as I couldn't ask Slack: {reason}. Try again.") from None
