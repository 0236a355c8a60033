"""A stand-in for fal's queue, where a failure shows only when the result is asked for."""

from typing import Any

from aiohttp import web

from jobbot.core.snapshot import JobKey, State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.plan import Plan
from jobbot.testing.backends.vendor import Vendor, answer, iso_time, step_log


class Fal(Vendor):
    name = "fal"
    key_variable = "FAL_KEY"
    url_variable = "FAL_QUEUE_URL"
    api_key = "standin-fal-id:standin-fal-secret"
    base_path = "/fal"
    default_endpoint = "fal-ai/flux"

    def routes(self) -> list[web.RouteDef]:
        path = "/{endpoint:.+}/requests/{id}"
        return [
            web.get(f"{path}/status", self._status),
            web.put(f"{path}/cancel", self._cancel),
            web.get(path, self._result),
        ]

    def words(self, key: JobKey, plan: Plan) -> str:
        return f"fal {key.endpoint} {key.id}"

    def carries_key(self, request: web.Request) -> bool:
        return request.headers.get("Authorization") == f"Key {self.api_key}"

    def refusal(self) -> web.Response:
        return web.json_response({"detail": "Authentication is required"}, status=401)

    async def _status(self, request: web.Request) -> web.StreamResponse:
        if job := self.named_in(request):
            job.count_poll()

        async def truth() -> web.Response:
            if not job or not self.remembers(job):
                return _not_found()
            with_logs = request.query.get("logs", "").lower() in ("1", "true")
            report = {"request_id": job.id, **self._report(job, with_logs)}
            return web.json_response(report, status=200 if job.state.ended else 202)

        return await answer(request, job, truth)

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
            return _not_found()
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

    async def _cancel(self, request: web.Request) -> web.Response:
        job = self.named_in(request)
        if not job or not self.remembers(job):
            return _not_found()
        job.actions.append("cancel")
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


def _not_found() -> web.Response:
    return web.json_response({"status": "NOT_FOUND"}, status=404)
