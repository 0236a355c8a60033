"""The server that result links point to. It has a port of its own, as a CDN has a host."""

from urllib.parse import quote

from aiohttp import web

from jobbot.testing.backends.pictures import landscape


class FileServer:
    """Serves the generated pictures, and any file that a test hosts."""

    def __init__(self) -> None:
        self.url = ""  # known once it listens
        self._hosted: dict[str, tuple[bytes, str]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(r"/results/dusk-{seed:\d{1,12}}.jpg", self._picture),
            web.get("/files/{name:.+}", self._file),
        ]

    def picture_url(self, seed: int) -> str:
        return f"{self.url}/results/dusk-{seed}.jpg"

    def host(self, name: str, data: bytes, content_type: str) -> str:
        self._hosted[name] = data, content_type
        return f"{self.url}/files/{quote(name)}"

    async def _picture(self, request: web.Request) -> web.Response:
        picture = landscape(int(request.match_info["seed"]))
        return web.Response(body=picture, content_type="image/jpeg")

    async def _file(self, request: web.Request) -> web.Response:
        if request.match_info["name"] not in self._hosted:
            return web.Response(status=404, text="No such file")
        data, content_type = self._hosted[request.match_info["name"]]
        return web.Response(body=data, headers={"Content-Type": content_type})
