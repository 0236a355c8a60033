"""Keeps each open page up to date: the whole workspace first, then each message that changes."""

import asyncio

from aiohttp import web

from jobbot.testing.slack import Message, SlackStandIn
from jobbot.testing.slack.wire import Json


class Updates:
    """Sends messages to each open page over a WebSocket."""

    def __init__(self, slack: SlackStandIn, introduction: Json) -> None:
        """`introduction` describes the workspace: its people, channels and sample jobs."""
        self._slack = slack
        self._introduction = introduction
        self.messages: dict[str, Message] = {}
        slack.observers.append(self._keep)

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        changes = asyncio.Queue[Message]()
        self._slack.observers.append(changes.put_nowait)
        sending = asyncio.create_task(self._send(socket, changes))
        try:
            await socket.receive()  # the page sends nothing, so this waits for it to close
        finally:
            self._slack.observers.remove(changes.put_nowait)
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
        return socket

    async def _send(self, socket: web.WebSocketResponse, changes: asyncio.Queue[Message]) -> None:
        messages = [_for_page(message) for message in self.messages.values()]
        await socket.send_json({"workspace": self._introduction, "messages": messages})
        while True:
            await socket.send_json({"messages": [_for_page(await changes.get())]})

    def _keep(self, message: Message) -> None:
        if message.deleted:
            del self.messages[_id(message)]
        else:
            self.messages[_id(message)] = message


def _id(message: Message) -> str:
    return message.ts if message.channel else f"home-{message.only_for}"


def _key(message: Message) -> str:
    """The key under which the bot stores a message that it posted."""
    return str((message.metadata or {}).get("event_payload", {}).get("key", ""))


def _for_page(message: Message) -> Json:
    return {
        "id": _id(message),
        "channel": message.channel,
        "ts": message.ts,
        "threadTs": message.thread_ts,
        "user": message.user,
        "blocks": message.shown_blocks,
        "edited": message.edits > 0,
        "onlyFor": message.only_for,
        "isCard": _key(message).endswith(":card"),
        "deleted": message.deleted,
        "pings": sorted(message.pings),
        "files": [
            {"id": file.id, "title": file.title, "mimetype": file.mimetype, "size": file.length}
            for file in message.files
        ],
    }
