"""`jobbot demo`: serves the page on loopback until it is stopped."""

import asyncio
import threading
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from jobbot.core.errors import NeedsAdmin
from jobbot.demo.page.actions import Actions, explain_failures
from jobbot.demo.page.feed import Feed
from jobbot.demo.page.guard import add_security_headers, refuse_other_sites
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
    feed = Feed(world.slack, _introduction(world))
    await world.slack.command(world.grace, world.team_alerts, "subscribe")
    app = web.Application(middlewares=[refuse_other_sites, explain_failures])
    app.on_response_prepare.append(add_security_headers)
    app.add_routes(Actions(world, feed).routes())
    app.add_routes([web.get("/api/feed", feed.serve), web.get("/{name:[^/]*}", _static_file)])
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
        ],
        "samples": [
            {"name": name, "title": sample.title, "shows": sample.shows}
            for name, sample in SAMPLES.items()
        ],
    }
