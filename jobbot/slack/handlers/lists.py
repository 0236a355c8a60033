"""Answers `list`, fills the Home tab, and turns the pages of both."""

import asyncio
import contextlib
from datetime import datetime
from zoneinfo import ZoneInfo

from jobbot.core.commands import ListJobs
from jobbot.core.listing import Section
from jobbot.core.watch import Asker
from jobbot.slack.api import FAULTS
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import lists
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.lists import PageRequest
from jobbot.slack.workspace import Workspace
from jobbot.store.search import Criteria, Latest
from jobbot.tracker import Tracker
from jobbot.tracker.listing import Reader

MOST_WORDS = 10
SLACK_SECONDS = 0.5  # a list does without a fact from Slack rather than wait longer


class ListHandlers:
    """Each method returns the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._listing, self._workspace = tracker.listing, workspace

    async def run(self, asker: Asker, command: ListJobs) -> Draft:
        return await self._show(asker, PageRequest(command))

    async def home(self, user: str) -> Draft:
        return await self._show(Asker(user), PageRequest())

    async def pressed(self, press: Press) -> Draft:
        """Show the page that a button names, with what the person who pressed it may see."""
        return await self._show(press.asker, PageRequest.read(press.value))

    async def _show(self, asker: Asker, request: PageRequest) -> Draft:
        reader, command = self._reader(asker), request.command
        if asker.channel and command != ListJobs():
            zone = await self._zone(asker.user) if command.today else "UTC"
            ctx = await self._workspace.context_with_names(command.people, asker)
            words = command.search.split()[:MOST_WORDS]
            criteria = Criteria(
                words,
                command.states,
                command.stuck,
                people=command.people + (asker.user,) * command.mine,
                since=_midnight(ctx.now, zone) if command.today else None,
                endpoints={word: ctx.backends.endpoint_names.containing(word) for word in words},
            )
            page = await self._listing.page(reader, criteria, request.cursor)
            return lists.matches(ctx, request, page, zone)
        ctx = self._workspace.render_context(asker)
        pages = {
            each: await self._listing.page(reader, Latest(each is Section.OPEN), request.cursor)
            for each in ([request.section] if request.section else Section)
        }
        if asker.channel:
            return lists.latest(ctx, request, pages)
        pages = {each: await self._listing.for_home(asker.user, pages[each]) for each in pages}
        return lists.home(ctx, request, pages)

    def _reader(self, asker: Asker) -> Reader:
        known: dict[str, bool] = {}

        async def is_public(channel: str) -> bool:
            if channel not in known:
                known[channel] = False
                with contextlib.suppress(*FAULTS, TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        known[channel] = await self._workspace.is_public(channel)
            return known[channel]

        deadline = asyncio.get_running_loop().time() + 2 * SLACK_SECONDS
        return Reader(asker, is_public)

    async def _zone(self, user: str) -> str:
        with contextlib.suppress(*FAULTS, TimeoutError):
            async with asyncio.timeout(SLACK_SECONDS):
                return await self._workspace.time_zone(user)
        return "UTC"  # the answer names the zone, so the person sees this


def _midnight(now: float, zone: str) -> float:
    local = datetime.fromtimestamp(now, ZoneInfo(zone))
    return local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).timestamp()
