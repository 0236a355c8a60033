"""fal's queue. It has no failed state: a job is COMPLETED, and its result may be an error."""

import re
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import parse_qs, urlencode

from pydantic import Field

from jobbot.backends import lists, replies
from jobbot.backends.base import NO_SUCH_ID, Backend, Limits
from jobbot.backends.envelope import (
    Envelope,
    Items,
    JobEnvelope,
    Nested,
    Number,
    Seconds,
    epoch_time,
    iso_time,
)
from jobbot.backends.extraction.ending import completed, failed
from jobbot.backends.extraction.errors import is_error
from jobbot.backends.extraction.progress import queued_behind, running_by_logs
from jobbot.backends.extraction.values import line, record, word
from jobbot.backends.values import JobList, ListedJob
from jobbot.backends.variables import read_api_key, read_base_url
from jobbot.backends.wire import Exchange, Reply, Request, retry_after
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from jobbot.core.snapshot import JobKey, Snapshot, State

_STATES = {"in_queue": State.QUEUED, "in_progress": State.RUNNING, "completed": State.SUCCEEDED}
_ENDINGS_BY_ERROR_TYPE = {
    "client_cancelled": State.CANCELLED,
    "request_timeout": State.TIMED_OUT,
    "startup_timeout": State.TIMED_OUT,
}
_ENDINGS_BY_STATUS = {499: State.CANCELLED, 504: State.TIMED_OUT}
_PAGE = re.compile(
    r"https?://(?:www\.)?fal\.ai/models/(?P<model>[^?#]+)\?(?P<query>[^#]*)(?:#.*)?", re.I
)
_NAMESPACES = ("workflows", "comfy")  # these come before the owner
_SOME_MODEL = "fal-ai/flux"
_HOST_VARIABLE = "FAL_QUEUE_RUN_HOST"
_LOGS_READ = 20


class Metrics(Envelope):
    """fal's own measurements."""

    inference_time: Seconds = None


class Status(JobEnvelope):
    """The reply to `GET /<app>/requests/<id>/status`. The result takes a second request."""

    id: Any = Field(None, alias="request_id")
    queue_position: Number = None
    logs: Items = ()  # of {"message": ...}
    metrics: Nested[Metrics] = Metrics()
    error: Any = None
    error_type: Any = None


class Fal(Backend):
    """Polls, lists and cancels requests in fal's queue."""

    name = "fal"
    title = "fal"
    key_variable = "FAL_KEY"
    url_variable = "FAL_QUEUE_URL"
    default_url = "https://queue.fal.run"
    api_url_variable = "FAL_API_URL"
    default_api_url = "https://api.fal.ai"
    list_limits = Limits(per_second=1, at_once=1)  # fal states none
    retention = "fal may forget a result an hour after the job ends, and a large one in 6 minutes."
    job_path = re.compile(
        r"/(?P<endpoint>.+)/requests/(?P<id>[^/]+)(?:/status(?:/stream)?|/cancel)?"
    )
    hook_id_paths = ("request_id",)
    aliases = (BackendAlias("fal", name, "requests in fal's queue", placeholder="<owner/app>"),)

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        """Read the usual variables, or else those that fal's own client falls back on."""
        halves = [read_api_key(env, variable) for variable in ("FAL_KEY_ID", "FAL_KEY_SECRET")]
        key = read_api_key(env, cls.key_variable) or (":".join(halves) if all(halves) else "")
        url = read_base_url(env, cls.url_variable)
        if not url and (host := env.get(_HOST_VARIABLE, "").strip()):
            address = host if "://" in host else f"https://{host}"
            url = read_base_url({_HOST_VARIABLE: address}, _HOST_VARIABLE)
        return cls(key, url, read_base_url(env, cls.api_url_variable))

    @property
    def secrets(self) -> Sequence[str]:
        _, _, secret_half = self.api_key.partition(":")
        return tuple(filter(None, (*super().secrets, secret_half)))

    @property
    def default_headers(self) -> Mapping[str, str]:
        return {"Authorization": f"Key {self.api_key}"}

    def key(self, endpoint: str, job_id: str) -> JobKey:
        """The job's key. The queue is the app's, so `fal-ai/flux/dev` becomes `fal-ai/flux`."""
        parts = self.scope(endpoint).split("/")
        app = "/".join(parts[: _app_length(parts)])
        return JobKey(self.name, app, self.checked(job_id, "job id", field="job_ids"))

    def scope(self, text: str) -> str:
        """The model's whole path, which the list needs."""
        parts = text.strip("/").split("/")
        if len(parts) < _app_length(parts) or ":" in text:
            raise Mistake(
                "fal needs the model's owner and name.",
                hint=f"For example: {_SOME_MODEL}",
                field="endpoint",
            )
        return "/".join(self.checked(part, "model", field="endpoint") for part in parts)

    def key_in_url(self, url: str) -> JobKey | None:
        if page := _PAGE.fullmatch(url):
            with suppress(Mistake, KeyError):
                return self.key(page["model"], parse_qs(page["query"])["requestId"][0])
        return super().key_in_url(url)

    def probe(self) -> Exchange[None]:
        reply = yield self._request("GET", self.key(_SOME_MODEL, NO_SUCH_ID), "/status")
        self._raise_if_forbidden(reply)
        if not _is_unknown_request(reply):
            replies.require_unknown_job(self, reply)

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self._request("GET", job, "/status?logs=1")
        self._raise_if_forbidden(reply)
        status = replies.read_envelope(self, reply, Status, job)
        if status is None:
            return None
        match replies.read_state(_STATES, status.status):
            case State.QUEUED:
                return queued_behind(status.queue_position)
            case State.RUNNING:
                return running_by_logs(_logs(status))
        if is_error(status.error) or word(status.error_type):
            ending = _failure(status, status.error, status.error_type)
        else:
            result = yield self._request("GET", job)
            if _is_unknown_request(result):  # the result has expired, and with it the outcome
                return None
            ending = self._read_result(result, status)
        facts = {"ran_for": status.metrics.inference_time, "dashboard": "https://fal.ai/dashboard"}
        return ending.model_copy(update=facts)

    def cancel(self, job: JobKey) -> Exchange[None]:
        reply = yield self._request("PUT", job, "/cancel")
        answer = word(_object_in(reply).get("status"))
        if answer == "already_completed":
            raise GiveUp(replies.ALREADY_ENDED)
        if answer == "not_found":
            raise GiveUp("fal does not know this job.")
        self._raise_if_forbidden(reply)
        replies.read_action(self, reply)

    def list_jobs(
        self, scope: str, since: float, known: Container[JobKey] = ()
    ) -> Exchange[JobList]:
        """List a model's requests. A status code does not say how one ended, so each is polled."""
        if not self.api_url:
            raise GiveUp(
                f"To list {self.title}'s jobs, set {self.api_url_variable} as well as "
                f"{self.url_variable}."
            )
        query = {"endpoint_id": scope, "start": iso_time(since), "limit": lists.PAGE_SIZE}
        jobs = list[ListedJob]()
        for _ in range(lists.MOST_PAGES):
            path = f"/v1/models/requests/by-endpoint?{urlencode(query)}"
            reply = yield self.build_api_request(path)
            self._raise_if_forbidden(reply)
            page = record(lists.read_body(self, reply, "list of jobs"))
            jobs += (
                ListedJob(self.key(scope, each["request_id"]), epoch_time(each.get("sent_at")))
                for each in lists.read_entries(self, page.get("items"), "request_id")
            )
            if not page.get("next_cursor") or page.get("has_more") is False:
                return lists.oldest_first(jobs)
            query["cursor"] = page["next_cursor"]
        return lists.oldest_first(jobs, is_cut=True)

    def _request(self, method: str, job: JobKey, suffix: str = "") -> Request:
        return self.build_request(method, f"/{job.endpoint}/requests/{job.id}{suffix}")

    def _raise_if_forbidden(self, reply: Reply) -> None:
        """Raise NeedsAdmin for a 403, which is about the account or model. A bad key gets 401."""
        if reply.status != 403:
            return
        raise NeedsAdmin(
            f"fal refused the request ({replies.complaint(reply)}). Check the account's balance, "
            f"and that the key in {self.key_variable} may use this model."
        )

    def _read_result(self, reply: Reply, status: Status) -> Snapshot:
        if reply.status == 200:
            return completed(reply.json())
        body = _object_in(reply)
        detail = body.get("detail")
        error_type = body.get("error_type") or reply.headers.get("x-fal-error-type")
        if _is_jobs_own_error(reply, body, error_type):
            cause = detail or body.get("error") or body.get("message") or error_type
            state = _ENDINGS_BY_STATUS.get(reply.status, State.FAILED)
            cause = cause or f"The model answered HTTP {reply.status}."
            return _failure(status, cause, error_type, state)
        self._raise_if_forbidden(reply)
        if reply.status < 500:
            replies.read_json(self, reply)  # raises for a bad key or a proxy's page
        reason = f"HTTP {reply.status} in place of the finished job's result: {line(detail, 200)}"
        raise TryLater(reason.removesuffix(": "), after=retry_after(reply.headers))


def _app_length(parts: Sequence[str]) -> int:
    return 3 if parts[0] in _NAMESPACES else 2


def _is_unknown_request(reply: Reply) -> bool:
    return reply.status == 404 and word(_object_in(reply).get("status")) == "not_found"


def _is_jobs_own_error(reply: Reply, body: Mapping[str, Any], error_type: Any) -> bool:
    """Whether this is the model's error, which fal replays, and not a fault of our request."""
    detail = body.get("detail")
    from_fal = "x-fal-request-id" in reply.headers
    # What a model or its runner did comes with a type, or as a list of typed errors.
    if reply.status >= 400 and (error_type or (detail and isinstance(detail, list))):
        return True
    match reply.status:
        case 413 | 422 | 499:  # no proxy answers a plain GET with these
            return True
        case 504:
            return "x-fal-request-timeout-type" in reply.headers
        case 500:  # which fal's own client does not retry
            return from_fal
        case 400:
            return bool(body) and "in progress" not in line(detail)
        case 403:  # a refused input, unless it is "User is locked. Reason: Exhausted balance."
            return bool(body) and not re.search("user is locked|balance", line(detail), re.I)
        case 401 | 402 | 407 | 408 | 409:  # about our key, or worth asking again
            return False
        case _:  # a 404 in HTML is a proxy's
            return 400 <= reply.status < 500 and (bool(body) or from_fal)


def _object_in(reply: Reply) -> Mapping[str, Any]:
    with suppress(TryLater):
        return record(reply.json())
    return {}


def _failure(
    status: Status, error: Any, error_type: Any, otherwise: State = State.FAILED
) -> Snapshot:
    state = _ENDINGS_BY_ERROR_TYPE.get(word(error_type), otherwise)
    if state is State.CANCELLED:
        return Snapshot(state=state)
    if isinstance(error, list):  # FastAPI's validation errors, which echo the input
        return failed(None, {"detail": error}, state=state, logs=_logs(status))
    return failed(error or error_type, state=state, logs=_logs(status))


def _logs(status: Status) -> str:
    messages = (record(entry).get("message") for entry in status.logs[-_LOGS_READ:])
    return "\n".join(message for message in messages if isinstance(message, str))
