"""Parses each request, and hands it to the handlers of its subject."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jobbot.commands import find_jobs, parse
from jobbot.core import commands
from jobbot.core.errors import Mistake
from jobbot.core.secrets import Scrubber
from jobbot.core.watch import Asker
from jobbot.net.name_refresher import ACK_SECONDS, NameRefresher
from jobbot.slack.api import FAULTS, Json
from jobbot.slack.handlers.answerer import Answerer
from jobbot.slack.handlers.channels import ChannelHandlers
from jobbot.slack.handlers.feeds import FeedHandlers
from jobbot.slack.handlers.jobs import JobHandlers
from jobbot.slack.handlers.lists import ListHandlers
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import answers
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.buttons import Button
from jobbot.slack.render.phrases import IN_THREAD
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker
from jobbot.tracker.queues import Queues

READ_SECONDS = 1.5  # leaves time to store the watch before the ack
OTHER_WAYS = "Give me the ids themselves, or choose “Watch this job” in that message's menu."


class Handlers:
    """Each method returns the answer, or None if a new card is the answer. Raises Mistake."""

    def __init__(
        self,
        tracker: Tracker,
        workspace: Workspace,
        names: NameRefresher,
        scrubber: Scrubber,
        queues: Queues,
        answerer: Answerer,
    ) -> None:
        self._backends, self._workspace, self._scrubber = workspace.backends, workspace, scrubber
        self._names = names
        self._jobs = JobHandlers(tracker, workspace)
        self._lists = ListHandlers(tracker, workspace)
        self._channels = ChannelHandlers(tracker, workspace)
        self._feeds = FeedHandlers(tracker, workspace, queues, answerer)

    async def typed(self, asker: Asker, text: str, *, is_reply: bool = False) -> Draft | None:
        command = await self._names.parse(partial(parse, text, self._backends), ACK_SECONDS)
        if isinstance(command, commands.Help):
            return answers.help_(self._workspace.render_context(asker if is_reply else None))
        if isinstance(command, commands.ListJobs):
            return await self._lists.run(asker, command)
        if isinstance(command, commands.WatchParent):
            parent = await self._parent(asker, is_reply=is_reply)
            return await self.watch_message(asker, parent, command.label)
        if isinstance(command, commands.JobCommand):
            return await self._jobs.run(asker, command)
        if isinstance(command, commands.FeedCommand):
            return await self._feeds.run(asker, command, is_reply=is_reply)
        return await self._channels.run(asker, command)

    async def mentioned(
        self, asker: Asker, before: str, after: str, *, is_reply: bool
    ) -> Draft | None:
        """Run the words after a mention or, as in "seedream <id> @jobbot please", before it."""
        is_before = before.strip() and not self._is_command(after) and self._is_command(before)
        return await self.typed(asker, before if is_before else after, is_reply=is_reply)

    async def watch_message(self, asker: Asker, message: Json, label: str = "") -> Draft | None:
        """Watch the jobs that someone's message names. A batch's card names none, so follow it."""
        is_ours = message.get("bot_id") == self._workspace.identity.bot
        for block in message.get("blocks", []) if is_ours else []:
            for element in block.get("elements", []):
                if element.get("action_id") == Button.FOLLOW:
                    return await self._jobs.pressed(Press(Button.FOLLOW, element["value"], asker))
        text = self._scrubber.text("\n".join(dict.fromkeys(_texts_in(message))))
        command = await self._names.parse(partial(find_jobs, text, self._backends), ACK_SECONDS)
        return await self._jobs.run(asker, replace(command, label=label))

    async def pressed(self, press: Press) -> Draft:
        if press.button in (Button.REFRESH, Button.NEXT_PAGE):
            return await self._lists.pressed(press)
        if press.button in (Button.RETRY_ALL, Button.MUTE):
            return await self._channels.pressed(press)
        return await self._jobs.pressed(press)

    async def home(self, user: str) -> Draft:
        return await self._lists.home(user)

    async def _parent(self, asker: Asker, *, is_reply: bool) -> Json:
        if not is_reply:
            raise Mistake(
                "This is not in a thread, so I can't tell which message you mean.",
                hint=f"Reply to the message that holds the ids with `{IN_THREAD} watch this`, "
                "or choose “Watch this job” in its menu.",
            )
        try:
            async with asyncio.timeout(READ_SECONDS):
                return await self._workspace.first_message(asker.channel, asker.thread)
        except (*FAULTS, TimeoutError) as fault:
            why = (str(fault) or "timed out").rstrip(".")
            cause = f"I can't read this thread's first message: {why}."
            raise Mistake(cause, example="<backend> <id>", hint=OTHER_WAYS) from None

    def _is_command(self, text: str) -> bool:
        """Whether the words say by themselves what to do."""
        try:
            return not isinstance(parse(text, self._backends), commands.Help | commands.WatchParent)
        except Mistake:
            return False


def _texts_in(node: object) -> Iterator[str]:
    """Every text in a message, including the blocks and attachments that other apps use."""
    if isinstance(node, list):
        for child in node:
            yield from _texts_in(child)
    elif isinstance(node, dict):
        for name in "pretext", "title", "text", "value", "url":
            if isinstance(node.get(name), str) and node.get("type") != "button":
                yield node[name]
        for name in "text", "blocks", "attachments", "elements", "fields":
            yield from _texts_in(node.get(name))
