import asyncio
import gzip

import pytest

from jobbot.core.errors import GiveUp, TryLater
from jobbot.net.downloads import Downloader
from tests.net.raw_server import RawServer, cut, drip, endless, joined, redirect, response

MB = 1024 * 1024
KEY = {"Authorization": "Bearer backend-key"}
FILE = response(b"picture")


async def fetch(url, trusted_headers=None, allow=("127.0.0.1",)):
    async with Downloader(allow, max_bytes=MB) as downloader:
        return await downloader.fetch(url, joined, trusted_headers)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0x7f.0.0.1", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_before_connecting(host):
    async with RawServer(FILE) as server:
        with pytest.raises(GiveUp, match=r"^the link leads to a private address$"):
            await fetch(f"http://{host}:{server.port}/a.png", allow=())
    assert not server.connections


@pytest.mark.parametrize("host", ["2130706433", "127.1", "0177.0.0.1", "１２７.0.0.1"])
async def test_odd_spellings_of_an_address_get_no_further(host):
    async with RawServer(FILE) as server:
        with pytest.raises(GiveUp):
            await fetch(f"http://{host}:{server.port}/a.png", allow=())
    assert not server.connections


@pytest.mark.parametrize(
    ("host", "allowed"),
    [("127.0.0.1", "127.0.0.1"), ("localhost", "LocalHost"), ("localhost", "127.0.0.1")],
)
async def test_a_private_host_is_admitted_by_name_or_by_address(host, allowed):
    async with RawServer(FILE) as server:
        assert await fetch(f"http://{host}:{server.port}/a.png", allow=[allowed]) == b"picture"


async def test_each_redirect_is_checked_again():
    async with (
        RawServer(FILE, host="127.0.0.3") as private,
        RawServer(redirect("/moved"), redirect(private.url)) as allowed,
    ):
        with pytest.raises(GiveUp, match="private address"):
            await fetch(allowed.url)
    assert len(allowed.requests) == 2
    assert not private.connections


async def test_five_redirects_are_followed_and_no_more():
    async with RawServer(*[redirect("on")] * 5, FILE, redirect("on")) as server:
        assert await fetch(server.url) == b"picture"
        with pytest.raises(GiveUp, match="redirects too many times"):
            await fetch(server.url)
    assert len(server.requests) == 12


async def test_a_backends_own_origin_is_admitted_and_gets_its_headers():
    async with RawServer(redirect("/file"), FILE) as backend, Downloader((), MB) as downloader:
        assert await downloader.fetch(backend.url, joined, KEY) == b"picture"
        with pytest.raises(GiveUp, match="private address"):
            await downloader.fetch(backend.url, joined)  # though a connection is still open
        assert await downloader.fetch(backend.url, joined, {}) == b"picture"
    assert ["backend-key" in request for request in backend.requests] == [True, True, False]


async def test_trust_does_not_reach_another_port_of_the_same_host():
    async with RawServer(FILE) as neighbour, RawServer(redirect(neighbour.url)) as backend:
        with pytest.raises(GiveUp, match="private address"):
            await fetch(backend.url, KEY, allow=())
    assert not neighbour.connections


async def test_another_origin_gets_no_key_and_cannot_send_us_back_with_it():
    async with RawServer(host="127.0.0.2") as cdn, RawServer(redirect(cdn.url), FILE) as backend:
        cdn.answers = [redirect(f"{backend.url}/account")]
        with pytest.raises(GiveUp, match="private address"):
            await fetch(backend.url, KEY, allow=["127.0.0.2"])
    assert "backend-key" not in cdn.requests[0]
    assert len(backend.requests) == 1


async def test_a_signed_url_goes_byte_for_byte():
    target = "/a%2Fb/../%7ec//d+e.png?Sig=x%2By%3d&k=a:b/c~|[]&empty=&%41"
    async with RawServer(host="127.0.0.1") as server:
        server.answers = [redirect(server.url + target), FILE]
        await fetch(f"{server.url}{target}#fragment")
    assert [request.split()[1] for request in server.requests] == [target, target]


async def test_spaces_and_accents_in_a_link_are_escaped():
    async with RawServer(FILE) as server:
        await fetch(f"{server.url}/café 1.png")
    assert server.requests[0].startswith("GET /caf%C3%A9%201.png ")


async def test_loopback_needs_no_proxy_and_no_cookie_is_kept(monkeypatch):
    async with (
        RawServer(response(b"proxied")) as proxy,
        RawServer(response(status=302, location="/b", set_cookie="a=b"), FILE) as server,
    ):
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert await fetch(f"http://localhost:{server.port}") == b"picture"
    assert "cookie" not in server.requests[1].lower()


@pytest.mark.parametrize(
    "link", ["file:///a.png", "ftp://127.0.0.1/a", "a.png", "http://", "http://[", "http://a:b/"]
)
async def test_only_http_links_are_fetched(link):
    with pytest.raises(GiveUp, match="not a valid http or https address"):
        await fetch(link)


async def test_a_file_of_exactly_the_limit_is_fetched():
    async with RawServer(response(bytes(MB))) as server:
        assert await fetch(server.url) == bytes(MB)


TOO_LARGE = GiveUp("the file is larger than the limit of 1 MB")
FAULTS = {
    "announced": (response(content_length=MB + 1), TOO_LARGE),
    "endless": (endless, TOO_LARGE),
    "gzip": (response(gzip.compress(bytes(MB + 1)), content_encoding="gzip"), TOO_LARGE),
    "empty": (response(), GiveUp("the file is empty")),
    "expired": (response(b"<Error/>", 403), GiveUp("the link answered HTTP 403")),
    "busy": (response(status=429), TryLater("the link answered HTTP 429")),
    "down": (response(status=503), TryLater("the link answered HTTP 503")),
    "cut": (cut(response(b"pic", content_length=7)), TryLater("the reply was cut short")),
}


@pytest.mark.parametrize(("answer", "expected"), FAULTS.values(), ids=FAULTS)
async def test_a_fault_says_whether_to_try_again_and_why(answer, expected):
    async with RawServer(answer) as server:
        with pytest.raises(type(expected)) as raised:
            await fetch(server.url)
    assert str(raised.value) == str(expected)


@pytest.mark.parametrize(("every", "limit"), [(60, 10), (5, 300)], ids=["stalled", "dripping"])
async def test_a_slow_download_is_dropped(every, limit):
    async with RawServer(drip(every)) as server:
        with pytest.raises(TryLater, match="took too long"):
            await fetch(server.url)
    assert asyncio.get_running_loop().time() == pytest.approx(limit, abs=1.5)
