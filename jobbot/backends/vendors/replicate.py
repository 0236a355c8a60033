"""Replicate's predictions."""

import json
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jobbot.backends import lists, replies
from jobbot.backends.base import Backend, Limits
from jobbot.backends.envelope import (
    LONGEST_DURATION,
    Envelope,
    Flag,
    JobEnvelope,
    Nested,
    Seconds,
    Text,
    Time,
    epoch_time,
    iso_time,
    seconds_between,
)
from jobbot.backends.extraction.ending import completed, failed
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.metadata import metadata_of
from jobbot.backends.extraction.progress import running_by_logs
from jobbot.backends.extraction.values import line, number, record, word
from jobbot.backends.values import SEEDS, JobList, ListedJob, QueueReport, Submission
from jobbot.backends.wire import LONGEST_RETRY_AFTER, Exchange, Request, parse_json
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp, Mistake
from jobbot.core.secrets import HIDDEN
from jobbot.core.snapshot import JobKey, Snapshot, State

EXPIRED = "The output has expired: Replicate deletes it an hour after the job ends."

_STATES = {
    "starting": State.QUEUED,
    "processing": State.RUNNING,
    "succeeded": State.SUCCEEDED,
    "failed": State.FAILED,
    "canceled": State.CANCELLED,
    "aborted": State.TIMED_OUT,  # its deadline passed before it started
}
_PAGE = re.compile(
    r"https?://(?:www\.)?replicate\.com/(?:p|predictions)/(?P<id>[^/?#]+)/?(?:[?#].*)?", re.I
)
_STATED_WAIT = re.compile(r"\bin ~?([0-9]+) ?s")  # "Your rate limit resets in ~30s."
# Its SDXL and FLUX models leave a flagged picture out, and say so only in their logs.
_LOGGED_FLAG = re.compile(r"NSFW content detected in image [0-9]{1,3}")
_LOGGED_SEED = re.compile(r"\bseed(?: set to)?:? ([0-9]{1,20})\b", re.I)
_LOGS_SEARCHED = 2000
_MODEL = re.compile(r"\w[\w.-]{0,99}/\w[\w.-]{0,99}", re.ASCII)
_HIDDEN_VERSION = "hidden"  # that of an official model, which is run by its name
# An input that is not as it was sent: a secret, or a file whose bytes are left out.
_LEFT_OUT = re.compile(
    rf'{re.escape(HIDDEN)}|"\[REDACTED\]"|"data:[^",]{{0,100}},[^"]{{0,100}}\.\.\."'
)


class Metrics(Envelope):
    """Replicate's own measurements."""

    predict_time: Seconds = None


class Prediction(JobEnvelope):
    """The reply to `GET /v1/predictions/<id>`."""

    model: Text = ""
    version: Text = ""
    deployment: Text = ""
    input: Any = None
    output: Any = None
    error: Any = None
    logs: Text = ""
    data_removed: Flag = None
    metrics: Nested[Metrics] = Metrics()
    created_at: Time = None
    started_at: Time = None
    completed_at: Time = None


class Replicate(Backend):
    """Polls, lists, cancels and creates predictions."""

    name = "replicate"
    title = "Replicate"
    key_variable = "REPLICATE_API_TOKEN"
    url_variable = "REPLICATE_BASE_URL"
    default_url = "https://api.replicate.com"
    # Replicate allows 3,000 a minute, and the job's owner polls too.
    limits = Limits(per_second=40, at_once=16, burst=20)
    list_limits = Limits(per_second=5, at_once=1, burst=5)
    costs_money = True
    jobs_page = "https://replicate.com/predictions"
    id_shape = re.compile(r"[A-Za-z0-9_-]+")
    job_path = re.compile(r"/v1/predictions/(?P<id>[^/]+)(?:/cancel)?")
    hook_id_paths = ("id",)
    aliases = (BackendAlias("replicate", name, "Replicate predictions"),)

    def key_in_url(self, url: str) -> JobKey | None:
        if page := _PAGE.fullmatch(url):
            return self.key_in_path(f"/v1/predictions/{page['id']}")
        return super().key_in_url(url)

    def probe(self) -> Exchange[None]:
        # The 404 for an unknown prediction reads like that of a wrong path, so ask for the list.
        reply = yield self._request("GET")
        if not isinstance(record(replies.read_json(self, reply)).get("results"), list):
            raise replies.not_recognised(self, replies.complaint(reply))

    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        reply = yield self._request("GET", f"/{job.id}")
        body = replies.read_envelope(self, reply, Prediction, job)
        return _snapshot(job, body) if body else None

    def cancel(self, job: JobKey) -> Exchange[None]:
        replies.require_cancelled(self, (yield self._request("POST", f"/{job.id}/cancel")), _STATES)

    def scope(self, text: str) -> str:
        """A model without its version, or nothing for the whole account."""
        model = text.strip("/").partition(":")[0].lower()
        if text and not _MODEL.fullmatch(model):
            cause = f"{self.title} takes a model's owner and name, or nothing for all models."
            raise Mistake(cause, hint="For example: black-forest-labs/flux-dev", field="endpoint")
        return model

    def list_jobs(
        self, scope: str, since: float, known: Container[JobKey] = ()
    ) -> Exchange[JobList]:
        query, jobs = f"created_after={iso_time(since)}", list[ListedJob]()
        for _ in range(lists.MOST_PAGES):
            page, query = yield from self._page(scope, query)
            jobs += (self._listed(each, is_wanted=self._key(each) not in known) for each in page)
            if not query:
                break
        return lists.oldest_first(jobs, is_cut=bool(query))

    def read_queue(self, scope: str) -> Exchange[QueueReport]:
        page, more = yield from self._page(scope, "")
        jobs = lists.oldest_first(self._listed(each, is_wanted=False) for each in page).jobs
        running = [job for job in jobs if job.state is State.RUNNING]
        waiting = [job for job in jobs if job.state is State.QUEUED]
        note = f"Only the account's latest {lists.PAGE_SIZE} jobs were looked at." if more else ""
        return QueueReport(len(running), len(waiting), (*running, *waiting), note=note)

    def prepare_again(
        self, job: JobKey, new_id: str, seed: int | None, kept: str = ""
    ) -> Exchange[Submission]:
        reply = yield self._request("GET", f"/{job.id}")
        old = replies.read_envelope(self, reply, Prediction, job)
        if old is None or old.data_removed or not isinstance(old.input, dict):
            raise GiveUp(f"{self.title} no longer has this job's input: it keeps it for an hour.")
        if _LEFT_OUT.search(json.dumps(old.input)):
            raise GiveUp(f"{self.title} does not give back a secret or a file in this job's input.")
        # A model that is given no seed picks a new one itself.
        new_input = dict(old.input)
        if seed is not None and type(old_seed := new_input.get("seed")) is int:
            new_input["seed"] = seed if seed != old_seed else (seed + 1) % SEEDS
        # The webhook is left out: whoever receives it never asked for this job.
        body: dict[str, Any] = {"input": new_input}
        if _MODEL.fullmatch(old.deployment):
            path = f"/v1/deployments/{old.deployment}/predictions"
        elif old.version and old.version != _HIDDEN_VERSION:
            path, body["version"] = "/v1/predictions", old.version
        elif _MODEL.fullmatch(old.model):
            path = f"/v1/models/{old.model}/predictions"
        else:
            raise GiveUp(f"{self.title} does not say which model ran this job.")
        request = replace(self.build_request("POST", path, body), read_wait=_seconds_to_wait)
        return Submission(request, has_new_seed=new_input != old.input)

    def submit(self, submission: Submission) -> Exchange[JobKey]:
        return replies.read_submission(self, (yield submission.request), "id")

    def _page(self, model: str, query: str) -> Exchange[tuple[list[Prediction], str]]:
        """One page's predictions of this model, and the query for the next page if there is one."""
        reply = yield self._request("GET", query and f"?{query}")
        body = record(lists.read_body(self, reply, "list of jobs"))
        page = map(Prediction.read, lists.read_entries(self, body.get("results"), "id"))
        # Only the query of `next` is used, so the key stays on our base URL whatever host it names.
        next_url = body.get("next") or ""
        next_query = str(next_url).partition("?")[2]
        if next_url and not (isinstance(next_url, str) and next_query):
            raise lists.not_understood(self, "list of jobs")
        return [each for each in page if model in ("", each.model.lower())], next_query

    def _key(self, body: Prediction) -> JobKey:
        return self.key("", body.id)

    def _listed(self, body: Prediction, *, is_wanted: bool) -> ListedJob:
        key, state = self._key(body), _STATES.get(word(body.status))
        if state is State.SUCCEEDED:
            is_whole = body.output is not None or bool(body.data_removed)
        else:  # a failure is shown with its logs
            is_whole = bool(state and state.ended) and "logs" in body.model_fields_set
        snapshot = _snapshot(key, body) if is_wanted and is_whole else None
        return ListedJob(key, epoch_time(body.created_at), state, snapshot)

    def _request(self, method: str, path: str = "") -> Request:
        request = self.build_request(method, f"/v1/predictions{path}")
        return replace(request, read_wait=_seconds_to_wait)


def _seconds_to_wait(body: bytes) -> float | None:
    """The wait that a 429 asks for. It comes in a sentence, and sometimes as a number too."""
    with suppress(ValueError):
        said = record(parse_json(body))
        in_words = _STATED_WAIT.search(line(said.get("detail")))
        seconds = number(said.get("retry_after") or (in_words and in_words[1]), LONGEST_DURATION)
        return seconds and min(seconds, LONGEST_RETRY_AFTER)
    return None


def _snapshot(job: JobKey, body: Prediction) -> Snapshot:
    output = {"text": "".join(body.output)} if _is_tokens(body.output) else body.output
    match state := replies.read_state(_STATES, body.status):
        case State.QUEUED:
            snapshot = Snapshot(state=state)
        case State.RUNNING:
            snapshot = running_by_logs(body.logs)
        case State.SUCCEEDED if body.data_removed:  # any link that remains is dead
            snapshot = Snapshot(state=state, note=EXPIRED)
        case State.SUCCEEDED:
            flags = _LOGGED_FLAG.findall(body.logs[-_LOGS_SEARCHED:])
            snapshot = completed(output, warnings=flags, error=body.error, request=body.input)
        case State.FAILED:
            snapshot = failed(body.error, output, logs=body.logs, request=body.input)
        case State.TIMED_OUT:
            snapshot = failed(body.error or "Its deadline passed in the queue.", state=state)
        case _:
            snapshot = failed(None, output, state=state, request=body.input)

    known = metadata_of(body.input)
    if seed := _LOGGED_SEED.search(body.logs[:_LOGS_SEARCHED]):
        known.setdefault("seed", seed[1])
    elapsed = seconds_between(body.started_at, body.completed_at)
    return snapshot.model_copy(
        update={
            **{name: getattr(snapshot, name) or value for name, value in known.items()},
            "queued_for": seconds_between(body.created_at, body.started_at),
            "ran_for": body.metrics.predict_time or elapsed,
            "finished_at": epoch_time(body.completed_at),
            "dashboard": f"https://replicate.com/p/{job.id}",
        }
    )


def _is_tokens(output: Any) -> bool:
    """Whether a list is a language model's tokens. Unlike labels, some have spaces or are blank."""
    return (
        isinstance(output, list)
        and all(isinstance(piece, str) for piece in output)
        and not any(is_link(piece) or piece.startswith("data:") for piece in output)
        and any(piece != piece.strip() or not piece or not piece.isascii() for piece in output)
    )
