"""Reads a backend's WebSocket, with the proxy and TLS settings of its requests."""

import asyncio
from collections.abc import Callable

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from jobbot.backends.wire import Request
from jobbot.core.errors import TryLater
from jobbot.net.client import REQUEST_SECONDS
from jobbot.net.transfer import USER_AGENT, Proxies, network_fault, tls_context

LARGEST_FRAME = 8 * 1024 * 1024  # a preview may be a whole picture; a larger one closes the socket
LONGEST_TEXT = 64 * 1024  # a longer text frame is skipped
CLOSE_SECONDS = 1.0
PING_AFTER = 45.0  # of silence, which is less than most proxies allow


async def read_socket(request: Request, on_text: Callable[[str], None]) -> None:
    """Pass on each text frame until the socket closes. Raises TryLater or NeedsAdmin."""
    connector = aiohttp.TCPConnector(ssl=tls_context(), resolver=aiohttp.ThreadedResolver())
    session = aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": USER_AGENT},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS),  # for the handshake alone
        middlewares=[_refuse_redirect],
    )
    async with session, await _connect(session, request) as socket:
        async for frame in socket:
            if frame.type is aiohttp.WSMsgType.TEXT and len(frame.data) <= LONGEST_TEXT:
                on_text(frame.data)
            await asyncio.sleep(0)  # a flood of frames must leave time for other work


async def _connect(
    session: aiohttp.ClientSession, request: Request
) -> aiohttp.ClientWebSocketResponse:
    try:
        url = URL("http" + request.url.removeprefix("ws"))  # proxies are set for http and https
        return await session.ws_connect(
            url,
            headers=request.headers,
            proxy=Proxies().for_backend(url.scheme, url.host or "", url.explicit_port),
            timeout=aiohttp.ClientWSTimeout(ws_close=CLOSE_SECONDS),
            heartbeat=PING_AFTER,
            max_msg_size=LARGEST_FRAME,
        )
    except aiohttp.WSServerHandshakeError as error:
        raise TryLater(f"HTTP {error.status}, and no socket") from None
    except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
        raise network_fault(error) from None


async def _refuse_redirect(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Stop aiohttp from following a redirect, which could take credentials to another server."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise TryLater(f"HTTP {response.status}, and no socket")
    return response
