"""A stand-in for fal's queue, where a failure shows only when the result is asked for."""

from typing import Any

from aiohttp import web

from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor, iso_time, step_log


class Fal(Vendor):
    """Serves a request's status and result, and cancels it."""

    api_key = "standin-fal-id:standin-fal-secret"
    base_path = "/fal"
    default_endpoint = "fal-ai/flux"

    def routes(self) -> list[web.RouteDef]:
        path = "/{endpoint:.+}/requests/{id}"
        return [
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


def _output(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    images = [{"url": uri, "content_type": "image/jpeg"} for uri in job.images_as_uris()]
    if not images:
        return {"text": job.plan.text}
    return {"images": images, "prompt": job.plan.prompt, "seed": job.seed}
