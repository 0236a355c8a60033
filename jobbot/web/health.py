"""/healthz, which is open to all and so names no job, person or channel."""

from collections.abc import Callable, Mapping

from aiohttp import web

Faults = Callable[[], Mapping[str, str]]  # for each part, what is wrong with it, or ""


def routes(faults: Faults) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        parts = faults()
        well = not any(parts.values())
        body = {"ok": well} | {part: fault or "ok" for part, fault in parts.items()}
        return web.json_response(body, status=200 if well else 503)

    return [web.get("/healthz", healthz)]
