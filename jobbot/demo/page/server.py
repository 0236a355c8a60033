"""Serves the demo's page on loopback, and keeps other sites in the same browser from using it."""

import asyncio
import threading
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from jobbot.core.errors import NeedsAdmin
from jobbot.demo.page.actions import Actions, explain_failures
from jobbot.demo.page.updates import Updates
from jobbot.demo.samples import SAMPLES
from jobbot.demo.world import World, open_world
from jobbot.testing.slack.wire import Json

STATIC = Path(__file__).with_name("static")

# Stated here because some systems' own tables call a script plain text, which a browser won't run.
_CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

_OWN_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' http://127.0.0.1:*; media-src 'self'; "  # the stand-ins' pictures
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


async def serve_demo(port: int, open_browser: bool) -> None:
    """Runs until cancelled. Port 0 takes any free port."""
    async with open_world(time.time) as world, serving_page(world, port) as url:
        print(f"The demo is at {url} (Ctrl-C stops it)", flush=True)
        if open_browser:
            # Some browsers return only when they are closed, and must not hold up our exit.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        await asyncio.Event().wait()


@asynccontextmanager
async def serving_page(world: World, port: int) -> AsyncIterator[str]:
    updates = Updates(world.slack, _introduction(world))
    await world.slack.command(world.grace, world.team_alerts, "subscribe")
    app = web.Application(middlewares=[_refuse_other_sites, explain_failures])
    app.on_response_prepare.append(_add_security_headers)
    app.add_routes(Actions(world, updates).routes())
    app.add_routes([web.get("/api/updates", updates.serve), web.get("/{name:[^/]*}", _static_file)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        yield await _listen(runner, port)
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, port: int) -> str:
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError:
        raise NeedsAdmin(f"Cannot listen on port {port}. Choose another with --port.") from None
    return f"http://127.0.0.1:{runner.addresses[0][1]}"


async def _static_file(request: web.Request) -> web.Response:
    files = {each.name: each for each in STATIC.iterdir()}
    file = files[request.match_info["name"] or "index.html"]
    content_type = _CONTENT_TYPES[file.suffix]
    return web.Response(body=file.read_bytes(), content_type=content_type, charset="utf-8")


def _introduction(world: World) -> Json:
    slack = world.slack
    return {
        "url": slack.team_url,
        "bot": slack.bot_user,
        "people": [{"id": user, "dm": slack.bot_dm(user)} for user in (world.ada, world.grace)],
        "names": slack.names,
        "channels": [
            {"id": world.renders, "topic": "Ask jobbot to follow a job"},
            {"id": world.team_alerts, "topic": "Where the team hears of failures"},
            {"id": world.studio, "topic": "Whatever is queued in ComfyUI"},
        ],
        "samples": [
            {"name": name, "title": sample.title, "shows": sample.shows}
            for name, sample in SAMPLES.items()
        ],
    }


@web.middleware
async def _refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A site can point its own name at this address, and is then its own origin: check the name.
    if request.host.partition(":")[0] not in _OWN_HOSTS:
        raise web.HTTPForbidden(text="Open the demo at 127.0.0.1 or localhost.")
    own_origin = f"http://{request.host}"
    if request.headers.get("Origin", own_origin) != own_origin:
        raise web.HTTPForbidden(text="The demo takes requests from its own page only.")
    return await handler(request)


async def _add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
