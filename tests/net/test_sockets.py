"""Reading a WebSocket, against servers that send exact bytes."""

import base64
import hashlib
import re

import pytest

from jobbot.backends.wire import Request
from jobbot.core.errors import TryLater
from jobbot.net.sockets import LARGEST_FRAME, LONGEST_TEXT, read_socket
from tests.net.raw_server import RawServer, redirect, response, tunnel_to
from tests.net.test_proxies import AUTHORITY, names, proxy, secure  # noqa: F401 (fixtures)

TEXT, BINARY, CLOSE = 0x81, 0x82, 0x88


def frame(kind, data=b""):
    length = bytes([len(data)]) if len(data) < 126 else b"\x7f" + len(data).to_bytes(8)
    return bytes([kind]) + length + data


def serve_socket(server, *frames):
    async def answer(writer):
        key = re.search(r"(?i)sec-websocket-key: (\S+)", server.requests[-1])[1]
        digest = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
        headers = {"sec_websocket_accept": base64.b64encode(digest).decode(), "content_length": ""}
        writer.write(response(status=101, upgrade="websocket", connection="upgrade", **headers))
        writer.write(b"".join(frames))

    server.answers = [answer]


async def texts(url):
    seen = []
    await read_socket(Request("GET", url, {"X-Token": "secret"}), seen.append)
    return seen


async def test_only_short_text_frames_are_passed_on():
    async with RawServer() as server:
        skipped = frame(BINARY, b"preview"), frame(TEXT, b"x" * (LONGEST_TEXT + 1))
        serve_socket(server, *skipped, frame(TEXT, b"hello"), frame(CLOSE))
        assert await texts(f"ws://127.0.0.1:{server.port}/ws") == ["hello"]


async def test_a_frame_that_is_too_large_ends_the_socket():
    async with RawServer() as server:
        serve_socket(server, frame(BINARY, bytes(LARGEST_FRAME + 1)), frame(TEXT, b"hello"))
        assert await texts(f"ws://127.0.0.1:{server.port}/ws") == []


async def test_a_server_that_answers_no_ping_is_left():
    async with RawServer() as server:
        serve_socket(server, frame(TEXT, b"hello"))
        assert await texts(f"ws://127.0.0.1:{server.port}/ws") == ["hello"]


async def test_a_redirect_is_not_followed():
    async with RawServer(response()) as other, RawServer(redirect(other.url)) as server:
        with pytest.raises(TryLater, match="302"):
            await texts(f"ws://127.0.0.1:{server.port}/ws")
        assert not other.requests


async def test_a_secure_socket_is_tunnelled_and_verified(proxy, secure, monkeypatch):  # noqa: F811
    proxy.answers = [tunnel_to(secure)]
    serve_socket(secure, frame(TEXT, b"hello"), frame(CLOSE))
    with pytest.raises(TryLater, match="not trusted"):
        await texts("wss://files.test/ws")
    with AUTHORITY.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        assert await texts("wss://files.test/ws") == ["hello"]
    assert "secret" in secure.requests[0] and "Proxy-Authorization" not in secure.requests[0]
    assert "Proxy-Authorization" in proxy.requests[-1] and "secret" not in proxy.requests[-1]
