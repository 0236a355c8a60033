"""A stand-in for Replicate's predictions API."""

import math
import re
from typing import Any

from aiohttp import web

from jobbot.core.clock import HOUR
from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.vendor import Vendor, iso_time, query_time, step_log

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
    """Lists, creates, serves and cancels predictions, and removes their data after an hour."""

    api_key = "r8_standin_replicate_key"

    def routes(self) -> list[web.RouteDef]:
        path = "/v1/predictions/{id}"
        return [
            web.get("/v1/predictions", self._list),
            web.post("/v1/predictions", self._create),
            web.post("/v1/models/{owner}/{name}/predictions", self._create),
            web.get(path, self.poll_handler(self._prediction)),
            web.post(f"{path}/cancel", self.action_handler("cancel", self._cancel)),
        ]

    def refusal(self) -> web.Response:
        return _problem(401, "You did not pass a valid authentication token")

    def not_found(self) -> web.Response:
        return _problem(404, "Not found.")

    async def _list(self, request: web.Request) -> web.Response:
        after = query_time(request, "created_after", -math.inf)
        before = query_time(request, "created_before", math.inf)
        jobs = [job for job in reversed(self.remembered()) if after <= job.created_at < before]
        start = int(request.query.get("cursor", 0))
        stop = start + _PAGE_SIZE
        following = str(request.url.update_query(cursor=stop)) if stop < len(jobs) else None
        results = [self._report(request, job) for job in jobs[start:stop]]
        return web.json_response({"next": following, "previous": None, "results": results})

    async def _create(self, request: web.Request) -> web.Response:
        body, path = await request.json(), request.match_info
        if not isinstance(body.get("input"), dict):
            return _problem(422, "input is required")
        plans = [job.plan for job in self.jobs.values()]
        if path:
            model, version = f"{path['owner']}/{path['name']}", "hidden"
            if any(plan.model == model and plan.version != version for plan in plans):
                return self.not_found()  # this route is for official models
        else:
            named, _, version = body.get("version", "").rpartition(":")
            if "/" in version:
                named, version = version, "hidden"
            known = (p.model for p in plans if p.version == version != "hidden")
            if not (model := named or next(known, "")):
                return _problem(422, "Invalid version or not permitted")
        job = self.accept(None, {"model": model, "version": version, "input": body["input"]})
        return web.json_response(self._report(request, job), status=201)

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
            "model": job.plan.model,
            "version": job.plan.version,
            "status": status,
            "input": {} if removed else _input(job),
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


def _input(job: StandInJob) -> Any:
    return {"prompt": job.plan.prompt} if job.plan.input is None else job.plan.input


def _output(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    return job.images_as_uris() or re.findall(r"\s*\S+", job.plan.text) or None


def _logs(job: StandInJob) -> str:
    traceback = job.plan.traceback if job.state is State.FAILED else ""
    return "\n".join(filter(None, [f"Using seed: {job.seed}", step_log(job), traceback]))


def _problem(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail, "status": status}, status=status)
