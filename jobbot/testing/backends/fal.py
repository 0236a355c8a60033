"""A stand-in for fal's queue, where a failure shows only when the result is asked for."""

import base64
from collections.abc import Mapping
from typing import Any, ClassVar

from aiohttp import web

from jobbot.core.clock import HOUR
from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor, iso_time, query_time, step_log

_STATUS_CODES = {
    State.SUCCEEDED: 200,
    State.FAILED: 422,
    State.CANCELLED: 499,
    State.TIMED_OUT: 504,
}


class Fal(Vendor):
    """Serves a request's status and result, cancels it, and lists those that have ended."""

    api_key = "standin-fal-id:standin-fal-secret"
    base_path = "/fal"
    default_endpoint = "fal-ai/flux"
    other_urls: ClassVar[Mapping[str, str]] = {"FAL_API_URL": "/api"}

    def routes(self) -> list[web.RouteDef]:
        path = "/{endpoint:.+}/requests/{id}"
        return [
            web.get("/api/v1/models/requests/by-endpoint", self._list),
            web.get(f"{path}/status", self.poll_handler(self._status)),
            web.put(f"{path}/cancel", self.action_handler("cancel", self._cancel)),
            web.get(path, self._result),
        ]

    def carries_key(self, request: web.Request) -> bool:
        return request.headers.get("Authorization") == f"Key {self.api_key}"

    def refusal(self) -> web.Response:
        return web.json_response({"detail": "Authentication is required"}, status=401)

    def not_found(self) -> web.Response:
        return web.json_response({"status": "NOT_FOUND"}, status=404)

    async def _list(self, request: web.Request) -> web.Response:
        models = ",".join(request.query.getall("endpoint_id", [])).split(",")
        limit = int(request.query.get("limit", 50))
        if not all(models) or limit > 100:
            return web.json_response({"detail": "Invalid request parameters"}, status=400)
        since = query_time(request, "start", self.clock() - 24 * HOUR)
        # A model's subpath counts here, though not in the queue's routes.
        jobs = [
            job
            for job in self.jobs.values()
            if _model(job) in models and self.remembers(job)
            if job.state.ended and job.ended_at >= since
        ]
        jobs.sort(key=lambda job: job.ended_at, reverse=True)
        page = int(base64.b64decode(request.query.get("cursor", "MQ==")))
        more = page * limit < len(jobs)
        cursor = base64.b64encode(b"%d" % (page + 1)).decode() if more else None
        items = [_listed(job) for job in jobs[(page - 1) * limit : page * limit]]
        return web.json_response({"items": items, "next_cursor": cursor, "has_more": more})

    def _status(self, request: web.Request, job: StandInJob) -> web.Response:
        with_logs = request.query.get("logs", "").lower() in ("1", "true")
        report = {"request_id": job.id, **self._report(job, with_logs)}
        return web.json_response(report, status=200 if job.state.ended else 202)

    def _report(self, job: StandInJob, with_logs: bool) -> dict[str, Any]:
        if job.state is State.QUEUED:
            waiting = [each for each in self.jobs.values() if each.state is State.QUEUED]
            return {"status": "IN_QUEUE", "queue_position": waiting.index(job)}
        entries = [{"message": step_log(job), "timestamp": iso_time(self.clock())}]
        logs = entries if with_logs and job.progress is not None else None
        if job.state is State.RUNNING:
            return {"status": "IN_PROGRESS", "logs": logs}
        metrics = {"inference_time": job.ended_at - job.started_at}
        return {"status": "COMPLETED", "logs": logs, "metrics": metrics}

    async def _result(self, request: web.Request) -> web.Response:
        job = self.named_in(request)
        if not job or not self.remembers(job):
            return self.not_found()
        match job.state:
            case State.QUEUED | State.RUNNING:
                return web.json_response({"detail": "Request is still in progress"}, status=400)
            case State.SUCCEEDED:
                return web.json_response(_output(job))
            case State.CANCELLED:
                body = {"detail": "Request was cancelled", "error_type": "client_cancelled"}
                headers = {"X-Fal-Error-Type": body["error_type"]}
                return web.json_response(body, status=499, headers=headers)
            case State.TIMED_OUT:
                headers = {"X-Fal-Request-Timeout-Type": "user"}
                body = {"detail": "Request timed out"}
                return web.json_response(body, status=504, headers=headers)
        detail = [{"loc": ["body"], "msg": job.error, "type": "no_media_generated"}]
        return web.json_response({"detail": detail}, status=422)

    def _cancel(self, request: web.Request, job: StandInJob) -> web.Response:
        if job.state.ended:
            return web.json_response({"status": "ALREADY_COMPLETED"}, status=400)
        job.cancel()
        return web.json_response({"status": "CANCELLATION_REQUESTED"}, status=202)


def _model(job: StandInJob) -> str:
    return job.plan.model if job.plan.model.startswith(f"{job.endpoint}/") else job.endpoint


def _listed(job: StandInJob) -> dict[str, Any]:
    return {
        "request_id": job.id,
        "endpoint_id": _model(job),
        "sent_at": iso_time(job.created_at),
        "started_at": iso_time(job.started_at),
        "ended_at": iso_time(job.ended_at),
        "status_code": _STATUS_CODES[job.state],
        "duration": job.ended_at - job.started_at,
    }


def _output(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    images = [{"url": uri, "content_type": "image/jpeg"} for uri in job.images_as_uris()]
    if not images:
        return {"text": job.plan.text}
    return {"images": images, "prompt": job.plan.prompt, "seed": job.seed}
