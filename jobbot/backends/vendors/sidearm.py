"""Sidearm, which protects and examines media."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydantic import AliasChoices, Field, model_validator

from jobbot.backends import replies
from jobbot.backends.base import NO_SUCH_ID, Backend
from jobbot.backends.envelope import JobEnvelope, Time, epoch_time, seconds_between
from jobbot.backends.extraction.ending import completed, failed
from jobbot.backends.extraction.progress import percentage, running
from jobbot.backends.extraction.values import record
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


class Job(JobEnvelope):
    """The reply to `GET /api/v1/jobs/<id>`."""

    id: Any = Field(None, validation_alias=AliasChoices("id", "job_id"))
    progress: Any = None  # a percentage, or {"completed": 3, "total": 4}
    result: Any = None
    error: Any = None
    message: Any = None
    created_at: Time = None
    updated_at: Time = None
    completed_at: Time = None

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, body: dict[str, Any]) -> dict[str, Any]:
        # Sidearm's own clients disagree on whether the job comes inside `data`.
        return {**body, **record(body.get("data"))}


class Sidearm(Backend):
    """Polls Sidearm's jobs."""

    name = "sidearm"
    title = "Sidearm"
    key_variable = "SDRM_API_KEY"
    url_variable = "SDRM_BASE_URL"
    default_url = "https://api.sdrm.io"
    job_path = re.compile(r"/api/v1/jobs/(?P<id>[^/]+)")
    hook_id_paths = ("job_id", "data.job_id", "data.id", "id")
    aliases = (BackendAlias("sidearm", name, "Sidearm protection and detection jobs"),)

    @property
    def default_headers(self) -> Mapping[str, str]:
        return {**super().default_headers, "Accept": "application/json"}

    def probe(self) -> Exchange[None]:
        replies.require_unknown_job(self, (yield self._request(NO_SUCH_ID)))

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self._request(job.id)
        body = replies.read_envelope(self, reply, Job, job)
        return _snapshot(body) if body else None

    def _request(self, job_id: str) -> Request:
        return self.build_request("GET", f"/api/v1/jobs/{quote(job_id, safe='')}")


def _snapshot(job: Job) -> Snapshot:
    match state := replies.read_state(_STATES, job.status):
        case State.RUNNING if isinstance(job.progress, dict):
            return running(job.progress)
        case State.RUNNING:
            return Snapshot(state=state, progress=percentage(job.progress))
        case State.CANCELLED:
            return failed(None, job.result, state=state)
        case State.SUCCEEDED:
            ending = completed(job.result, error=job.error)
        case State.FAILED:
            ending = failed(job.error or (None if job.result else job.message), job.result)
        case _:
            return Snapshot(state=state)
    ran_for = seconds_between(job.created_at, job.completed_at or job.updated_at) or None
    return ending.model_copy(
        update={"ran_for": ran_for, "finished_at": epoch_time(job.completed_at)}
    )
