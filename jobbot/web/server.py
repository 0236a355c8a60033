"""Runs the HTTP server."""

import contextlib
import os
from collections.abc import AsyncIterator, Iterable

from aiohttp import web
from aiohttp.typedefs import Handler

from jobbot.core.errors import NeedsAdmin
from jobbot.runtime import metrics
from jobbot.web.guard import HttpError

LARGEST_BODY = 1024 * 1024


@web.middleware
async def _unrouted_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    if unrouted := request.match_info.http_exception:
        error = "No route has this method and path. See /api/v1/openapi.json."
        allow = {name: unrouted.headers[name] for name in ["Allow"] if name in unrouted.headers}
        return HttpError(unrouted.status, "", error, **allow).response
    return await handler(request)


@web.middleware
async def _counting_bugs(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        metrics.BUGS.inc()
        raise


@contextlib.asynccontextmanager
async def serving(routes: Iterable[web.RouteDef], host: str, port: int) -> AsyncIterator[str]:
    """Serve the routes until the block ends, and yield the server's URL. Raises NeedsAdmin."""
    app = web.Application(
        client_max_size=LARGEST_BODY, middlewares=[_unrouted_as_json, _counting_bugs]
    )
    app.add_routes(routes)
    # No access log: a webhook's URL holds its token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            reason = _reason(error)
            raise NeedsAdmin(
                f"Cannot listen on {host} port {port}: {reason}. Change JOBBOT_HOST or JOBBOT_PORT."
            ) from None
        yield http_url(host, runner.addresses[0][1])
    finally:
        await runner.cleanup()


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _reason(error: OSError | UnicodeError) -> str:
    if isinstance(error, UnicodeError):
        return "it is not a valid host name"
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or "this machine has no such address"
