"""Answers `list`, and fills the Home tab."""

from jobbot.core import commands
from jobbot.core.watch import Asker
from jobbot.slack.render import lists
from jobbot.slack.render.blocks import Block, Draft
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker


class ListHandlers:
    """Each method returns the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._tracker, self._workspace = tracker, workspace

    async def run(self, asker: Asker, command: commands.ListJobs) -> Draft:
        listing, ctx = self._tracker.listing, self._workspace.render_context()
        if command.states or command.search or command.stuck:
            return lists.matches(ctx, await listing.search(asker, command))
        return lists.latest(ctx, *await listing.latest(asker))

    async def home(self, user: str) -> list[Block]:
        running, recent = await self._tracker.listing.latest(Asker(user))
        return lists.home(self._workspace.render_context(), running, recent)
