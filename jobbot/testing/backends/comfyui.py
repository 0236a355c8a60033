"""A stand-in for a recent ComfyUI server, which serves its own files and has no key of its own."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aiohttp import web

from jobbot.core.clock import Clock
from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor

_SAMPLER_NODE, _SAVE_NODE = "3", "9"
_STEPS = 20
_SOCKET_TICK = 0.25


class ComfyUI(Vendor):
    """Serves the queue, the history, saved files and the socket, and accepts and cancels jobs."""

    api_key = ""
    base_path = "/comfyui"

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.authorization = ""  # the header that a proxy in front of it requires, if any
        self.has_socket = True
        self.sockets: list[web.WebSocketResponse] = []  # those that are open

    async def restart(self) -> None:
        """Forget every job, and close the sockets."""
        for job in self.jobs.values():
            job.forget()
        for socket in list(self.sockets):
            await socket.close()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/queue", self._queue),
            web.get("/history/{id}", self.poll_handler(self._history)),
            web.get("/history", self._latest),
            web.post("/prompt", self._prompt),
            web.get("/ws", self._socket),
            web.get("/view", self._view),
            web.post("/api/jobs/{id}/cancel", self._cancel),
        ]

    def carries_key(self, request: web.Request) -> bool:
        return self.authorization in ("", request.headers.get("Authorization"))

    def refusal(self) -> web.Response:
        return web.Response(status=401, text="Unauthorized")  # as a proxy in front of it would

    def not_found(self) -> web.Response:
        return web.json_response({})

    def remembers(self, job: StandInJob) -> bool:
        dequeued = job.state is State.CANCELLED and job.started_at == job.ended_at
        return super().remembers(job) and not dequeued

    async def _queue(self, request: web.Request) -> web.Response:
        items: dict[State, list[Any]] = {State.RUNNING: [], State.QUEUED: []}
        for turn, job in enumerate(self.jobs.values()):
            # A scripted reply is served from the history, so its job is kept out of the queue.
            if job.state in items and self.remembers(job) and not job.is_scripted:
                job.count_poll()
                items[job.state].append(_item(turn, job))
        queue = {"queue_running": items[State.RUNNING], "queue_pending": items[State.QUEUED]}
        return web.json_response(queue)

    def _history(self, request: web.Request, job: StandInJob) -> web.Response:
        return web.json_response({job.id: _entry(job)} if job.state.ended else {})

    async def _latest(self, request: web.Request) -> web.Response:
        ended = [job for job in self.remembered() if job.state.ended]
        ended.sort(key=lambda job: job.ended_at)
        most = int(request.query.get("max_items", len(ended)))
        return web.json_response({job.id: _entry(job) for job in ended[::-1][:most][::-1]})

    async def _prompt(self, request: web.Request) -> web.Response:
        body = await request.json()
        if not body.get("prompt"):
            error = {"type": "no_prompt", "message": "No prompt provided", "details": ""}
            return web.json_response({"error": error, "node_errors": {}}, status=400)
        fields = {"input": body["prompt"], "client_id": body.get("client_id", "")}
        job = self.accept(body.get("prompt_id"), fields)
        return web.json_response({"prompt_id": job.id, "number": len(self.jobs), "node_errors": {}})

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if not self.has_socket:
            return web.Response(status=404)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        sending = asyncio.create_task(self._send_changes(socket))
        try:
            async for _ in socket:
                pass
        finally:
            sending.cancel()
            self.sockets.remove(socket)
        return socket

    async def _send_changes(self, socket: web.WebSocketResponse) -> None:
        """Send what an onlooker gets: `status` when the queue changes, and some `progress`."""
        queue, told = None, []
        with suppress(ConnectionError):
            while True:
                states = {job.id: job.state for job in self.remembered()}
                if states != queue:
                    remaining = sum(not state.ended for state in states.values())
                    status = {"status": {"exec_info": {"queue_remaining": remaining}}}
                    first = {"sid": "onlooker"} if queue is None else {}
                    await socket.send_json({"type": "status", "data": status | first})
                steps = list(self._steps())
                for step in steps:
                    if step not in told:
                        await socket.send_json({"type": "progress", "data": step})
                queue, told = states, steps
                await asyncio.sleep(_SOCKET_TICK)

    def _steps(self) -> Iterator[dict[str, Any]]:
        for job in self.remembered():
            if not job.plan.client_id and (value := int((job.progress or 0) * _STEPS)):
                yield {"value": value, "max": _STEPS, "prompt_id": job.id, "node": _SAMPLER_NODE}

    async def _view(self, request: web.Request) -> web.Response:
        job = self.jobs.get(("", request.query.get("subfolder", "")))
        images = dict(zip(_filenames(job), job.images, strict=True)) if job else {}
        if image := images.get(request.query.get("filename", "")):
            return web.Response(body=image, content_type="image/jpeg")
        return web.Response(status=404)

    async def _cancel(self, request: web.Request) -> web.Response:
        job = self.named_in(request)
        if not job or not self.remembers(job):
            return web.json_response({"cancelled": False})
        job.actions.append("cancel")
        had_ended = job.state.ended
        job.cancel()
        return web.json_response({"cancelled": not had_ended})


def _item(turn: int, job: StandInJob) -> list[Any]:
    extra_data = {"client_id": job.plan.client_id} if job.plan.client_id else {}
    return [turn, job.id, job.plan.input or _graph(job), extra_data, [_SAVE_NODE]]


def _graph(job: StandInJob) -> dict[str, Any]:
    sampling = {"seed": job.seed, "steps": _STEPS, "positive": ["6", 0]}
    saving = {"filename_prefix": "dusk", "images": [_SAMPLER_NODE, 0]}
    return {
        _SAMPLER_NODE: {"class_type": "KSampler", "inputs": sampling},
        "6": {"class_type": "CLIPTextEncode", "inputs": {"text": job.plan.prompt}},
        _SAVE_NODE: {"class_type": "SaveImage", "inputs": saving},
    }


def _entry(job: StandInJob) -> dict[str, Any]:
    succeeded = job.state is State.SUCCEEDED
    event, details = _last_event(job)
    messages = [
        ["execution_start", {"prompt_id": job.id, "timestamp": int(job.started_at * 1000)}],
        [event, {"prompt_id": job.id, "timestamp": int(job.ended_at * 1000), **details}],
    ]
    return {
        "prompt": _item(0, job),
        "outputs": _outputs(job) if succeeded else {},
        "status": {
            "status_str": "success" if succeeded else "error",
            "completed": succeeded,
            "messages": messages,
        },
    }


def _last_event(job: StandInJob) -> tuple[str, dict[str, Any]]:
    if job.state is State.SUCCEEDED:
        return "execution_success", {}
    node = {"node_id": _SAMPLER_NODE, "node_type": "KSampler"}
    if job.state is State.CANCELLED:
        return "execution_interrupted", node
    traceback = job.plan.traceback.splitlines(keepends=True)
    return "execution_error", node | {"exception_message": job.error, "traceback": traceback}


def _outputs(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    saved = [{"filename": name, "subfolder": job.id, "type": "output"} for name in _filenames(job)]
    return {_SAVE_NODE: {"images": saved, "text": [job.plan.text] if job.plan.text else []}}


def _filenames(job: StandInJob) -> list[str]:
    return [f"dusk_{number:05}_.jpg" for number in range(1, job.plan.images + 1)]
