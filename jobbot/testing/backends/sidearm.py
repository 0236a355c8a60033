"""A stand-in for Sidearm, in the shape that its Python SDK declares."""

from typing import Any

from aiohttp import web

from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor, iso_time

_STATUSES = {State.QUEUED: "queued", State.RUNNING: "running", State.SUCCEEDED: "completed"}


class Sidearm(Vendor):
    """Serves a job inside `data`, with its progress as a count."""

    api_key = "sk_standin_sidearm_key"

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/v1/jobs/{id}", self.poll_handler(self._job))]

    def refusal(self) -> web.Response:
        return _error(401, "unauthorized", "Invalid API key")

    def not_found(self) -> web.Response:
        return _error(404, "not_found", "Job not found")

    def _job(self, request: web.Request, job: StandInJob) -> web.Response:
        status, done = _STATUSES.get(job.state, "failed"), job.progress
        report = {
            "id": job.id,
            "type": "protect",
            "status": status,
            "preset": None,
            "progress": None if done is None else {"completed": int(done * 20), "total": 20},
            "result": _result(job) if status == "completed" else None,
            "error": job.error if status == "failed" else None,
            "created_at": iso_time(job.created_at),
            "updated_at": iso_time(min(self.clock(), job.ended_at)),
        }
        return web.json_response({"data": report})


def _result(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    images = job.images_as_sent()
    result: dict[str, Any] = {"text": job.plan.text} if job.plan.text else {}
    if len(images) == 1:
        result["download_url"] = images[0]
    elif images:
        result["download_urls"] = images
    return result


def _error(status: int, code: str, message: str) -> web.Response:
    return web.json_response({"error": code, "message": message}, status=status)
