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
from jobbot.slack.api import Refused, SlackApi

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


@contextlib.asynccontextmanager
async def socket_mode(
    app: AsyncApp, api: SlackApi, app_token: str, *, patiently: bool
) -> AsyncIterator[AsyncSocketModeHandler]:
    # The SDK would try a bad token for ever, so the first address is ours to ask for.
    url = await reach(lambda: api.socket_url(app_token), patiently=patiently)
    handler = AsyncSocketModeHandler(app, app_token, ping_interval=5)
    handler.client.wss_uri, handler.client.proxy = url, api.client.proxy
    try:
        await handler.connect_async()  # type: ignore[no-untyped-call]
        yield handler
    finally:
        await handler.close_async()  # type: ignore[no-untyped-call]


class SignedHttp:
    """The handler for /slack/events. Bolt checks the signature and its age."""

    def __init__(self) -> None:
        self.app: asyncio.Future[AsyncApp] = asyncio.Future()  # set once Slack has been reached

    async def handle(self, request: web.Request) -> web.StreamResponse:
        app = await asyncio.shield(self.app)
        try:
            reply = await app.async_dispatch(await to_bolt_request(request))
        except (ValueError, TypeError, AttributeError, RecursionError):
            # Bolt parses the body and the timestamp before it checks the signature.
            raise web.HTTPUnauthorized(text="Not a request from Slack.") from None
        return await to_aiohttp_response(reply)
