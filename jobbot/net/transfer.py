"""What the HTTP clients share: proxies, TLS, reading a body within a limit, and naming errors."""

import asyncio
import functools
import io
import os
import ssl
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
import httpx
from yarl import URL

from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.net.addresses import is_loopback

USER_AGENT = "jobbot"
LARGE_BODY = 1024 * 1024

_SLICE = 256 * 1024
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class TooLarge(Exception):
    """The body passed its limit, and the rest was not read."""


def tls_context() -> ssl.SSLContext:
    """Trust the authorities in SSL_CERT_FILE and SSL_CERT_DIR or, with neither, the usual ones."""
    return _trusting(os.getenv("SSL_CERT_FILE") or None, os.getenv("SSL_CERT_DIR") or None)


@functools.cache  # loading the authorities is slow
def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return httpx.create_ssl_context()


async def read_body(
    chunks: AsyncIterable[bytes],
    headers: Mapping[str, str],
    most: int,
    when_large: Callable[[], Awaitable[object]] | None = None,
) -> bytes:
    """The decompressed body. No more than about `most` bytes are ever held.

    Reading goes past LARGE_BODY only once `when_large` has returned.
    """
    body = io.BytesIO()  # hands over its contents without copying them
    async for chunk in stream_body(chunks, headers, most):
        if when_large and body.tell() <= LARGE_BODY < body.tell() + len(chunk):
            await when_large()
        body.write(chunk)
    return body.getvalue()


async def stream_body(
    chunks: AsyncIterable[bytes], headers: Mapping[str, str], most: int
) -> AsyncIterator[bytes]:
    """The decompressed body, as it arrives. Raises TooLarge past `most` bytes."""
    encoding = headers.get("content-encoding", "").strip().lower()
    length = headers.get("content-length", "")
    if length.isdecimal() and int(length) > most:
        raise TooLarge
    if encoding in ("gzip", "x-gzip", "deflate"):
        chunks = _decompress(chunks)
    elif encoding in ("br", "zstd"):
        raise TryLater("the reply was compressed in a way that we did not ask for")
    async for chunk in chunks:
        if (most := most - len(chunk)) < 0:
            raise TooLarge
        yield chunk


async def scrubbed_pieces(
    chunks: AsyncIterable[bytes], scrubber: Scrubber, size: int
) -> AsyncIterator[bytes]:
    """Gather chunks into pieces of about `size` bytes, with the secrets removed."""
    scrub, gathered = scrubber.in_pieces().scrub, bytearray()
    async for chunk in chunks:
        gathered += chunk
        if len(gathered) >= size:
            yield await asyncio.to_thread(scrub, bytes(gathered))
            gathered.clear()
    yield await asyncio.to_thread(scrub, bytes(gathered), last=True)


async def _decompress(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Decompress each chunk in slices, since it may expand a thousandfold."""
    stream = None
    async for chunk in chunks:
        while chunk:
            if stream is None or stream.eof:  # gzip allows several members in a row
                stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                yield stream.decompress(chunk, _SLICE)
            except zlib.error:
                raise TryLater("the reply could not be decompressed") from None
            if chunk := stream.unused_data if stream.eof else stream.unconsumed_tail:
                await asyncio.sleep(0)
    if stream and not stream.eof:
        raise TryLater("the reply was cut short")


def network_fault(error: BaseException) -> TryLater:
    """Describe a network error without aiohttp's message, which contains the signed URL."""
    match error:
        case aiohttp.ClientProxyConnectionError():
            return TryLater("could not connect to the proxy", unsent=True)
        case aiohttp.ClientHttpProxyError():
            return TryLater(f"the proxy answered HTTP {error.status}", unsent=True)
        case aiohttp.ClientConnectorDNSError():
            return TryLater("the host name was not found", unsent=True)
        case aiohttp.ClientConnectorCertificateError():
            return TryLater("the server's certificate is not trusted", unsent=True)
        case aiohttp.ClientConnectorError():
            return TryLater("could not connect", unsent=True)
        case aiohttp.ConnectionTimeoutError():
            return TryLater("connecting took too long", unsent=True)
        case TimeoutError():
            return TryLater("the reply took too long")
        case aiohttp.ClientPayloadError():
            return TryLater("the reply was cut short")
        case aiohttp.ClientConnectionError() | OSError():
            return TryLater("the connection dropped")
        case _:
            return TryLater("the reply was not valid HTTP")


class Proxies:
    """The proxy settings, read from the environment unless given."""

    def __init__(self, settings: Mapping[str, str] | None = None) -> None:
        """`settings` holds HTTPS_PROXY under "https", NO_PROXY under "no", and so on."""
        self._settings = getproxies_environment() if settings is None else settings

    def for_link(self, scheme: str, host: str, port: int | None) -> str | None:
        """The proxy's URL, or None to connect directly. Raises NeedsAdmin for a malformed one."""
        proxy = self._settings.get(scheme) or self._settings.get("all")
        if not proxy or is_loopback(host):
            return None
        if proxy_bypass_environment(f"{host}:{port}" if port else host, self._settings):
            return None
        with suppress(ValueError):
            url = URL(proxy if "://" in proxy else f"http://{proxy}")
            # An @ after the host is the end of a password that was not escaped.
            if url.scheme in ("http", "https") and url.host and "@" not in str(url.relative()):
                return str(url)
        # The value is not quoted, since it may hold a password.
        raise NeedsAdmin("HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must look like http://host:port.")

    def for_backend(self, scheme: str, host: str, port: int | None) -> str | None:
        """As `for_link`, but a backend at a name such as comfy.localhost is on this machine."""
        is_here = host.rstrip(".").endswith(".localhost")
        return None if is_here else self.for_link(scheme, host, port)
