"""Makes a loopback server answer as late as a distant one."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler


def delayed(handler: Handler, latency: Callable[[], float]) -> Handler:
    """Wait half of the latency before the handler acts, and half before its reply leaves."""

    async def handle(request: web.Request) -> web.StreamResponse:
        if not (one_way := latency() / 2):
            return await handler(request)
        await asyncio.sleep(one_way)
        response = await handler(request)
        await asyncio.sleep(one_way)
        return response

    return handle
