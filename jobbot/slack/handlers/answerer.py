"""Sends the answers that follow an ack. They are not stored, so one may be lost."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from jobbot.core.errors import TryLater
from jobbot.core.pacing import after_failures
from jobbot.core.watch import Asker
from jobbot.runtime.tasks import KeyedTasks
from jobbot.slack.api import FAULTS, Json, Refused, SlackApi, UnknownRefusal
from jobbot.slack.render import answers, lists
from jobbot.slack.render.blocks import Block, Draft

log = logging.getLogger(__name__)

TRIES = 3


class Answerer:
    """Each method returns at once, and sends in the background, with retries."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self.background = KeyedTasks[int]()
        self._serial = itertools.count()

    def start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.background.start(next(self._serial), work)

    def to_url(self, response_url: str, body: Json) -> None:
        self._send(partial(self._api.respond, response_url, body))

    def to_message(self, asker: Asker, draft: Draft) -> None:
        """Answer in the asker's thread if they have one, and else in their channel."""
        if draft.for_all:
            post = _post(asker, draft) | {"reply_broadcast": bool(asker.thread)}
            self._send(partial(self._api.call, "chat.postMessage", **post))
        else:
            self._send(partial(self._post_privately, asker, draft))

    def to_request(self, asker: Asker, draft: Draft) -> None:
        """Answer a command, a shortcut or a button in private, where it was used."""

        async def send() -> None:
            # A response URL can answer in a thread only for everyone to see.
            if asker.thread and not draft.replaces:
                with contextlib.suppress(Refused, UnknownRefusal):  # the URL needs no right to post
                    await self._post_privately(asker, draft)
                    return
            await self._api.respond(asker.response_url, answers.private(draft))

        self._send(send)

    def to_home(self, user: str, blocks: list[Block]) -> None:
        async def publish(shown: list[Block]) -> None:
            view = {"type": "home", "blocks": shown}
            await self._api.call("views.publish", user_id=user, view=view)

        async def send() -> None:
            try:
                await publish(blocks)
            except (Refused, UnknownRefusal):
                # Slack refuses the whole view over one picture, such as one that was deleted.
                if (plain := lists.without_pictures(blocks)) == blocks:
                    raise
                await publish(plain)

        self._send(send)

    async def _post_privately(self, asker: Asker, draft: Draft) -> None:
        await self._api.call("chat.postEphemeral", **_post(asker, draft), user=asker.user)

    def _send(self, send: Callable[[], Awaitable[object]]) -> None:
        async def attempts() -> None:
            for attempt in range(1, TRIES + 1):
                try:
                    await send()
                    return
                except FAULTS as fault:
                    if attempt == TRIES or not isinstance(fault, TryLater):
                        self._log_undelivered(fault)
                        return
                await asyncio.sleep(after_failures(attempt))

        self.start(attempts)

    def _log_undelivered(self, fault: Exception) -> None:
        cannot_post = self._api.scopes is not None and "chat:write" not in self._api.scopes
        advice = " The app lacks the chat:write scope. Run `jobbot doctor`." if cannot_post else ""
        log.warning("A private answer was not delivered: %s.%s", fault, advice)


def _post(asker: Asker, draft: Draft) -> Json:
    in_thread = {"thread_ts": asker.thread} if asker.thread else {}
    return {"channel": asker.channel, "text": draft.text, "blocks": draft.blocks, **in_thread}
