"""A stand-in for Replicate's predictions API."""

import re
from typing import Any

from aiohttp import web

from jobbot.core.clock import HOUR
from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor, iso_time, step_log

_STATUSES = {
    State.QUEUED: "starting",
    State.RUNNING: "processing",
    State.SUCCEEDED: "succeeded",
    State.CANCELLED: "canceled",
    State.TIMED_OUT: "aborted",
}
_DATA_KEPT_FOR = HOUR
_PAGE_SIZE = 100


class Replicate(Vendor):
    """Lists, serves and cancels predictions, and removes their data after an hour."""

    api_key = "r8_standin_replicate_key"

    def routes(self) -> list[web.RouteDef]:
        path = "/v1/predictions/{id}"
        return [
            web.get("/v1/predictions", self._list),
            web.get(path, self.poll_handler(self._prediction)),
            web.post(f"{path}/cancel", self.action_handler("cancel", self._cancel)),
        ]

    def refusal(self) -> web.Response:
        return _problem(401, "You did not pass a valid authentication token")

    def not_found(self) -> web.Response:
        return _problem(404, "Not found.")

    async def _list(self, request: web.Request) -> web.Response:
        newest = [job for job in reversed(self.jobs.values()) if self.remembers(job)][:_PAGE_SIZE]
        results = [self._report(request, job) for job in newest]
        return web.json_response({"next": None, "previous": None, "results": results})

    def _prediction(self, request: web.Request, job: StandInJob) -> web.Response:
        return web.json_response(self._report(request, job))

    def _cancel(self, request: web.Request, job: StandInJob) -> web.Response:
        job.cancel()
        return self._prediction(request, job)

    def _report(self, request: web.Request, job: StandInJob) -> dict[str, Any]:
        state, url = job.state, f"{request.url.origin()}/v1/predictions/{job.id}"
        status = _STATUSES.get(state, "failed")
        removed = self.clock() >= job.ended_at + _DATA_KEPT_FOR
        return {
            "id": job.id,
            "model": "black-forest-labs/flux-schnell",
            "version": "hidden",
            "status": status,
            "input": {} if removed else {"prompt": job.plan.prompt},
            "output": _output(job) if state is State.SUCCEEDED and not removed else None,
            "error": job.error if status == "failed" else None,
            "logs": "" if removed or state is State.QUEUED else _logs(job),
            "data_removed": removed,
            "metrics": {"predict_time": job.ended_at - job.started_at} if state.ended else {},
            "created_at": iso_time(job.created_at),
            "started_at": None if state is State.QUEUED else iso_time(job.started_at),
            "completed_at": iso_time(job.ended_at) if state.ended else None,
            "urls": {"get": url, "cancel": f"{url}/cancel"},
        }


def _output(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    return job.images_as_uris() or re.findall(r"\s*\S+", job.plan.text) or None


def _logs(job: StandInJob) -> str:
    traceback = job.plan.traceback if job.state is State.FAILED else ""
    return "\n".join(filter(None, [f"Using seed: {job.seed}", step_log(job), traceback]))


def _problem(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail, "status": status}, status=status)
