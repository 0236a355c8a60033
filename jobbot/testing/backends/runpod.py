"""A stand-in for RunPod serverless."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar

from aiohttp import web

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.snapshot import JobKey, State
from jobbot.testing.backends.job import Plan, StandInJob
from jobbot.testing.backends.vendor import Vendor, scripted_or

_PUBLIC_ENDPOINTS = {  # the word for each, and its price per image
    "seedream-v4-t2i": ("seedream", 0.027),
    "nano-banana-pro-edit": ("nano_banana", 0.14),
}
_STATUSES = {
    State.QUEUED: "IN_QUEUE",
    State.RUNNING: "IN_PROGRESS",
    State.SUCCEEDED: "COMPLETED",
    State.FAILED: "FAILED",
    State.CANCELLED: "CANCELLED",
    State.TIMED_OUT: "TIMED_OUT",
}
_RETENTION = 30 * MINUTE
_SYNC_RETENTION = MINUTE
_STEPS = 20
_STREAM_TICK_MS = 100
_LISTS, _LISTS_WITHIN = 10, 10.0  # for each endpoint, in seconds
ENDPOINT_LIST = "/api/v2/serverless"
WORKER_SECRET = "hf_standin_worker_secret"


class RunPod(Vendor):
    """Serves status, streams, lists and health, cancels and retries, and forgets old jobs."""

    api_key = "rpa_standin_runpod_key"
    base_path = "/v2"
    default_endpoint = "seedream-v4-t2i"
    id_suffix = "-u1"
    other_urls: ClassVar[Mapping[str, str]] = {"RUNPOD_API_BASE_URL": "/api"}

    workers: Mapping[str, int] | None = None  # by default, one idle and one per running job

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.names: dict[str, str] = {}  # the account's endpoints, by id
        self.may_list_endpoints = True
        self.endpoint_lists = 0
        self.endpoint_list_seconds = 0.0  # how long one takes
        self.lists_refused = 0  # for coming too fast
        self._listed_at = defaultdict[str, list[float]](list)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/{endpoint}/status/{id}", self.poll_handler(self._status)),
            web.get("/{endpoint}/stream/{id}", self._stream),
            web.post("/{endpoint}/cancel/{id}", self.action_handler("cancel", self._cancel)),
            web.post("/{endpoint}/retry/{id}", self.action_handler("retry", self._retry)),
            web.get("/{endpoint}/health", self._health),
            web.get("/{endpoint}/requests", self._requests),
            web.get(ENDPOINT_LIST, self._endpoints),
        ]

    def refusal(self) -> web.Response:
        return _problem(401, "Unauthorized", "invalid API key")

    def not_found(self) -> web.Response:
        return _problem(404, "Not Found", "job not found")

    def words(self, key: JobKey, plan: Plan) -> str:
        if plan.chunks:
            return f"stream {key.endpoint} {key.id}"
        if key.endpoint in _PUBLIC_ENDPOINTS:
            return f"{_PUBLIC_ENDPOINTS[key.endpoint][0]} {key.id}"
        return super().words(key, plan)

    def remembers(self, job: StandInJob) -> bool:
        kept_for = _SYNC_RETENTION if job.id.startswith("sync-") else _RETENTION
        return super().remembers(job) and self.clock() < job.ended_at + kept_for

    def _status(self, request: web.Request, job: StandInJob) -> web.Response:
        return web.json_response(_report(job))

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        if job := self.named_in(request):
            job.actions.append("stream")
        wait = request.query.get("wait", "10000")
        if not wait.isdecimal() or not 1000 <= int(wait) <= 300_000:
            return _problem(400, "Bad Request", "wait must be from 1000 to 300000")

        async def planned() -> web.Response:
            if not job or not self.remembers(job):
                return self.not_found()
            stream = [{"output": chunk} for chunk in await _wait_for_chunks(job, int(wait))]
            return web.json_response({"status": _STATUSES[job.state], "stream": stream})

        return await scripted_or(planned, request, job)

    def _cancel(self, request: web.Request, job: StandInJob) -> web.Response:
        job.cancel()
        return web.json_response({"id": job.id, "status": _STATUSES[job.state]})

    def _retry(self, request: web.Request, job: StandInJob) -> web.Response:
        if not job.state.failure:
            return _problem(400, "Bad Request", "only a failed or timed-out job can be retried")
        job.retry()
        return web.json_response({"id": job.id, "status": "IN_QUEUE"})

    async def _requests(self, request: web.Request) -> web.Response:
        endpoint, now = request.match_info["endpoint"], self.clock()
        recent = self._listed_at[endpoint]
        recent[:] = [at for at in recent if at > now - _LISTS_WITHIN]
        if len(recent) >= _LISTS:
            self.lists_refused += 1
            return _problem(429, "Too Many Requests", "rate limit exceeded")
        recent.append(now)
        requests = [
            {name: value for name, value in _report(job).items() if name not in ("output", "error")}
            for job in reversed(self.remembered(endpoint))
        ]
        return web.json_response({"requests": requests or None})

    async def _endpoints(self, request: web.Request) -> web.Response:
        self.endpoint_lists += 1
        await asyncio.sleep(self.endpoint_list_seconds)
        if not self.may_list_endpoints:
            return _problem(403, "Forbidden", "this key may not list endpoints")
        endpoints = [
            {"id": id, "name": name, "type": "QUEUE", "env": {"HF_TOKEN": WORKER_SECRET}}
            for id, name in self.names.items()
        ]
        return web.json_response({"endpoints": endpoints})

    async def _health(self, request: web.Request) -> web.Response:
        here = [job for job in self.jobs.values() if job.endpoint == request.match_info["endpoint"]]
        states = Counter(job.state for job in here)
        jobs = {
            "completed": states[State.SUCCEEDED],
            "failed": states[State.FAILED],
            "inProgress": states[State.RUNNING],
            "inQueue": states[State.QUEUED],
            "retried": sum("retry" in job.actions for job in here),
        }
        usual = {"idle": 1, "running": states[State.RUNNING]}
        workers = usual if self.workers is None else {"idle": 0, "running": 0, **self.workers}
        return web.json_response({"jobs": jobs, "workers": workers})


async def _wait_for_chunks(job: StandInJob, milliseconds: int) -> list[Any]:
    for _ in range(milliseconds // _STREAM_TICK_MS):
        if (chunks := job.take_chunks()) or job.state.ended:
            return chunks
        await asyncio.sleep(_STREAM_TICK_MS / 1000)
    return job.take_chunks()


def _report(job: StandInJob) -> dict[str, Any]:
    state = job.state
    report: dict[str, Any] = {"id": job.id, "status": _STATUSES[state]}
    if state in (State.RUNNING, State.SUCCEEDED, State.FAILED):
        report["delayTime"] = round((job.started_at - job.created_at) * 1000)
        report["workerId"] = f"{job.seed:08x}"
    if state in (State.SUCCEEDED, State.FAILED):
        report["executionTime"] = round((job.ended_at - job.started_at) * 1000)
        if job.plan.output is not None:
            report["output"] = job.plan.output
        elif state is State.SUCCEEDED and (output := _output(job)):
            report["output"] = output
    if state is State.FAILED:
        report["error"] = _error(job)
    if (progress := job.progress) is not None and job.endpoint not in _PUBLIC_ENDPOINTS:
        report["output"] = {"progress": f"{int(progress * _STEPS)}/{_STEPS}"}
    return report


def _output(job: StandInJob) -> dict[str, Any]:
    images, public = job.images_as_sent(), _PUBLIC_ENDPOINTS.get(job.endpoint)
    output: dict[str, Any] = {}
    if images and public:
        output["result"] = images[0] if len(images) == 1 else images
        output["cost"] = round(public[1] * len(images), 3)
    elif images:  # as worker-comfyui sends them
        kind = "base64" if job.plan.inline else "s3_url"
        output["images"] = [
            {"filename": f"dusk_{position:05}.jpg", "type": kind, "data": image}
            for position, image in enumerate(images, start=1)
        ]
        output["seed"] = job.seed
    if job.plan.text:
        output["text"] = [job.plan.text]
    if output and job.plan.prompt:
        output["prompt"] = job.plan.prompt
    return output


def _error(job: StandInJob) -> str:
    if not job.plan.traceback:
        return job.error
    # The worker SDK reports an uncaught exception as JSON inside the string.
    return json.dumps(
        {
            "error_type": "<class 'RuntimeError'>",
            "error_message": job.error,
            "error_traceback": job.plan.traceback,
            "hostname": "stand-in",
            "worker_id": f"{job.seed:08x}",
            "runpod_version": "1.12.0",
        }
    )


def _problem(status: int, title: str, detail: str) -> web.Response:
    return web.json_response({"status": status, "title": title, "detail": detail}, status=status)
