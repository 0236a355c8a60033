"""Polls and downloads through a proxy and over TLS, all on loopback."""

import base64
import os
import socket
import ssl
import subprocess
import threading

import pytest
import trustme

from jobbot.backends.wire import Request
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.net.client import BackendClient
from jobbot.net.downloads import Downloader
from jobbot.net.transfer import Proxies
from tests.net.raw_server import RawServer, joined, redirect, response, tunnel_to

FILE = response(b"picture")
LOGIN = "me:hunter%402"
AUTHORITY = trustme.CA()


async def download(url, allow=(), trusted_headers=None):
    async with Downloader(allow, max_bytes=1024) as downloader:
        return await downloader.fetch(url, joined, trusted_headers)


async def poll(url):
    def exchange():
        return (yield Request("GET", url)).body

    async with BackendClient(Scrubber([])) as client:
        return await client.run(exchange())


both = pytest.mark.parametrize("get", [poll, download])


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The names that resolve here. No look-up leaves the process."""
    known, real = {"intranet.test": "127.0.0.1"}, socket.getaddrinfo

    def resolve(host, port, family=0, type=0, proto=0, flags=0):
        return real(known.get(host, host), port, family, type, proto, socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    return known


@pytest.fixture
async def proxy(monkeypatch):
    async with RawServer(FILE) as server:
        for name in "HTTP_PROXY", "HTTPS_PROXY":
            monkeypatch.setenv(name, f"http://{LOGIN}@127.0.0.1:{server.port}")
        yield server


@pytest.fixture
async def secure():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("files.test").configure_cert(context)
    async with RawServer(response(b"over TLS"), tls=context) as server:
        yield server


@pytest.fixture
def authority_file(tmp_path):
    AUTHORITY.cert_pem.write_to_path(path := tmp_path / "ca.pem")
    return str(path)


@both
async def test_https_is_tunnelled_and_only_the_proxy_gets_its_password(
    get, proxy, secure, authority_file, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", authority_file)
    proxy.answers = [tunnel_to(secure)]
    assert await get("https://files.test/a.png") == b"over TLS"
    login = base64.b64encode(b"me:hunter@2").decode()
    assert proxy.requests[0].startswith("CONNECT files.test:443 ")
    assert login in proxy.requests[0]
    assert login not in secure.requests[0]


@both
async def test_an_unknown_authority_is_not_trusted(get, proxy, secure):
    proxy.answers = [tunnel_to(secure)]
    with pytest.raises(TryLater, match="certificate is not trusted"):
        await get("https://files.test/a.png")


@both
@pytest.mark.parametrize("with_file", [False, True])
async def test_a_folder_of_authorities_is_trusted(get, with_file, secure, tmp_path, monkeypatch):
    (folder := tmp_path / "authorities").mkdir()
    AUTHORITY.cert_pem.write_to_path(folder / f"{subject_hash(AUTHORITY)}.0")
    monkeypatch.setenv("SSL_CERT_DIR", str(folder))
    if with_file:
        trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(other))
    async with RawServer(tunnel_to(secure)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert await get("https://files.test/a.png") == b"over TLS"


def subject_hash(authority):
    """The name under which OpenSSL looks for a certificate in a folder."""
    command = ["openssl", "x509", "-noout", "-subject_hash"]
    return subprocess.check_output(command, input=authority.cert_pem.bytes()).decode().strip()


async def test_a_direct_connection_trusts_the_same_file(secure, names, authority_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", authority_file)
    names["files.test"] = "127.0.0.1"
    url = f"https://files.test:{secure.port}/"
    assert await poll(url) == await download(url, ["files.test"]) == b"over TLS"


@both
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_refused_login_is_the_proxys_word(get, scheme, proxy):
    proxy.answers = [response(status=407)]
    with pytest.raises(TryLater, match=r"^the proxy answered HTTP 407$"):
        await get(f"{scheme}://files.test/")


@both
@pytest.mark.parametrize("form", ["socks5://me:hunter2@{}", "me:hunter/2@{}", "me:1/hunter2@{}"])
async def test_a_malformed_proxy_is_named_without_its_password(get, form, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", form.format(f"127.0.0.1:{proxy.port}"))
    with pytest.raises((NeedsAdmin, GiveUp), match="HTTP_PROXY") as raised:
        await get("http://files.test/")
    assert "hunter" not in str(raised.value)


async def test_a_signed_url_reaches_the_proxy_byte_for_byte(proxy):
    url = "http://files.test/a%2Fb/../%7ec.png?Sig=x%2By%3d&empty="
    assert await download(url) == b"picture"
    assert proxy.requests[0].split()[1] == url


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "2130706433", "127.1", "0x7f.0.0.1", "0177.0.0.1", "127.0.0.1."),
        *("１２７.0.0.1", "%31%32%37.0.0.1", "[::ffff:127.0.0.1]", "[::127.0.0.1]"),
        *("a.localhost", "A.LOCALHOST.", "wiki", "db.internal", "nas.local", "intranet.test"),
    ],
)
async def test_a_private_host_is_not_asked_of_the_proxy_even_by_a_redirect(host, proxy):
    private = f"http://{host}:{proxy.port}/secret"
    proxy.answers = [redirect(private)]
    for url in private, "http://files.test/":
        with pytest.raises(GiveUp):
            await download(url)
    assert [request.split()[1] for request in proxy.requests] == ["http://files.test/"]


@pytest.mark.parametrize(
    ("host", "allowed"), [("nas.local", "nas.local"), ("intranet.test", "127.0.0.1")]
)
async def test_an_allowed_host_goes_through_the_proxy(host, allowed, proxy):
    assert await download(f"http://{host}/", [allowed]) == b"picture"


async def test_no_proxy_restores_the_direct_route_and_its_guard(proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "intranet.test")
    async with RawServer(response(b"direct")) as server:
        url = f"http://intranet.test:{server.port}/"
        with pytest.raises(GiveUp, match="private address"):
            await download(url)
        assert await download(url, ["intranet.test"]) == b"direct"
    assert not proxy.requests


async def test_a_backends_own_files_take_the_route_of_its_polls(proxy, names):
    names["comfy.localhost"] = "127.0.0.1"
    async with RawServer(response(b"direct")) as server:
        for host, expected in ("comfy.localhost", b"direct"), ("gpu.internal", b"picture"):
            url = f"http://{host}:{server.port}/"
            assert await poll(url) == await download(url, trusted_headers={}) == expected


async def test_a_look_up_that_hangs_does_not_stop_a_download(proxy, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("jobbot.net.downloads.LOOKUP_SECONDS", 0)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: released.wait(10))
    try:
        assert await download("http://files.test/") == b"picture"
    finally:
        released.set()


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (("https", "api.vendor.test", None), "http://proxy.test:3128"),
        (("http", "api.vendor.test", None), None),
        (("https", "gpu.corp.test", 8188), None),
        (("https", "notcorp.test", None), "http://proxy.test:3128"),
        (("https", "localhost", None), None),
        (("https", "::1", None), None),
    ],
)
def test_which_requests_go_through_the_proxy(target, expected):
    proxies = Proxies({"https": "proxy.test:3128", "no": "a, .corp.test"})
    assert proxies.for_link(*target) == proxies.for_backend(*target) == expected
