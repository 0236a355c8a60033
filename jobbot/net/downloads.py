"""Downloads result files. Anyone can supply their URLs, so only public addresses are reached."""

import asyncio
import socket
import string
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar
from urllib.parse import quote, urljoin, urlsplit

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from jobbot.backends.wire import retry_after
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.net.addresses import is_public, may_be_public, parse_address
from jobbot.net.transfer import (
    USER_AGENT,
    Proxies,
    TooLarge,
    network_fault,
    stream_body,
    tls_context,
)

T = TypeVar("T")
Keep = Callable[[AsyncIterable[bytes]], Awaitable[T]]

CONNECT_SECONDS = 5
LOOKUP_SECONDS = 2  # for a name that the proxy will resolve in any case
STALL_SECONDS = 10
DOWNLOAD_SECONDS = 300
MOST_REDIRECTS = 5

_REDIRECTS = (301, 302, 303, 307, 308)
_WORTH_RETRYING = (408, 425, 429)
_NOT_THERE = (403, 404)  # S3 answers 403 for a missing file, unless the bucket may be listed
_NOT_A_LINK = "the link is not a valid http or https address"
_PRIVATE = "the link leads to a private address"


class NotThere(GiveUp):
    """The link does not give the file. It has probably expired, but it may not be ready yet."""


class _PrivateAddress(OSError):
    """An OSError, so that aiohttp goes on to a host's other addresses."""


class Downloader:
    """Downloads files up to a size limit, and checks the address at every redirect."""

    def __init__(self, allow_hosts: Iterable[str], max_bytes: int) -> None:
        self._allowed = frozenset(map(_normalize_host, allow_hosts))
        self._max_bytes = max_bytes
        self._proxies = Proxies()
        # Behind a proxy, look-ups may hang. They must not take the threads of other work.
        self._lookups = ThreadPoolExecutor(thread_name_prefix="lookup")

    async def __aenter__(self) -> Self:
        # Two pools, so that an untrusted link never reuses a connection to a private address.
        self._guarded = _session(self._guarded_socket)
        self._unguarded = _session(None)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._guarded.close()
        await self._unguarded.close()
        self._lookups.shutdown(wait=False, cancel_futures=True)

    async def fetch(
        self, url: str, keep: Keep[T], trusted_headers: Mapping[str, str] | None = None
    ) -> T:
        """Hand the file's bytes to `keep` as they arrive, and return what it returns.

        Raises GiveUp or TryLater, worded to follow "Not copied: ".
        `trusted_headers` says that the URL is on a backend's own origin, which may be private.
        """
        try:
            async with asyncio.timeout(DOWNLOAD_SECONDS):
                return await self._follow(url, keep, trusted_headers)
        except TooLarge:
            limit = f"{self._max_bytes / 2**20:,g} MB"
            raise GiveUp(f"the file is larger than the limit of {limit}") from None
        except NeedsAdmin as error:
            raise GiveUp(str(error).removesuffix(".")) from None
        except aiohttp.ClientConnectorCertificateError as error:  # also a ValueError
            raise network_fault(error) from None
        except ValueError:
            raise GiveUp(_NOT_A_LINK) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            if isinstance(error.__cause__, _PrivateAddress):
                raise GiveUp(_PRIVATE) from None
            raise network_fault(error) from None

    async def _follow(
        self, link: str, keep: Keep[T], trusted_headers: Mapping[str, str] | None
    ) -> T:
        first = _exact_url(link)
        for _ in range(MOST_REDIRECTS + 1):
            url = _exact_url(link)
            if _origin(url) != _origin(first):
                trusted_headers = None  # for good, even if a later redirect leads back
            async with await self._get(url, trusted_headers) as response:
                if response.status not in _REDIRECTS or "location" not in response.headers:
                    return await keep(self._read(response))
                link = urljoin(str(url), response.headers["location"])
        raise GiveUp("the link redirects too many times")

    async def _get(
        self, url: URL, trusted_headers: Mapping[str, str] | None
    ) -> aiohttp.ClientResponse:
        host, trusted = url.raw_host or "", trusted_headers is not None
        choose_proxy = self._proxies.for_backend if trusted else self._proxies.for_link
        proxy = choose_proxy(url.scheme, host, url.explicit_port)
        admitted = trusted or _normalize_host(url.host or "") in self._allowed
        if proxy and not admitted:
            await self._check_for_proxy(host)
        # With a proxy, the socket leads to the proxy, which is usually at a private address.
        session = self._unguarded if admitted or proxy else self._guarded
        return await session.get(url, headers=trusted_headers, proxy=proxy, allow_redirects=False)

    async def _check_for_proxy(self, host: str) -> None:
        """Refuse a host that can be seen from here to be private. The proxy judges the rest."""
        if not may_be_public(host):
            raise GiveUp(_PRIVATE)
        lookup = asyncio.get_running_loop().run_in_executor(
            self._lookups, socket.getaddrinfo, host, None
        )
        try:
            found = await asyncio.wait_for(lookup, LOOKUP_SECONDS)
        except OSError:  # where a proxy is the only way out, public names often do not resolve
            return
        if not all(self._admits(str(address)) for *_, (address, *_) in found):
            raise GiveUp(_PRIVATE)

    def _admits(self, address: str) -> bool:
        return is_public(address) or _normalize_host(address) in self._allowed

    async def _read(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        if response.status == 407:
            raise TryLater("the proxy answered HTTP 407")
        if not 200 <= response.status < 300:
            reason = f"the link answered HTTP {response.status}"
            if response.status >= 500 or response.status in _WORTH_RETRYING:
                raise TryLater(reason, after=retry_after(response.headers))
            raise NotThere(reason) if response.status in _NOT_THERE else GiveUp(reason)
        size, body = 0, response.content.iter_any()
        async for chunk in stream_body(body, response.headers, self._max_bytes):
            size += len(chunk)
            yield chunk
        if not size:
            raise NotThere("the file is empty")

    def _guarded_socket(self, target: aiohttp.AddrInfoType) -> socket.socket:
        """Refuse a private address just before connecting, where DNS can no longer change it."""
        family, kind, protocol, _, (address, *_) = target
        if not self._admits(address):
            raise _PrivateAddress
        return socket.socket(family, kind, protocol)


def _session(socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
    resolver = aiohttp.ThreadedResolver()  # the system's, even where aiodns is installed
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, ssl=tls_context(), resolver=resolver, socket_factory=socket_factory
        ),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=STALL_SECONDS),
        headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )


def _exact_url(link: str) -> URL:
    """Parse a link, escaping only what cannot be sent: other changes break a signed URL."""
    parts = urlsplit(link.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise GiveUp(_NOT_A_LINK)
    origin = URL(f"{parts.scheme}://{parts.netloc}").origin()
    target = f"{parts.path}?{parts.query}" if parts.query else parts.path
    return URL(f"{origin}{quote(target, safe=string.punctuation)}", encoded=True)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


def _normalize_host(host: str) -> str:
    return str(parse_address(host) or host.lower().rstrip("."))
