"""Getting Slack's requests to the Bolt app, over a socket or signed HTTP."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.pacing import after_failures
from jobbot.slack.api import TOKEN_CHECK_GAP, Refused, SlackApi
from jobbot.slack.workspace import Identity, identify

log = logging.getLogger(__name__)

T = TypeVar("T")

TRIES_WHEN_NEW = 4


async def reach(call: Callable[[], Awaitable[T]], *, patiently: bool) -> T:
    """A bot with work in hand sits out an outage. A new one more likely has a wrong setting."""
    failures = 0
    while True:
        try:
            return await call()
        except Refused as refusal:
            raise NeedsAdmin(f"{refusal} at start-up. Run `jobbot doctor` for the fix.") from None
        except TryLater as fault:
            failures += 1
            if not patiently and failures == TRIES_WHEN_NEW:
                raise NeedsAdmin(
                    f"Cannot reach Slack: {fault}. Check the network and SLACK_API_URL."
                ) from None
            log.log(
                logging.WARNING if patiently else logging.DEBUG, "Cannot reach Slack: %s", fault
            )
            await asyncio.sleep(fault.after or after_failures(failures) / 2)


async def sign_in(api: SlackApi, *, patiently: bool, has_work: bool) -> Identity:
    """With work in hand, a refused token must not stop the polling: results expire."""
    while True:
        try:
            return await reach(lambda: identify(api), patiently=patiently)
        except NeedsAdmin as fault:
            if not (has_work and api.token_fault):
                raise
            log.error("%s Polling goes on, and messages wait.", fault)
            await asyncio.sleep(TOKEN_CHECK_GAP)


class Link:
    """The way in from Slack: a socket if there is an app token, and /slack/events if not."""

    def __init__(self, api: SlackApi, app_token: str) -> None:
        self._api, self._app_token = api, app_token
        self._app: asyncio.Future[AsyncApp] = asyncio.Future()
        self._socket: AsyncSocketModeHandler | None = None

    def routes(self) -> list[web.RouteDef]:
        return [] if self._app_token else [web.post("/slack/events", self._receive)]

    async def fault(self) -> str:
        if self._app_token:
            is_up = self._socket is not None and await self._socket.client.is_connected()
        else:
            is_up = self._app.done()
        return "" if is_up else "not connected"

    @contextlib.asynccontextmanager
    async def leading_to(self, app: AsyncApp, *, patiently: bool) -> AsyncIterator[None]:
        self._app.set_result(app)
        if not self._app_token:
            yield
            return
        # The SDK would try a bad token for ever, so the first address is ours to ask for.
        url = await reach(lambda: self._api.socket_url(self._app_token), patiently=patiently)
        socket = self._socket = AsyncSocketModeHandler(app, self._app_token, ping_interval=5)
        socket.client.wss_uri, socket.client.proxy = url, self._api.client.proxy
        try:
            await socket.connect_async()  # type: ignore[no-untyped-call]
            yield
        finally:
            await socket.close_async()  # type: ignore[no-untyped-call]

    async def _receive(self, request: web.Request) -> web.StreamResponse:
        """Bolt checks the signature and its age."""
        app = await asyncio.shield(self._app)
        try:
            reply = await app.async_dispatch(await to_bolt_request(request))
        except (ValueError, TypeError, AttributeError, RecursionError):
            # It parses the body and the timestamp first.
            raise web.HTTPUnauthorized(text="Not a request from Slack.") from None
        return await to_aiohttp_response(reply)
