"""The HTTP server."""

import contextlib
import os
from collections.abc import AsyncIterator, Iterable

from aiohttp import web

from jobbot.core.errors import NeedsAdmin

LARGEST_BODY = 1024 * 1024


@contextlib.asynccontextmanager
async def serving(routes: Iterable[web.RouteDef], host: str, port: int) -> AsyncIterator[str]:
    """Yields the server's URL."""
    app = web.Application(client_max_size=LARGEST_BODY)
    app.add_routes(routes)
    # No access log: a webhook's URL holds its token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise NeedsAdmin(
                f"Cannot listen on {host} port {port}: {reason}. Change JOBBOT_HOST or JOBBOT_PORT."
            ) from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
