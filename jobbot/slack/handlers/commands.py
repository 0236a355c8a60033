"""Parses each request, and hands it to the handlers of its subject."""

from jobbot.commands import find_jobs, parse
from jobbot.core import commands
from jobbot.core.commands import Command
from jobbot.core.errors import Mistake
from jobbot.core.watch import Asker
from jobbot.slack.handlers.channels import ChannelHandlers
from jobbot.slack.handlers.jobs import JobHandlers
from jobbot.slack.handlers.lists import ListHandlers
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import answers
from jobbot.slack.render.blocks import Block, Draft
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker


class Handlers:
    """Each method returns the answer, or None if a new card is the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._backends, self._workspace = workspace.backends, workspace
        self._jobs = JobHandlers(tracker, workspace)
        self._lists = ListHandlers(tracker, workspace)
        self._channels = ChannelHandlers(tracker, workspace)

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

    async def pressed(self, press: Press) -> Draft:
        return await self._jobs.pressed(press)

    async def home(self, user: str) -> list[Block]:
        return await self._lists.home(user)

    async def _run(self, asker: Asker, command: Command) -> Draft | None:
        if isinstance(command, commands.Help):
            return answers.help_(self._workspace.render_context())
        if isinstance(command, commands.ListJobs):
            return await self._lists.run(asker, command)
        if isinstance(command, commands.JobCommand):
            return await self._jobs.run(asker, command)
        return await self._channels.run(asker, command)

    def _is_command(self, text: str) -> bool:
        try:
            return not isinstance(parse(text, self._backends), commands.Help)
        except Mistake:
            return False
