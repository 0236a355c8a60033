"""A stand-in for AceData's Nano Banana task API."""

from collections.abc import Sequence
from typing import Any

from aiohttp import web

from jobbot.core.snapshot import State
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.scripted import Scripted
from jobbot.testing.backends.vendor import Vendor, scripted_or

_USUAL_LIMIT = 12


class AceData(Vendor):
    """Serves tasks, alone or in a batch."""

    api_key = "standin_acedata_token"

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/nano-banana/tasks", self._tasks)]

    def refusal(self) -> web.Response:
        return _error(401, "invalid_token", "The token is not valid.")

    def not_found(self) -> web.Response:
        return web.json_response({})

    async def _tasks(self, request: web.Request) -> web.StreamResponse:
        try:
            question = await request.json()
        except ValueError:
            question = None
        match question:
            case {"action": "retrieve", "id": str(task_id)}:
                return await self._retrieve(request, task_id)
            case {"action": "retrieve_batch", "ids": list(task_ids)}:
                return await self._retrieve_batch(
                    request, task_ids, question.get("limit", _USUAL_LIMIT)
                )
        return _error(400, "api_not_implemented", "Missing or invalid parameters.")

    async def _retrieve(self, request: web.Request, task_id: str) -> web.StreamResponse:
        job = self._polled(task_id)

        async def planned() -> web.Response:
            return web.json_response(self._task(job)) if job else self.not_found()

        return await scripted_or(planned, request, job)

    async def _retrieve_batch(
        self, request: web.Request, ids: Sequence[Any], limit: int
    ) -> web.StreamResponse:
        """List the tasks. A scripted task replaces its entry; any other script, the whole reply."""
        jobs = filter(None, map(self._polled, dict.fromkeys(map(str, ids))))
        scripts = [(job, job.next_scripted()) for job in jobs]

        async def planned() -> web.Response:
            tasks = [
                each.json if each and _is_task(each) else self._task(job) for job, each in scripts
            ]
            items = [task for task in reversed(tasks) if task]  # the order is not promised
            return web.json_response({"items": items[:limit], "count": len(items)})

        fault = next((each for _, each in scripts if each and not _is_task(each)), None)
        return await (fault.serve(request, planned) if fault else planned())

    def _polled(self, task_id: str) -> StandInJob | None:
        if job := self.jobs.get(("", task_id)):
            job.count_poll()
        return job

    def _task(self, job: StandInJob) -> dict[str, Any]:
        if not self.remembers(job):
            return {}
        task: dict[str, Any] = {
            "_id": f"{job.seed:024x}",
            "id": job.id,
            "api_id": "stand-in-api",
            "application_id": "stand-in-application",
            "credential_id": "stand-in-credential",
            "user_id": "stand-in-user",
            "trace_id": f"trace-{job.seed:08x}",
            "type": "images",
            "created_at": job.created_at,
            "request": {"action": "generate", "prompt": job.plan.prompt},
        }
        if job.state.ended:
            task |= {"finished_at": job.ended_at, "response": _response(job)}
        return task


def _response(job: StandInJob) -> Any:
    if job.plan.output is not None:
        return job.plan.output
    if job.state is not State.SUCCEEDED:
        return {"success": False, "error": {"code": "api_error", "message": job.error}}
    data = [{"prompt": job.plan.prompt, "image_url": image} for image in job.images_as_sent()]
    return {"success": True, "task_id": job.id, "data": data}


def _is_task(scripted: Scripted) -> bool:
    plain = scripted == Scripted(json=scripted.json)
    return plain and isinstance(scripted.json, dict) and "items" not in scripted.json


def _error(status: int, code: str, message: str) -> web.Response:
    body = {"success": False, "error": {"code": code, "message": message}, "trace_id": "stand-in"}
    return web.json_response(body, status=status)
