"""A stand-in for FineData's asynchronous scraping API."""

import base64
from typing import Any

from aiohttp import web

from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor, iso_time

_STATUSES = {
    State.QUEUED: "pending",
    State.RUNNING: "processing",
    State.SUCCEEDED: "completed",
    State.CANCELLED: "cancelled",
}
_TOKENS_PER_PAGE = 4


class FineData(Vendor):
    """Serves and cancels scraping jobs."""

    api_key = "fd_standin_finedata_key"

    def routes(self) -> list[web.RouteDef]:
        path = "/api/v1/async/jobs/{id}"
        return [
            web.get(path, self.poll_handler(self._job)),
            web.delete(path, self.action_handler("cancel", self._cancel)),
        ]

    def carries_key(self, request: web.Request) -> bool:
        return request.headers.get("x-api-key") == self.api_key

    def refusal(self) -> web.Response:
        return _error(401, "Invalid API key")

    def not_found(self) -> web.Response:
        return _error(404, "Job not found")

    def _job(self, request: web.Request, job: StandInJob) -> web.Response:
        return web.json_response(_report(job))

    def _cancel(self, request: web.Request, job: StandInJob) -> web.Response:
        if job.state.ended:
            return _error(400, "Only a pending or processing job can be cancelled")
        job.cancel()
        return web.Response(status=204)


def _report(job: StandInJob) -> dict[str, Any]:
    status = _STATUSES.get(job.state, "failed")
    return {
        "job_id": job.id,
        "status": status,
        "url": "https://example.com/gallery",
        "created_at": iso_time(job.created_at),
        "result": _result(job) if status == "completed" else None,
        "error": job.error if status == "failed" else None,
        "tokens_used": _TOKENS_PER_PAGE if status == "completed" else 0,
    }


def _result(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    data: dict[str, Any] = {"markdown": job.plan.text, "links": ["https://example.com/about"]}
    if job.plan.images:  # a page has one screenshot, and it always comes inline
        data["screenshot"] = base64.b64encode(job.images[0]).decode()
    return {
        "success": True,
        "status_code": 200,
        "headers": {"content-type": "text/html", "set-cookie": "session=stand-in-cookie"},
        "body": "",
        "data": data,
        "meta": {},
        "tokens_used": _TOKENS_PER_PAGE,
        "captcha_detected": False,
        "captcha_type": None,
        "captcha_solved": False,
    }


def _error(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail}, status=status)
