"""Serves result files on a port of its own, as a CDN would."""

import asyncio
import contextlib
from collections.abc import Iterable
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from jobbot.testing.backends.pictures import landscape
from jobbot.testing.backends.samples import video


class FileHost:
    """Serves the jobs' pictures, videos of any size, and any file that a test hosts."""

    def __init__(self) -> None:
        self.url = ""  # known once it listens
        self.latency = 0.0  # seconds before each reply begins
        self.bytes_per_second: float | None = None  # for each reply
        self.down = False  # every request gets a 503
        self.requests: list[str] = []  # the URL of each, answered or not
        self._hosted: dict[str, tuple[bytes, str]] = {}

    def routes(self) -> list[web.RouteDef]:
        handlers = {
            r"/results/dusk-{seed:\d{1,12}}.jpg": self._picture,
            r"/videos/{size:\d{1,12}}/clip-{number:\d{1,12}}.mp4": self._video,
            "/files/{name:.+}": self._file,
        }
        return [web.get(path, self._reachable(handler)) for path, handler in handlers.items()]

    def picture_url(self, seed: int) -> str:
        return f"{self.url}/results/dusk-{seed}.jpg"

    def video_url(self, number: int, size: int) -> str:
        """Where `samples.video(number, size)` is. It is made as it is sent, and never held."""
        return f"{self.url}/videos/{size}/clip-{number}.mp4"

    def host(self, name: str, data: bytes, content_type: str) -> str:
        self._hosted[name] = data, content_type
        return f"{self.url}/files/{quote(name)}"

    def _reachable(self, handler: Handler) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            self.requests.append(self.url + request.raw_path)
            if self.latency:
                await asyncio.sleep(self.latency)
            if self.down:
                return web.Response(status=503, text="Service Unavailable")
            return await handler(request)

        return handle

    async def _picture(self, request: web.Request) -> web.StreamResponse:
        return await self._whole(request, landscape(int(request.match_info["seed"])), "image/jpeg")

    async def _video(self, request: web.Request) -> web.StreamResponse:
        number, size = int(request.match_info["number"]), int(request.match_info["size"])
        return await self._stream(request, video(number, size), size, "video/mp4")

    async def _file(self, request: web.Request) -> web.StreamResponse:
        if request.match_info["name"] not in self._hosted:
            return web.Response(status=404, text="No such file")
        return await self._whole(request, *self._hosted[request.match_info["name"]])

    async def _whole(self, request: web.Request, data: bytes, kind: str) -> web.StreamResponse:
        if not self.bytes_per_second:
            return web.Response(body=data, headers={"Content-Type": kind})  # so it can be cut
        return await self._stream(request, [data], len(data), kind)

    async def _stream(
        self, request: web.Request, chunks: Iterable[bytes], size: int, kind: str
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": kind})
        response.content_length = size
        with contextlib.suppress(ConnectionError):  # the caller may give up
            await response.prepare(request)
            for chunk in chunks:
                await self._write(response, chunk)
        return response

    async def _write(self, response: web.StreamResponse, chunk: bytes) -> None:
        """Send at most a second's worth at a time, so that a slow host is never silent."""
        while chunk:
            speed = self.bytes_per_second
            piece = chunk[: max(int(speed), 1)] if speed else chunk
            await asyncio.sleep(len(piece) / speed if speed else 0)
            await response.write(piece)
            chunk = chunk[len(piece) :]
