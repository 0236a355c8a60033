"""Connects to Slack at start-up, and delivers its requests over Socket Mode or signed HTTP."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from aiohttp import ClientError, web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.pacing import after_failures
from jobbot.runtime.tasks import steady_time
from jobbot.slack.api import TOKEN_CHECK_GAP, Refused, SlackApi, proxy_for
from jobbot.slack.manifest import GRANT_SCOPES, OPTIONAL_SCOPES, REQUIRED_SCOPES, missing_scopes
from jobbot.slack.workspace import Identity, identify

log = logging.getLogger(__name__)


RECONNECT_SECONDS = 30  # a socket that is down for longer makes the bot unhealthy
CONNECT_SECONDS = 20  # for one socket URL, before another is asked for

T = TypeVar("T")

TRIES_WHEN_NEW = 4
MESSAGES_WAIT = "Polling goes on, and messages wait."


@dataclass(frozen=True)
class Startup:
    """Makes the first calls to Slack. Raises NeedsAdmin if a failure should stop the start."""

    has_watches: bool  # so it waits out an outage; a new bot more likely has a wrong setting
    has_work: bool  # so it waits out a refused token too: results expire unless polling goes on

    async def sign_in(self, api: SlackApi) -> Identity:
        """Find out who the bot is, and log each scope that it lacks."""
        identity = await self.reach(lambda: identify(api), lambda: api.token_fault, MESSAGES_WAIT)
        for scope, cost in missing_scopes(api.scopes).items():
            if scope in OPTIONAL_SCOPES:
                log.info("%s %s", cost, GRANT_SCOPES)
            elif scope not in REQUIRED_SCOPES:
                log.warning("%s %s", cost, GRANT_SCOPES)
            elif self.has_work:
                log.error("%s %s %s", cost, GRANT_SCOPES, MESSAGES_WAIT)
            else:
                raise NeedsAdmin(f"{cost} {GRANT_SCOPES}")
        return identity

    async def reach(
        self, call: Callable[[], Awaitable[T]], token_fault: Callable[[], str], meanwhile: str
    ) -> T:
        """Call until Slack agrees. `meanwhile` tells the log what a refused token costs."""
        while True:
            try:
                return await self._until_answered(call)
            except NeedsAdmin:
                if not (self.has_work and token_fault()):
                    raise
                log.error("%s %s", token_fault(), meanwhile)
                await asyncio.sleep(TOKEN_CHECK_GAP)

    async def _until_answered(self, call: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        while True:
            try:
                return await call()
            except Refused as refusal:
                fix = "Run `jobbot doctor` for the fix."
                raise NeedsAdmin(f"{refusal} at start-up. {fix}") from None
            except TryLater as fault:
                failures += 1
                if not self.has_watches and failures == TRIES_WHEN_NEW:
                    fix = "Check the network, HTTPS_PROXY, SSL_CERT_FILE and SLACK_API_URL."
                    raise NeedsAdmin(f"Cannot reach Slack: {fault}. {fix}") from None
                level = logging.WARNING if self.has_watches else logging.DEBUG
                log.log(level, "Cannot reach Slack: %s", fault)
                await asyncio.sleep(fault.after or after_failures(failures) / 2)


async def reach_socket_host(api: SlackApi, socket_url: str) -> None:
    """Raises NeedsAdmin unless the socket's host answers. It is not the Web API's host.

    The socket itself stays closed, since Slack would send it some of a running bot's commands.
    """
    assert api.client.session
    parts = urlsplit(socket_url)
    url = f"{parts.scheme.replace('ws', 'http')}://{parts.netloc}/"
    try:
        async with api.client.session.get(url, proxy=proxy_for(url), allow_redirects=False):
            pass
    except (ClientError, OSError, ValueError) as error:
        raise NeedsAdmin(
            f"Cannot reach {parts.hostname}, where commands come from ({type(error).__name__}). "
            "Let it through the firewall or proxy."
        ) from None


class Connection:
    """Receives over a socket if there is an app token, and at /slack/events if not."""

    def __init__(self, api: SlackApi, app_token: str) -> None:
        self._api, self._app_token = api, app_token
        self._app: asyncio.Future[AsyncApp] = asyncio.Future()
        self._socket: SocketModeClient | None = None
        self._refusal = ""  # of the app token, when it was last used
        self._down_since: float | None = steady_time()

    def routes(self) -> list[web.RouteDef]:
        return [] if self._app_token else [web.post("/slack/events", self._receive)]

    async def fault(self) -> str:
        """Why a command could not arrive at this moment, or an empty string."""
        if self._app_token:
            is_up = self._socket is not None and await self._socket.is_connected()
        else:
            is_up = self._app.done()
        return "" if is_up else self._refusal or "not connected"

    async def lasting_fault(self) -> str:
        """What is wrong with a token, a scope or the connection, apart from a short break."""
        missing = missing_scopes(self._api.scopes)
        faults = [self._api.token_fault, *(missing[s] for s in missing if s in REQUIRED_SCOPES)]
        down_for = 0 if self._down_since is None else steady_time() - self._down_since
        if self._refusal or down_for > RECONNECT_SECONDS:
            faults.append(await self.fault())
        return " ".join(filter(None, faults))

    @contextlib.asynccontextmanager
    async def delivering_to(self, app: AsyncApp, startup: Startup) -> AsyncIterator[None]:
        """Connect, and hand Slack's requests to `app` until the block ends."""
        self._app.set_result(app)
        if not self._app_token:
            yield
            return
        meanwhile = "Watches go on, but no command can arrive."
        url = await startup.reach(self._new_url, lambda: self._refusal, meanwhile)
        handler = AsyncSocketModeHandler(app, self._app_token, ping_interval=5)
        socket = self._socket = handler.client
        socket.wss_uri, socket.proxy = url, proxy_for(url)
        # The SDK has no hook for a reconnection, and does not report why one fails.
        socket.issue_new_wss_url = partial(self._reconnect_url, socket)  # type: ignore[method-assign]
        socket.connect = partial(self._connect, socket)  # type: ignore[method-assign]
        try:
            await self._connect(socket)
            yield
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def _connect(self, socket: SocketModeClient) -> None:
        """Open the socket. The SDK would try one URL for ever, but Slack's URLs expire."""
        while True:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await SocketModeClient.connect(socket)  # type: ignore[no-untyped-call]
            except TimeoutError:
                socket.wss_uri = None
            else:
                self._down_since = None
                return

    async def _reconnect_url(self, socket: SocketModeClient) -> str:
        if self._down_since is None:
            self._down_since = steady_time()
        try:
            url = await self._new_url()
        except TryLater as fault:
            log.warning("Cannot reconnect to Slack: %s", fault)
            await asyncio.sleep(fault.after or 0)
            raise
        except (NeedsAdmin, Refused):
            log.error("%s No command can arrive.", self._refusal)
            raise
        socket.proxy = proxy_for(url)
        return url

    async def _new_url(self) -> str:
        """Ask Slack for a socket URL, and note why if it refuses the app token."""
        try:
            url = await self._api.socket_url(self._app_token)
        except NeedsAdmin as fault:
            self._refusal = str(fault)
            raise
        except Refused as refusal:
            self._refusal = f"Slack refused SLACK_APP_TOKEN ({refusal.code})."
            raise
        self._refusal = ""
        return url

    async def _receive(self, request: web.Request) -> web.StreamResponse:
        """Hand an HTTP request to Bolt, which checks its signature and its age."""
        app = await asyncio.shield(self._app)
        try:
            reply = await app.async_dispatch(await to_bolt_request(request))
        except (ValueError, TypeError, AttributeError, RecursionError):
            # Bolt parses the body and the timestamp before it checks them.
            raise web.HTTPUnauthorized(text="Not a request from Slack.") from None
        return await to_aiohttp_response(reply)
