"""RunPod serverless, and its two public image endpoints."""

import re
from collections.abc import Container, Mapping
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, PlainValidator

from jobbot.backends import lists, replies
from jobbot.backends.base import NO_SUCH_ID, Backend, Limits
from jobbot.backends.envelope import LONGEST_DURATION, Envelope, JobEnvelope, Number
from jobbot.backends.extraction.ending import completed, failed
from jobbot.backends.extraction.progress import running
from jobbot.backends.extraction.streams import read_chunks
from jobbot.backends.extraction.values import line, number, record, unquoted, word
from jobbot.backends.extraction.walk import Contents
from jobbot.backends.values import JobList, ListedJob, QueueReport
from jobbot.backends.wire import Exchange, Reply
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, TryLater
from jobbot.core.snapshot import JobKey, Media, Snapshot, State, Stream, StreamRead
from jobbot.core.text import count

SEEDREAM = "seedream-v4-t2i"
NANO_BANANA = "nano-banana-pro-edit"

_NICKNAMES = {"seedream": SEEDREAM, "nano_banana": NANO_BANANA, "nanobanana": NANO_BANANA}
_CRASHING = "unhealthy (crashing)"
_STREAM_WAIT_MS = 2000
_ABOUT_THE_WORKER = ("hostname", "worker_id", "runpod_version")
_STATES = {
    "in_queue": State.QUEUED,
    "in_progress": State.RUNNING,
    "running": State.RUNNING,
    "completed": State.SUCCEEDED,
    "failed": State.FAILED,
    "cancelled": State.CANCELLED,
    "timed_out": State.TIMED_OUT,
}


class Job(JobEnvelope):
    """The reply to `GET /<endpoint>/status/<id>`, and to `/stream/<id>`."""

    output: Any = None  # the worker's progress note, and later its result
    error: Any = None
    stream: Any = None
    queued_ms: Number = Field(None, alias="delayTime")
    ran_ms: Number = Field(None, alias="executionTime")


def _counts(value: Any) -> dict[str, int]:
    amounts = {name: number(amount, 1e9) for name, amount in record(value).items()}
    return {name: int(amount) for name, amount in amounts.items() if amount is not None}


class Health(Envelope):
    """The reply to `GET /<endpoint>/health`: how many workers and jobs are in each state."""

    workers: Annotated[Mapping[str, int], PlainValidator(_counts)] = {}
    jobs: Annotated[Mapping[str, int], PlainValidator(_counts)] = {}


class RunPod(Backend):
    """Polls, streams, lists, cancels and retries jobs, and reports on their endpoints."""

    name = "runpod"
    title = "RunPod"
    key_variable = "RUNPOD_API_KEY"
    url_variable = "RUNPOD_ENDPOINT_BASE_URL"
    default_url = "https://api.runpod.ai/v2"
    api_url_variable = "RUNPOD_API_BASE_URL"
    default_api_url = "https://api.runpod.io"
    list_limits = Limits(per_second=0.5, at_once=1)  # of the 10 in 10 s that RunPod allows
    # RunPod allows 2,000 in 10 s, and the job's owner polls too.
    limits = Limits(per_second=180, at_once=32, burst=90)
    retention = "RunPod forgets a job 30 minutes after it ends."
    id_shape = re.compile(r"[A-Za-z0-9_-]+")
    job_path = re.compile(r"/(?P<endpoint>[^/]+)/(?:status|stream|cancel|retry)/(?P<id>[^/]+)")
    hook_id_paths = ("id",)
    aliases = (
        BackendAlias("seedream", name, "Seedream images on RunPod", endpoint=SEEDREAM),
        BackendAlias(
            "nano_banana",
            name,
            "Nano Banana edits on RunPod",
            endpoint=NANO_BANANA,
            fallback="acedata",
        ),
        BackendAlias("runpod", name, "any RunPod serverless job", placeholder="<endpoint>"),
        BackendAlias(
            "stream",
            name,
            "a RunPod job's streamed text (reading it drains the stream)",
            placeholder="<endpoint>",
            streams=True,
        ),
    )

    def key(self, endpoint: str, job_id: str) -> JobKey:
        endpoint = self.scope(endpoint)
        return JobKey(self.name, endpoint, self.checked(job_id, "job id", field="job_ids"))

    def scope(self, text: str) -> str:
        endpoint = _NICKNAMES.get(text.lower().replace("-", "_"), text)
        return self.checked(endpoint, "endpoint", field="endpoint")

    def key_in_url(self, url: str) -> JobKey | None:
        # The path is distinctive enough to know on any host, such as a team's own gateway.
        try:
            _, versioned, path = urlsplit(url).path.partition("/v2/")
        except ValueError:
            return None
        return super().key_in_url(url) or (self.key_in_path(f"/{path}") if versioned else None)

    def probe(self) -> Exchange[None]:
        reply = yield self.build_request("GET", f"/{SEEDREAM}/status/{NO_SUCH_ID}")
        replies.require_unknown_job(self, reply)

    def retention_of(self, job: JobKey) -> str:
        if job.id.startswith("sync-"):
            return "RunPod forgets a job from /runsync one minute after it ends. Submit with /run."
        return self.retention

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self.build_request("GET", f"/{job.endpoint}/status/{job.id}")
        body = self._read(job, reply)
        return _snapshot(job, body) if body else None

    def read_stream(self, job: JobKey, stream: Stream) -> Exchange[StreamRead]:
        chunks, state = yield from self._take_chunks(job)
        if chunks:
            return _still_streaming(chunks, stream)
        if state is State.NOT_FOUND:
            return StreamRead(snapshot=None)
        if state and not state.ended:
            return StreamRead(snapshot=Snapshot(state=state))

        # Errors, results and times are not streamed.
        try:
            snapshot = yield from self.poll(job)
        except TryLater as error:
            raise TryLater(str(error), after=error.after, unsent=True) from None  # nothing was lost
        if snapshot is None:
            return StreamRead(snapshot=Snapshot(state=state) if state else None)

        if state is None and snapshot.state.ended:
            # The job may have written its last chunks between our two requests.
            chunks, _ = yield from self._take_chunks(job)
            if chunks:
                return _still_streaming(chunks, stream)
        return StreamRead(snapshot=snapshot)

    def cancel(self, job: JobKey) -> Exchange[None]:
        reply = yield self.build_request("POST", f"/{job.endpoint}/cancel/{job.id}")
        replies.require_cancelled(self, reply, _STATES)

    def retry(self, job: JobKey) -> Exchange[None]:
        reply = yield self.build_request("POST", f"/{job.endpoint}/retry/{job.id}")
        state = replies.state_after_action(self, reply, _STATES)
        if state and state.ended:
            raise GiveUp("RunPod did not queue the job again.")

    def explain_wait(self, endpoint: str) -> Exchange[str]:
        reply = yield self.build_request("GET", f"/{endpoint}/health")
        if 400 <= reply.status < 500:  # a key may read an endpoint's jobs and not its health
            return ""
        return _reason_for_wait(Health.read(replies.read_json(self, reply)))

    def list_jobs(
        self, scope: str, since: float, known: Container[JobKey] = ()
    ) -> Exchange[JobList]:
        """List an endpoint's jobs. RunPod does not document the reply, which has no times."""
        body = yield from self._read_endpoint(f"/{scope}/requests", "list of jobs")
        # An endpoint with no jobs may give null, or an empty object.
        entries = body.get("requests", body) or [] if isinstance(body, dict) else body
        return lists.oldest_first(
            ListedJob(self.key(scope, each["id"]), state=_STATES.get(word(each.get("status"))))
            for each in lists.read_entries(self, entries, "id")
        )

    def read_queue(self, scope: str) -> Exchange[QueueReport]:
        health = Health.read((yield from self._read_endpoint(f"/{scope}/health", "health report")))
        if not {"inProgress", "inQueue"} & health.jobs.keys():
            raise lists.not_understood(self, "health report")
        crashing = health.workers.get("unhealthy", 0)
        return QueueReport(
            running=health.jobs.get("inProgress", 0),
            waiting=health.jobs.get("inQueue", 0),
            workers={line(state, 30): amount for state, amount in health.workers.items()},
            problem=f"{_count_and_verb(crashing, 'worker')} {_CRASHING}." if crashing else "",
        )

    def endpoint_names(self) -> Exchange[Mapping[str, str]]:
        """The names by id. The reply holds the workers' secrets, so no error quotes it."""
        if not self.api_url:
            return {}
        reply = yield self.build_api_request("/v2/serverless")
        if 300 <= reply.status < 500 and reply.status not in (408, 429):
            raise GiveUp(f"{self.title} gave no list of endpoints (HTTP {reply.status}).")
        body = replies.read_json(self, reply)
        endpoints = body.get("endpoints", body) or [] if isinstance(body, dict) else body
        if not isinstance(endpoints, list):
            raise lists.not_understood(self, "list of endpoints")
        pairs = ((record(each).get("id"), line(record(each).get("name"), 80)) for each in endpoints)
        return {id_: name for id_, name in pairs if name and type(id_) is str and self.is_id(id_)}

    def _read_endpoint(self, path: str, subject: str) -> Exchange[Any]:
        reply = yield self.build_request("GET", path)
        if reply.status == 403:  # the key may still be good for polls
            raise GiveUp(f"The key in {self.key_variable} may not read this endpoint's {subject}.")
        return lists.read_body(self, reply, subject)

    def _read(self, job: JobKey, reply: Reply) -> Job | None:
        # A job refused for its input is a failed job, though it comes with a 400.
        if reply.status == 400 and word(Job.read(reply.json()).status) == "failed":
            reply = Reply(200, reply.body)
        return replies.read_envelope(self, reply, Job, job)

    def _take_chunks(self, job: JobKey) -> Exchange[tuple[list[Any], State | None]]:
        """The chunks, and the state if the reply gives one that we know."""
        path = f"/{job.endpoint}/stream/{job.id}?wait={_STREAM_WAIT_MS}"
        reply = yield self.build_request("GET", path)
        if reply.status == 200 and isinstance(bare := reply.json(), list):
            return bare, None
        body = self._read(job, reply)
        if body is None:
            return [], State.NOT_FOUND
        stream = body.stream or []
        return stream if isinstance(stream, list) else [stream], _STATES.get(word(body.status))


def _snapshot(job: JobKey, body: Job) -> Snapshot:
    output, error = body.output, _unwrapped(body.error)
    match state := replies.read_state(_STATES, body.status):
        case State.RUNNING:
            snapshot = running(output)
        case State.SUCCEEDED:
            links_are = Media.IMAGE if job.endpoint in (SEEDREAM, NANO_BANANA) else Media.FILE
            snapshot = completed(output, links_are, error=error, has_cost=True)
        case State.QUEUED:
            snapshot = Snapshot(state=state)
        case State.FAILED:
            snapshot = failed(error, output, has_cost=True)
        case _ if Contents(output).files.has_result:
            snapshot = failed(error, output, state=state, has_cost=True)
        case _:  # the job was stopped, so its output is only its last progress note
            snapshot = failed(error, state=state).model_copy(update={"note": running(output).note})
    return snapshot.model_copy(
        update={
            "queued_for": _seconds(body.queued_ms),
            "ran_for": _seconds(body.ran_ms),
            "dashboard": f"https://console.runpod.io/serverless/user/endpoint/{job.endpoint}",
        }
    )


def _unwrapped(error: Any) -> Any:
    """A handler's exception, without what RunPod's SDK adds to each about the worker."""
    report = record(unquoted(error))
    if "error_type" not in report:
        return error
    return {name: value for name, value in report.items() if name not in _ABOUT_THE_WORKER}


def _seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else number(milliseconds / 1000, LONGEST_DURATION)


def _still_streaming(chunks: list[Any], stream: Stream) -> StreamRead:
    return read_chunks((record(chunk).get("output", chunk) for chunk in chunks), stream)


def _reason_for_wait(health: Health) -> str:
    workers, queued = health.workers, health.jobs.get("inQueue", 0)
    reasons = [
        f"{_count_and_verb(workers[name], 'worker')} {condition}"
        for name, condition in [
            ("unhealthy", _CRASHING),
            ("throttled", "throttled (no GPU is free)"),
            ("initializing", "starting"),
        ]
        if workers.get(name)
    ]
    if workers and not any(workers.values()):
        reasons.append("the endpoint has no workers")
    if queued > 1:  # one of them is the job that is asking
        reasons.append(f"{_count_and_verb(queued, 'job')} queued")
    elif not reasons and workers.get("running") and not workers.get("idle"):
        reasons.append("every worker is busy")
    sentence = "; ".join(reasons)
    return sentence and f"{sentence[0].upper()}{sentence[1:]}."


def _count_and_verb(amount: int, noun: str) -> str:
    return f"{count(amount, noun)} {'is' if amount == 1 else 'are'}"
