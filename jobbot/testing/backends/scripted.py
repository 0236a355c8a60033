"""Replies that depart from the plan: errors, garbage, delays and broken connections."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

Answer = Callable[[], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class Scripted:
    """A reply set by a test. With no status, body or JSON: the planned one, delayed or cut."""

    status: int = 200
    body: bytes | None = None
    json: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    cut: bool = False  # the connection closes halfway through the body
    lost: bool = False  # the request takes effect, and the connection closes with no reply

    async def serve(self, request: web.Request, planned: Answer) -> web.StreamResponse:
        await asyncio.sleep(self.delay)
        own = self._own_response()
        response = await planned() if own is None else own
        if self.lost and request.transport:
            request.transport.abort()
        if response.prepared:
            return response
        response.headers.update(self.headers)
        if self.cut and isinstance(response, web.Response):
            return await _send_half(request, response)
        return response

    def _own_response(self) -> web.Response | None:
        if self.json is not None:
            return web.json_response(text=json.dumps(self.json), status=self.status)
        if self.body is not None or self.status != 200:
            return web.Response(status=self.status, body=self.body)
        return None


async def _send_half(request: web.Request, whole: web.Response) -> web.StreamResponse:
    body = whole.body if isinstance(whole.body, bytes) else b""
    response = web.StreamResponse(status=whole.status, headers=whole.headers)
    response.content_length = max(len(body), 1)
    await response.prepare(request)
    await response.write(body[: len(body) // 2])
    if request.transport:
        request.transport.close()
    return response
