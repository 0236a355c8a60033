import asyncio
import gzip
import os
import socket
import threading
import tracemalloc
import zlib

import pytest

from jobbot.backends.wire import Request
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.net.client import LARGEST_REPLY, BackendClient
from tests.net.raw_server import RawServer, cut, drip, endless, redirect, response

KEY = "rpa_0123456789abcdef"
MB = 1024 * 1024


def get(url):
    return (yield Request("GET", url, {"Authorization": f"Bearer {KEY}"}))


async def run(exchange, **options):
    async with BackendClient(Scrubber([KEY])) as client:
        return await client.run(exchange, **options)


async def reply_to(answer):
    async with RawServer(answer) as server:
        return await run(get(server.url))


async def fault_from(answer):
    with pytest.raises(TryLater) as raised:
        await reply_to(answer)
    return raised.value


async def test_an_exchange_of_two_requests_waits_its_turn_before_each():
    def exchange(url):
        first = yield Request("POST", f"{url}/tasks", {"X-Api-Key": KEY}, b'{"id":1}')
        second = yield Request("GET", f"{url}/{first.json()}")
        return second.status, second.body, second.headers["x-note"]

    async def wait_turn():
        turns.append(len(server.requests))

    turns = []
    async with RawServer(response(b'"next"'), response(b"down", 503, X_Note="hi")) as server:
        assert await run(exchange(server.url), before_request=wait_turn) == (503, b"down", "hi")
    assert turns == [0, 1]
    assert f"x-api-key: {KEY}" in server.requests[0]
    assert server.requests[0].endswith('{"id":1}')
    assert server.requests[1].startswith("GET /next ")
    assert len(server.connections) == 1


async def test_redirects_are_not_followed_and_cookies_are_not_kept():
    async with RawServer(response(set_cookie="a=b"), redirect("/elsewhere")) as server:
        url = f"http://localhost:{server.port}"
        async with BackendClient(Scrubber([])) as client:
            await client.run(get(url))
            assert (await client.run(get(url))).status == 302
    assert len(server.requests) == 2
    assert "cookie" not in server.requests[1].lower()


async def test_requests_never_queue_for_a_connection():
    everyone = asyncio.Barrier(150)

    async def answer(writer):
        await everyone.wait()
        writer.write(response())

    async with RawServer(answer) as server, BackendClient(Scrubber([])) as client:
        await asyncio.gather(*(client.run(get(server.url)) for _ in range(150)))
    assert len(server.connections) == 150


async def test_a_dropped_read_is_reported_and_never_sent_again():
    async with (
        RawServer(response(b"one"), cut(), response(b"three")) as server,
        BackendClient(Scrubber([])) as client,
    ):
        await client.run(get(server.url))
        with pytest.raises(TryLater, match=r"^the connection dropped$") as raised:
            await client.run(get(server.url))
    assert not raised.value.unsent
    assert len(server.requests) == 2


async def test_a_refused_connection_is_known_to_be_unsent():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(TryLater, match=r"^could not connect$") as raised:
            await run(get(f"http://127.0.0.1:{deaf.getsockname()[1]}/?key={KEY}"))
    assert raised.value.unsent


async def test_429_carries_the_wait_that_was_asked_for():
    fault = await fault_from(response(b"slow down", 429, retry_after=7))
    assert (fault.after, fault.unsent) == (7, True)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (cut(response(b'{"sta', content_length=50)), "the reply was cut short"),
        (
            cut(response(b"5\r\nhello\r\n", content_length="", transfer_encoding="chunked")),
            "the reply was cut short",
        ),
        (
            response(gzip.compress(b"hello")[:-6], content_encoding="gzip"),
            "the reply was cut short",
        ),
        (response(b"hello", content_encoding="gzip"), "the reply could not be decompressed"),
        (b"SSH-2.0-OpenSSH_9.2\r\n\r\n", "the reply was not valid HTTP"),
        (response(content_length=LARGEST_REPLY + 1), "the reply is larger than 64 MB"),
        (endless, "the reply is larger than 64 MB"),
    ],
    ids=["cut", "cut chunks", "cut gzip", "false gzip", "not HTTP", "announced", "endless"],
)
async def test_a_broken_reply_gives_a_plain_reason(answer, reason):
    fault = await fault_from(answer)
    assert (str(fault), fault.unsent) == (reason, False)


@pytest.mark.parametrize("answer", [b"", drip(every=2)], ids=["silent", "dripping"])
async def test_one_deadline_covers_the_whole_request(answer):
    fault = await fault_from(answer)
    assert (str(fault), fault.unsent) == ("the reply took too long", False)
    assert asyncio.get_running_loop().time() == pytest.approx(30, abs=1)


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
    ],
)
async def test_compressed_replies_arrive_whole(encoding, compress):
    body = os.urandom(50_000) + bytes(3 * MB)
    assert (await reply_to(response(compress(body), content_encoding=encoding))).body == body


async def test_a_gzip_bomb_stays_under_a_memory_cap():
    gigabyte = gzip.compress(bytes(16 * MB)) * 64
    tracemalloc.start()
    try:
        fault = await fault_from(response(gigabyte, content_encoding="gzip"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert str(fault) == "the reply is larger than 64 MB"
    assert peak < 1.5 * LARGEST_REPLY


@pytest.mark.parametrize(("padding", "on_loop"), [(0, True), (MB, False)])
async def test_an_echoed_key_is_hidden_and_large_replies_leave_the_loop(padding, on_loop):
    def exchange(url):
        reply = yield Request("GET", url)
        return reply.body.strip(), threading.current_thread() is threading.main_thread()

    async with RawServer(response(f"bad key {KEY}".encode() + b" " * padding)) as server:
        assert await run(exchange(server.url)) == (b"bad key [hidden]", on_loop)


def failing(url, error):
    yield Request("GET", url)
    raise error


async def test_an_adapters_bug_is_logged_and_says_nothing_about_the_job(caplog):
    async with RawServer(response()) as server:
        with pytest.raises(TryLater, match="could not be understood"):
            await run(failing(server.url, KeyError("status")))
    assert "KeyError: 'status'" in caplog.text


@pytest.mark.parametrize("error", [NeedsAdmin("key"), GiveUp("no"), TryLater("HTTP 502")])
async def test_an_adapters_own_verdict_passes_through(error):
    async with RawServer(response()) as server:
        with pytest.raises(type(error)) as raised:
            await run(failing(server.url, error))
    assert raised.value is error


async def test_the_environments_proxy_is_used_but_never_for_loopback(monkeypatch):
    async with RawServer(response(b"proxied")) as proxy, RawServer(response(b"direct")) as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert (await run(get("http://backend.test/status"))).body == b"proxied"
        assert (await run(get(server.url))).body == b"direct"
    assert proxy.requests[0].startswith("GET http://backend.test/status ")


async def test_a_proxy_that_is_not_http_is_a_wrong_setting(monkeypatch):
    async with RawServer(response()) as proxy:
        monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(NeedsAdmin, match="HTTP_PROXY"):
            await run(get("http://backend.test/"))
