"""Carries out each command or button press, and returns its answer.

A new command needs a class in `core/commands.py`, its words in `jobbot/commands/`, a case in
`Handlers._run`, and its answer and line of help in `render/answers.py`.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import assert_never

from jobbot.commands import find_jobs, parse
from jobbot.core import commands
from jobbot.core.commands import Action, Command
from jobbot.core.errors import Mistake
from jobbot.core.subscription import DailyTime
from jobbot.core.watch import Asker
from jobbot.slack.api import FAULTS
from jobbot.slack.render import answers, lists, subscriptions, summary
from jobbot.slack.render.blocks import Block, Draft
from jobbot.slack.render.buttons import Button
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker

SLACK_SECONDS = 2.0  # for what we must ask Slack before the ack is due


class Handlers:
    """Each method returns the answer, or None if a new card is the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._tracker, self._backends, self._workspace = tracker, workspace.backends, workspace

    async def typed(self, asker: Asker, text: str) -> Draft | None:
        return await self._run(asker, parse(text, self._backends))

    async def mentioned(self, asker: Asker, before: str, after: str) -> Draft | None:
        """Run the words after a mention or, as in "seedream <id> @jobbot please", before it."""
        if before.strip() and not self._is_command(after) and self._is_command(before):
            return await self.typed(asker, before)
        return await self.typed(asker, after)

    async def shortcut(self, asker: Asker, text: str) -> Draft | None:
        """Watch the jobs named in a message on which the shortcut was used."""
        return await self._run(asker, find_jobs(text, self._backends))

    async def pressed(self, user: str, button: Button, watch_id: str) -> Draft:
        tracker, ctx = self._tracker, self._workspace.render_context()
        match button:
            case Button.FOLLOW:
                return answers.following(ctx, await tracker.watching.follow(user, watch_id))
            case Button.STOP:
                return answers.unwatched(ctx, [await tracker.unwatching.stop(user, watch_id)])
            case Button.CANCEL | Button.RETRY:
                action = Action(button.value)
                jobs = await tracker.job_actions.for_watch(user, action, watch_id)
                return answers.action_requested(ctx, action, jobs)

    async def home(self, user: str) -> list[Block]:
        running, recent = await self._tracker.listing.latest(Asker(user))
        return lists.home(self._workspace.render_context(), running, recent)

    async def _run(self, asker: Asker, command: Command) -> Draft | None:
        tracker, ctx = self._tracker, self._workspace.render_context()
        channels, here = tracker.channels, asker.channel
        match command:
            case commands.Help():
                return answers.help_(ctx)
            case commands.WatchJobs():
                watched = await tracker.watching.watch(asker, command)
                return None if watched.is_new else answers.already_watched(ctx, watched.watch)
            case commands.Unwatch(job_id):
                return answers.unwatched(ctx, await tracker.unwatching.unwatch(asker, job_id))
            case commands.Act(action, job_id):
                jobs = await tracker.job_actions.for_job(asker, action, job_id)
                return answers.action_requested(ctx, action, jobs)
            case commands.ListJobs(states, search, stuck) if states or search or stuck:
                return lists.matches(ctx, await tracker.listing.search(asker, command))
            case commands.ListJobs():
                return lists.latest(ctx, *await tracker.listing.latest(asker))
            case commands.Subscribe(to, mention):
                async with _asking_slack():
                    await self._require_access(here)
                return subscriptions.subscribed(ctx, await channels.subscribe(here, to, mention))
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
                async with _asking_slack():
                    await self._require_access(here)
                    daily = DailyTime(at, await self._workspace.time_zone(asker.user))
                return subscriptions.digest_set(ctx, await channels.set_digest(here, daily))
            case commands.Digest():
                return subscriptions.digest_set(ctx, await channels.set_digest(here, None))
            case commands.Stats(only, seconds):
                content = await channels.stats(here, only, seconds, await self._zone_or_utc(asker))
                return summary.summary(ctx, content, "Stats")
            case _:
                assert_never(command)

    def _is_command(self, text: str) -> bool:
        try:
            return not isinstance(parse(text, self._backends), commands.Help)
        except Mistake:
            return False

    async def _require_access(self, channel: str) -> None:
        if not await self._workspace.can_post(channel):
            raise Mistake(
                "I can't post here. Invite me with /invite @jobbot, then ask again.",
                hint="A conversation between two people cannot have alerts: use a channel.",
            )

    async def _zone_or_utc(self, asker: Asker) -> str:
        with contextlib.suppress(*FAULTS, TimeoutError):
            async with asyncio.timeout(SLACK_SECONDS / 4):
                return await self._workspace.time_zone(asker.user)
        return "UTC"


@contextlib.asynccontextmanager
async def _asking_slack() -> AsyncIterator[None]:
    """Raise Mistake if the calls to Slack in the block fail or are slow."""
    try:
        async with asyncio.timeout(SLACK_SECONDS):
            yield
    except (*FAULTS, TimeoutError) as fault:
        reason = str(fault) or "it was slow to answer"
        raise Mistake(f"Nothing was set, as I couldn't ask Slack: {reason}. Try again.") from None
