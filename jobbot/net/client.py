"""Sends a backend's requests over HTTP, with time-outs, size limits and secrets removed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Generic, Self, TypeVar

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from httpx_aiohttp import AiohttpTransport

from jobbot.backends.wire import Exchange, Reply, Request, retry_after
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater, Unreadable
from jobbot.core.secrets import Scrubber
from jobbot.net.transfer import (
    LARGE_BODY,
    USER_AGENT,
    Proxies,
    TooLarge,
    network_fault,
    read_body,
    tls_context,
)
from jobbot.runtime import metrics
from jobbot.runtime.tasks import LARGEST_ON_LOOP, steady_time

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_SECONDS = 10
REQUEST_SECONDS = 30  # from connecting to the body's last byte
LARGEST_REPLY = 64 * 1024 * 1024  # after decompression
LARGEST_CACHED_REQUEST = 4096
LARGEST_429 = 64 * 1024
LARGE_AT_ONCE = 4  # from one host, so that a slow host holds up no other

_USUAL_HEADERS = {"user-agent": USER_AGENT, "accept": "*/*", "accept-encoding": "gzip"}


@dataclass(frozen=True)
class _Finished(Generic[T]):
    result: T


class BackendClient:
    """Runs exchanges: sends each request that one yields, and hands it the reply.

    It uses httpx's transport directly, since httpx's client adds only cookies, redirects and CPU.
    """

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._proxies = Proxies()
        self._transports: dict[str | None, AiohttpTransport] = {}  # by proxy
        self._large_slots = defaultdict[bytes, asyncio.Semaphore](
            lambda: asyncio.Semaphore(LARGE_AT_ONCE)
        )
        # One large reply is parsed at a time: parsed JSON can be thirty times its text, and
        # several threads would be no faster.
        self._large_parse = asyncio.Lock()
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        resolver = aiohttp.ThreadedResolver()  # the system's, as for downloads
        self._session = aiohttp.ClientSession(
            # The poller bounds concurrency. A limit here would be a second, hidden queue.
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=30, ssl=tls_context(), resolver=resolver
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[_never_resend],
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def run(
        self, exchange: Exchange[T], before_request: Callable[[], Awaitable[object]] | None = None
    ) -> T:
        """Run the exchange to its result. Raises TryLater, or the exchange's own error."""
        step = self._advance(exchange, None)
        while isinstance(step, Request):
            if before_request:
                await before_request()
            # Start one request in each turn of the event loop, so that commands never wait long.
            async with self._starting:
                await asyncio.sleep(0)
            async with AsyncExitStack() as slots:
                step = await self._read(exchange, await self._send(step, slots))
        return step.result

    async def _read(self, exchange: Exchange[T], reply: Reply) -> Request | _Finished[T]:
        if len(reply.body) <= LARGEST_ON_LOOP:
            return self._advance(exchange, reply)
        async with self._large_parse if len(reply.body) > LARGE_BODY else nullcontext():
            return await asyncio.to_thread(self._advance, exchange, reply)

    def _advance(self, exchange: Exchange[T], reply: Reply | None) -> Request | _Finished[T]:
        """Hand the exchange a reply, and return its next request or its result."""
        try:
            if reply is None:
                return next(exchange)
            return exchange.send(replace(reply, body=self._scrubber.bytes(reply.body)))
        except StopIteration as stop:
            return _Finished(stop.value)
        except (TryLater, NeedsAdmin, GiveUp, Mistake):
            raise
        except Exception:
            # A bug of ours says nothing about the job, and must not stop other jobs' polls.
            metrics.BUGS.inc()
            log.exception("A backend's adapter failed")
            raise TryLater("the reply could not be understood") from None

    async def _send(self, request: Request, slots: AsyncExitStack) -> Reply:
        """Send one request. A large reply keeps one of its host's slots until `slots` closes."""
        outgoing = _to_httpx(request)
        try:
            async with asyncio.timeout(REQUEST_SECONDS) as deadline:
                when_large = partial(self._take_large_slot, outgoing.url, slots, deadline)
                return await self._transfer(outgoing, when_large, request.read_wait)
        except TooLarge:
            raise Unreadable(f"the reply is larger than {LARGEST_REPLY >> 20} MB") from None
        except httpx.TransportError as error:
            # httpx calls a dropped connection a ConnectError. Only the cause tells them apart.
            raise network_fault(error.__cause__ or error) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            raise network_fault(error) from None

    async def _take_large_slot(
        self, url: httpx.URL, slots: AsyncExitStack, deadline: asyncio.Timeout
    ) -> None:
        deadline.reschedule(None)  # our own queue does not count against the backend
        await slots.enter_async_context(self._large_slots[url.netloc])
        deadline.reschedule(steady_time() + REQUEST_SECONDS)

    async def _transfer(
        self,
        request: httpx.Request,
        when_large: Callable[[], Awaitable[None]],
        read_wait: Callable[[bytes], float | None] | None,
    ) -> Reply:
        response = await self._transport_for(request.url).handle_async_request(request)
        try:
            headers = dict(response.headers.items())
            assert isinstance(response.stream, httpx.AsyncByteStream)
            if response.status_code == 429:
                metrics.RATE_LIMITED.labels("backend").inc()
                wait = retry_after(headers)
                if wait is None and read_wait:
                    with suppress(TooLarge):
                        wait = read_wait(await read_body(response.stream, headers, LARGEST_429))
                raise TryLater("rate limited (HTTP 429)", after=wait, unsent=True)
            if response.status_code == 407:
                raise TryLater("the proxy answered HTTP 407", unsent=True)
            body = await read_body(response.stream, headers, LARGEST_REPLY, when_large)
            return Reply(response.status_code, body, headers)
        finally:
            await response.aclose()

    def _transport_for(self, url: httpx.URL) -> AiohttpTransport:
        proxy = self._proxies.for_backend(url.scheme, url.host, url.port)
        if proxy not in self._transports:
            self._transports[proxy] = AiohttpTransport(
                client=self._session,
                verify=tls_context(),
                proxy=httpx.Proxy(proxy) if proxy else None,
            )
        return self._transports[proxy]


def _to_httpx(request: Request) -> httpx.Request:
    size = len(request.body or b"") + sum(map(len, request.headers.values()))
    build = _build if size <= LARGEST_CACHED_REQUEST else _build.__wrapped__
    return build(request.method, request.url, tuple(request.headers.items()), request.body)


@lru_cache(maxsize=512)
def _build(
    method: str, url: str, headers: tuple[tuple[str, str], ...], body: bytes | None
) -> httpx.Request:
    """Build a request. Cached, since httpx is slow at it and a job's polls are all the same."""
    try:
        return httpx.Request(
            method,
            url,
            headers=_USUAL_HEADERS | {name.lower(): text for name, text in headers},
            content=body,
            extensions={"timeout": {"connect": CONNECT_SECONDS}},
        )
    except (httpx.InvalidURL, UnicodeError):
        raise TryLater("the request's address or key is malformed", unsent=True) from None


async def _never_resend(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Stop aiohttp from repeating a GET on a dropped connection, which hides lost stream text."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error
