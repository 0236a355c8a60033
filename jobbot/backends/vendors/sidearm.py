"""Sidearm, which protects and examines media."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend
from jobbot.backends.extraction.outputs import completed, failed
from jobbot.backends.extraction.progress import percentage, ratio
from jobbot.backends.extraction.values import record, seconds_between
from jobbot.backends.wire import Exchange, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.snapshot import JobKey, Snapshot, State

_STATES = {
    "queued": State.QUEUED,
    "processing": State.RUNNING,
    "running": State.RUNNING,
    "completed": State.SUCCEEDED,
    "failed": State.FAILED,
    "cancelled": State.CANCELLED,
}


class Sidearm(Backend):
    name = "sidearm"
    title = "Sidearm"
    key_variable = "SDRM_API_KEY"
    url_variable = "SDRM_BASE_URL"
    default_url = "https://api.sdrm.io"
    job_path = re.compile(r"/api/v1/jobs/(?P<id>[^/]+)")
    hook_id_paths = ("job_id", "data.job_id", "data.id", "id")
    aliases = (BackendAlias("sidearm", name, "Sidearm protection and detection jobs"),)

    def probe(self) -> Exchange[None]:
        replies.require_unknown_job(self, (yield self._request(NO_SUCH_ID)))

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self._request(job.id)
        body = replies.read_job(self, reply)
        if body is None:
            return None
        # Sidearm's own clients disagree on whether the job comes inside `data`.
        body = {**body, **record(body.get("data"))}
        replies.require_same_job(job, body.get("id", body.get("job_id")))
        return _snapshot(body)

    def _request(self, job_id: str) -> Request:
        headers = {"Authorization": f"Bearer {self.api_key}", "Accept": "application/json"}
        return Request("GET", f"{self.base_url}/api/v1/jobs/{quote(job_id, safe='')}", headers)


def _snapshot(body: Mapping[str, Any]) -> Snapshot:
    result, error, progress = body.get("result"), body.get("error"), body.get("progress")
    match state := replies.read_state(_STATES, body.get("status")):
        case State.RUNNING:
            fraction = ratio(progress) if isinstance(progress, dict) else percentage(progress)
            return Snapshot(state=state, progress=fraction)
        case State.SUCCEEDED:
            snapshot = completed(result, error=error, if_empty="The job returned no result.")
        case State.FAILED:
            snapshot = failed(error or result or body.get("message"))
        case _:
            return Snapshot(state=state)
    ended_at = body.get("completed_at") or body.get("updated_at")
    ran_for = seconds_between(body.get("created_at"), ended_at) or None
    return snapshot.model_copy(update={"ran_for": ran_for})
