"""Doing what a person asked, and wording the private answer."""

from jobbot.backends.registry import Backends
from jobbot.commands import find_jobs, parse
from jobbot.core import commands
from jobbot.core.commands import Action, Command
from jobbot.core.errors import Mistake
from jobbot.core.watch import Asker
from jobbot.slack.handlers.channels import ChannelHandlers
from jobbot.slack.render import answers, lists
from jobbot.slack.render.blocks import Block, Draft
from jobbot.slack.render.buttons import Button
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker


class JobHandlers:
    """Raises Mistake. An answer of None means that the card will speak for itself."""

    def __init__(self, tracker: Tracker, backends: Backends, workspace: Workspace) -> None:
        self._tracker, self._backends, self._workspace = tracker, backends, workspace
        self._channel_handlers = ChannelHandlers(tracker.channels, workspace)

    async def typed(self, asker: Asker, text: str) -> Draft | None:
        return await self._do(asker, parse(text, self._backends))

    async def mentioned(self, asker: Asker, before: str, after: str) -> Draft | None:
        """The words usually follow the mention, but may be "seedream <id> @jobbot please"."""
        if before.strip() and not self._is_command(after) and self._is_command(before):
            return await self.typed(asker, before)
        return await self.typed(asker, after)

    async def pointed_at(self, asker: Asker, text: str) -> Draft | None:
        return await self._do(asker, find_jobs(text, self._backends))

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
        return lists.home(
            self._workspace.render_context(), *await self._tracker.listing.latest(Asker(user))
        )

    def _is_command(self, text: str) -> bool:
        try:
            return not isinstance(parse(text, self._backends), commands.Help)
        except Mistake:
            return False

    async def _do(self, asker: Asker, command: Command) -> Draft | None:
        tracker, ctx = self._tracker, self._workspace.render_context()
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
            case _:
                return await self._channel_handlers.do(asker, command)
