"""Pauses the feeds of a channel where the bot can no longer post, and resumes them once it can."""

import asyncio
import contextlib

from jobbot.core.clock import MINUTE
from jobbot.slack.api import FAULTS
from jobbot.slack.workspace import Workspace
from jobbot.tracker.feeds import Feeds

CHANNEL_GAP = 5.0  # leaves most of Slack's rate for `conversations.info` to commands


async def check_feed_channels(feeds: Feeds, workspace: Workspace) -> None:
    """Wait a minute, then ask Slack about each channel that has a feed."""
    await asyncio.sleep(MINUTE)
    for channel in await feeds.channels():
        with contextlib.suppress(*FAULTS):
            await feeds.set_paused(channel, paused=not await workspace.can_post(channel))
        await asyncio.sleep(CHANNEL_GAP)
