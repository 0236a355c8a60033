"""A stand-in for a recent ComfyUI server, which serves its own files and asks for no key."""

from typing import Any

from aiohttp import web

from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor

_SAVE_NODE = "9"


class ComfyUI(Vendor):
    """Serves the queue, the history and saved files, and cancels jobs."""

    api_key = ""
    base_path = "/comfyui"

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/queue", self._queue),
            web.get("/history/{id}", self.poll_handler(self._history)),
            web.get("/view", self._view),
            web.post("/api/jobs/{id}/cancel", self._cancel),
        ]

    def carries_key(self, request: web.Request) -> bool:
        return True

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
    workflow = {_SAVE_NODE: {"class_type": "SaveImage", "inputs": {"filename_prefix": "dusk"}}}
    return [turn, job.id, workflow, {}, [_SAVE_NODE]]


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
    node = {"node_id": "3", "node_type": "KSampler"}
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
