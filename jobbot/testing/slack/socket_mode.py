"""Socket Mode: envelopes go out on any open socket, and each must be acknowledged in time."""

import asyncio
import random
import uuid

from aiohttp import WSCloseCode, WSMsgType, web

from jobbot.testing.slack.model import APP
from jobbot.testing.slack.wire import Json

ACK_TIME = 3.0
MOST_SOCKETS = 10
LARGEST_FRAME = 20_480  # bytes


class NotAcknowledged(Exception):
    """Slack would show the person an error: the app is not connected, or was too slow."""


class SocketMode:
    """Holds the app's WebSockets, and delivers envelopes on them."""

    def __init__(self) -> None:
        self.connected = asyncio.Event()
        self._sockets: dict[web.WebSocketResponse, web.Request] = {}
        self._acks: dict[str, asyncio.Future[Json]] = {}

    async def serve(self, request: web.Request) -> web.StreamResponse:
        if len(self._sockets) == MOST_SOCKETS:
            raise web.HTTPTooManyRequests(text="too_many_websockets")
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        hello = {"num_connections": len(self._sockets) + 1, "connection_info": {"app_id": APP}}
        await socket.send_json({"type": "hello"} | hello)
        self._sockets[socket] = request
        self.connected.set()
        try:
            async for frame in socket:
                if frame.type is not WSMsgType.TEXT:
                    continue
                if len(frame.data.encode()) > LARGEST_FRAME:
                    self._forget(socket)
                    await socket.close(code=WSCloseCode.MESSAGE_TOO_BIG)
                else:
                    self._take_ack(frame.json())
        except ConnectionError:
            pass  # the app died while its ping was being answered
        finally:
            self._forget(socket)
        return socket

    async def deliver(self, kind: str, payload: Json, **fields: object) -> Json:
        """Sends one envelope, and returns the payload of its ack."""
        if not self._sockets:
            raise NotAcknowledged("the app is not connected")
        envelope_id = str(uuid.uuid4())
        envelope = {"envelope_id": envelope_id, "type": kind, "payload": payload, **fields}
        envelope["accepts_response_payload"] = kind == "slash_commands"
        ack = self._acks[envelope_id] = asyncio.Future[Json]()
        try:
            async with asyncio.timeout(ACK_TIME):
                await random.choice(list(self._sockets)).send_json(envelope)
                return await ack
        except (TimeoutError, ConnectionError):
            raise NotAcknowledged(f"the app did not answer in {ACK_TIME:g} seconds") from None
        finally:
            del self._acks[envelope_id]

    def drop(self) -> None:
        """Cuts every socket without a close frame, as a network failure would."""
        for socket, request in list(self._sockets.items()):
            self._forget(socket)
            if request.transport:
                request.transport.abort()

    def _take_ack(self, frame: Json) -> None:
        ack = self._acks.get(frame.get("envelope_id", ""))
        if ack and not ack.done():
            ack.set_result(frame.get("payload") or {})

    def _forget(self, socket: web.WebSocketResponse) -> None:
        self._sockets.pop(socket, None)
        if not self._sockets:
            self.connected.clear()
