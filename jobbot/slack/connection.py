"""Getting Slack's requests to the Bolt app, over a socket or signed HTTP."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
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
from jobbot.slack.api import TOKEN_CHECK_GAP, Refused, SlackApi
from jobbot.slack.manifest import REQUIRED_SCOPES, SCOPES
from jobbot.slack.workspace import Identity, identify

log = logging.getLogger(__name__)

T = TypeVar("T")

TRIES_WHEN_NEW = 4
RECONNECT_SECONDS = 30  # a socket that is down for longer makes the bot unhealthy
ADDRESS_LASTS = 20
GRANT_SCOPES = (
    "Paste the output of `jobbot manifest` into the app's App Manifest page and reinstall."
)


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
                    f"Cannot reach Slack: {fault}. "
                    "Check the network, HTTPS_PROXY, SSL_CERT_FILE and SLACK_API_URL."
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


def missing_scopes(api: SlackApi) -> dict[str, str]:
    """Each scope that Slack says the bot token lacks, with a sentence on what that costs."""
    return {
        scope: f"The Slack app lacks the scope {scope}, which is needed for {feature}."
        for scope, feature in SCOPES.items()
        if api.scopes is not None and scope not in api.scopes
    }


def check_scopes(api: SlackApi, *, has_work: bool) -> None:
    """Log each missing scope. Raises NeedsAdmin for a required one, unless there is work to do."""
    for scope, cost in missing_scopes(api).items():
        if scope not in REQUIRED_SCOPES:
            log.warning("%s %s", cost, GRANT_SCOPES)
        elif has_work:
            log.error("%s %s Polling goes on, and messages wait.", cost, GRANT_SCOPES)
        else:
            raise NeedsAdmin(f"{cost} {GRANT_SCOPES}")


async def reach_socket_host(api: SlackApi, socket_url: str) -> None:
    """Raises NeedsAdmin unless the socket's host answers. It is not the Web API's host.

    The socket itself stays closed, since Slack would send it some of a running bot's commands.
    """
    assert api.client.session
    parts = urlsplit(socket_url)
    url = f"{parts.scheme.replace('ws', 'http')}://{parts.netloc}/"
    try:
        async with api.client.session.get(url, proxy=api.client.proxy, allow_redirects=False):
            pass
    except (ClientError, OSError, ValueError) as error:
        raise NeedsAdmin(
            f"Cannot reach {parts.hostname}, where commands come from ({type(error).__name__}). "
            "Let it through the firewall or proxy."
        ) from None


class Link:
    """The way in from Slack: a socket if there is an app token, and /slack/events if not."""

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
        missing = missing_scopes(self._api)
        faults = [self._api.token_fault, *(missing[s] for s in missing if s in REQUIRED_SCOPES)]
        down_for = 0 if self._down_since is None else steady_time() - self._down_since
        if self._refusal or down_for > RECONNECT_SECONDS:
            faults.append(await self.fault())
        return " ".join(filter(None, faults))

    @contextlib.asynccontextmanager
    async def leading_to(
        self, app: AsyncApp, *, patiently: bool, has_work: bool
    ) -> AsyncIterator[None]:
        self._app.set_result(app)
        if not self._app_token:
            yield
            return
        url = await self._first_address(patiently=patiently, has_work=has_work)
        handler = AsyncSocketModeHandler(app, self._app_token, ping_interval=5)
        socket = self._socket = handler.client
        socket.wss_uri, socket.proxy = url, self._api.client.proxy
        # The SDK has no hook for a reconnection, and keeps to itself why one fails.
        socket.issue_new_wss_url = self._next_address  # type: ignore[method-assign]
        socket.connect = partial(self._connect, socket)  # type: ignore[method-assign]
        try:
            await self._connect(socket)
            yield
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def _connect(self, socket: SocketModeClient) -> None:
        """Open the socket. The SDK would try one address for ever, but Slack's are temporary."""
        while True:
            try:
                async with asyncio.timeout(ADDRESS_LASTS):
                    await SocketModeClient.connect(socket)  # type: ignore[no-untyped-call]
            except TimeoutError:
                socket.wss_uri = None
            else:
                self._down_since = None
                return

    async def _first_address(self, *, patiently: bool, has_work: bool) -> str:
        """With work in hand, a refused app token must not stop the polling and the posting."""
        while True:
            try:
                return await reach(self._address, patiently=patiently)
            except NeedsAdmin:
                if not (has_work and self._refusal):
                    raise
                log.error("%s Watches go on, but no command can arrive.", self._refusal)
                await asyncio.sleep(TOKEN_CHECK_GAP)

    async def _next_address(self) -> str:
        if self._down_since is None:
            self._down_since = steady_time()
        try:
            return await self._address()
        except TryLater as fault:
            log.warning("Cannot reconnect to Slack: %s", fault)
            await asyncio.sleep(fault.after or 0)
            raise
        except (NeedsAdmin, Refused):
            log.error("%s No command can arrive.", self._refusal)
            raise

    async def _address(self) -> str:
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
        """Bolt checks the signature and its age."""
        app = await asyncio.shield(self._app)
        try:
            reply = await app.async_dispatch(await to_bolt_request(request))
        except (ValueError, TypeError, AttributeError, RecursionError):
            # It parses the body and the timestamp first.
            raise web.HTTPUnauthorized(text="Not a request from Slack.") from None
        return await to_aiohttp_response(reply)
