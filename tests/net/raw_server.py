"""A loopback server that sends exactly the bytes it is told to, well formed or not."""

import asyncio
import contextlib
import re


def response(body=b"", status=200, **headers):
    fields = {"content_length": len(body)} | headers
    lines = [f"{name.replace('_', '-')}: {text}" for name, text in fields.items() if text != ""]
    return "\r\n".join([f"HTTP/1.1 {status} X", *lines, "", ""]).encode() + body


def redirect(location):
    return response(status=302, location=location)


def cut(data=b""):
    async def answer(writer):
        writer.write(data)
        writer.close()

    return answer


def drip(every):
    async def answer(writer):
        writer.write(response(content_length=1_000_000))
        while True:
            writer.write(b" ")
            await writer.drain()
            await asyncio.sleep(every)

    return answer


async def endless(writer):
    writer.write(response(content_length=""))
    while True:
        writer.write(b" " * 65536)
        await writer.drain()
        await asyncio.sleep(0)


def tunnel_to(server):
    """Answer a CONNECT as a proxy does, joining the caller to `server` whatever host it named."""

    async def answer(writer):
        reader, onward = await asyncio.open_connection(server.host, server.port)
        with contextlib.closing(onward):
            writer.transport.set_protocol(_Relay(onward))
            writer.write(response(content_length=""))
            while data := await reader.read(65536):
                writer.write(data)

    return answer


class _Relay(asyncio.Protocol):
    def __init__(self, onward):
        self.data_received = onward.write


class RawServer:
    """Each answer is bytes, or a function of the connection. The last one repeats."""

    def __init__(self, *answers, host="127.0.0.1", tls=None):
        self.answers, self.host, self.tls = list(answers), host, tls
        self.requests = []
        self.connections = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(
            self._serve, self.host, 0, backlog=512, ssl=self.tls
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http://{self.host}:{self.port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for connection in self.connections:
            connection.cancel()
        await asyncio.gather(*self.connections, return_exceptions=True)

    async def _serve(self, reader, writer):
        self.connections.append(asyncio.current_task())
        ended = asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                self.requests.append((head + body).decode())
                answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
                if callable(answer):
                    await answer(writer)
                else:
                    writer.write(answer)


async def joined(chunks):
    return b"".join([chunk async for chunk in chunks])
