"""Carries out `feed` and `queue`."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import assert_never

from jobbot.backends.base import Lists, ShowsQueue
from jobbot.core import commands
from jobbot.core.errors import Mistake
from jobbot.core.feed import Source
from jobbot.core.watch import Asker
from jobbot.slack.handlers.answerer import Answerer
from jobbot.slack.handlers.channels import asking_slack, require_access
from jobbot.slack.render import feeds, queues
from jobbot.slack.render.blocks import Draft
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker
from jobbot.tracker.queues import Queues

QUEUE_SECONDS = 0.8  # a slower answer follows the ack
MOST_QUEUES = 8


class FeedHandlers:
    """Each method returns the answer. Raises Mistake."""

    def __init__(
        self, tracker: Tracker, workspace: Workspace, queues: Queues, answerer: Answerer
    ) -> None:
        self._tracker, self._workspace, self._backends = tracker, workspace, workspace.backends
        self._queues, self._answerer = queues, answerer

    async def run(self, asker: Asker, command: commands.FeedCommand, *, is_reply: bool) -> Draft:
        ctx = self._workspace.render_context(asker)
        match command:
            case commands.StartFeed(source):
                source = self._listable(source)
                async with asking_slack():
                    await self._require_admin(asker.user)
                    await require_access(self._workspace, asker.channel)
                return feeds.started(ctx, await self._tracker.feeds.start(asker, source))
            case commands.StopFeeds(source):
                if source.scope and isinstance(backend := self._backends.get(source[0]), Lists):
                    source = source._replace(scope=backend.scope(source.scope))
                return feeds.stopped(ctx, await self._tracker.feeds.stop(asker.channel, source))
            case commands.ListFeeds():
                found = await self._tracker.feeds.of_channel(asker.channel)
                ctx = await self._workspace.context_with_names((f.started_by for f in found), asker)
                return feeds.listing(ctx, found)
            case commands.ShowQueue(source):
                reader = asker if is_reply else replace(asker, thread="")
                send = (
                    self._answerer.to_request if asker.response_url else self._answerer.to_message
                )
                return await self._queue(asker, source, lambda draft: send(reader, draft))
            case _:
                assert_never(command)

    def _listable(self, source: Source) -> Source:
        backend = self._backends.get(source.backend)
        if not isinstance(backend, Lists):
            raise Mistake(
                f"{self._backends.title(source.backend)} cannot list its jobs, so it has no feed.",
                hint=f"Have its webhook, or your script, call jobbot's `/hooks/{source.backend}` "
                "with `channel=` instead. docs/api.md says how.",
            )
        return Source(source.backend, _scope(backend, "feed", source))

    async def _require_admin(self, user: str) -> None:
        if user not in self._tracker.policy.admins and not await self._workspace.is_admin(user):
            raise Mistake(
                "Only an admin may start a feed, since it shows a whole account's work here.",
                hint="Ask an admin or owner of this workspace, or someone in `JOBBOT_ADMINS`.",
            )

    async def _queue(
        self, asker: Asker, named: Source, send_late: Callable[[Draft], None]
    ) -> Draft:
        sources = [self._with_queue(named)] if named.backend else await self._usual_queues(asker)

        async def read() -> Draft:
            found = await asyncio.gather(*(self._queues.read(asker, each) for each in sources))
            ctx = self._workspace.render_context(asker)
            return queues.queues(ctx, found, may_be_more=not named.backend)

        reading = asyncio.create_task(read())
        await asyncio.wait([reading], timeout=QUEUE_SECONDS)
        if reading.done():
            return reading.result()

        async def answer_late() -> None:
            send_late(await reading)

        self._answerer.start(answer_late)
        return Draft.of("Asking. The answer will follow here.")

    def _with_queue(self, source: Source) -> Source:
        backend = self._backends.get(source.backend)
        if not isinstance(backend, ShowsQueue):
            cause = f"{self._backends.title(source.backend)} does not tell what is in its queue."
            raise Mistake(cause, example="list", hint="That shows the jobs that I am watching.")
        return Source(source.backend, _scope(backend, "queue", source))

    async def _usual_queues(self, asker: Asker) -> list[Source]:
        """The queues of this channel's feeds, and of the backends that need no endpoint."""
        fed = [feed.source for feed in await self._tracker.feeds.of_channel(asker.channel)]
        sources = []
        for source in *fed, *(Source(backend.name, "") for backend in self._backends.on):
            with contextlib.suppress(Mistake):
                sources.append(self._with_queue(source))
        return list(dict.fromkeys(sources))[:MOST_QUEUES]


def _scope(backend: Lists | ShowsQueue, command: str, source: Source) -> str:
    """The scope in its canonical form. A Mistake's example gets the command's name."""
    try:
        return backend.scope(source.scope)
    except Mistake as mistake:
        raise Mistake(
            mistake.cause,
            hint=mistake.hint or f"The order is: {command} {source.backend} <endpoint or model>",
            example=mistake.example,
        ) from None
