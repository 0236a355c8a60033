"""The commands that set up a channel, or sum it up."""

import asyncio
import contextlib

from jobbot.alerts.channels import Channels
from jobbot.core import commands
from jobbot.core.commands import ChannelCommand
from jobbot.core.errors import Mistake, NeedsAdmin, TryLater
from jobbot.core.subscription import DailyTime
from jobbot.core.watch import Asker
from jobbot.slack.api import Refused
from jobbot.slack.render import subscriptions, summary
from jobbot.slack.render.blocks import Draft
from jobbot.slack.workspace import Workspace

SLACK_PATIENCE = 2.0


class ChannelHandlers:
    def __init__(self, channels: Channels, workspace: Workspace) -> None:
        self._channels, self._workspace = channels, workspace

    async def do(self, asker: Asker, command: ChannelCommand) -> Draft:
        channels, here, ctx = self._channels, asker.channel, self._workspace.render_context()
        match command:
            case commands.Subscribe(to, mention):
                await self._prepare(asker)
                return subscriptions.subscribed(ctx, await channels.subscribe(here, to, mention))
            case commands.Unsubscribe(words, mention):
                removed = await channels.unsubscribe(here, words, mention)
                return subscriptions.unsubscribed(ctx, removed)
            case commands.ListSubscriptions():
                return subscriptions.listing(ctx, *await channels.describe(here))
            case commands.Mute(seconds):
                return subscriptions.muted(ctx, await channels.mute(here, seconds))
            case commands.Unmute():
                await channels.unmute(here)
                return subscriptions.unmuted()
            case commands.Digest(at):
                daily = DailyTime(at, await self._prepare(asker, zone=True)) if at else None
                return subscriptions.digest_set(ctx, await channels.set_digest(here, daily))
            case commands.Stats(only, seconds):
                content = await channels.stats(here, only, seconds, await self._zone_or_utc(asker))
                return summary.summary(ctx, content, "Stats")

    async def _prepare(self, asker: Asker, *, zone: bool = False) -> str:
        """Make sure that we can post in the channel. Returns the person's zone, if asked for."""
        try:
            async with asyncio.timeout(SLACK_PATIENCE):
                if not await self._workspace.can_post(asker.channel):
                    raise Mistake(
                        "I can't post here. Invite me with /invite @jobbot, then ask again.",
                        hint="A conversation between two people cannot have alerts: use a channel.",
                    )
                return await self._workspace.time_zone(asker.user) if zone else ""
        except (TryLater, NeedsAdmin, Refused, TimeoutError) as fault:
            reason = str(fault) or "it was slow to answer"
            raise Mistake(
                f"Nothing was set, as I couldn't ask Slack: {reason}. Try again."
            ) from None

    async def _zone_or_utc(self, asker: Asker) -> str:
        with contextlib.suppress(TryLater, NeedsAdmin, Refused, TimeoutError):
            async with asyncio.timeout(SLACK_PATIENCE / 4):
                return await self._workspace.time_zone(asker.user)
        return "UTC"
