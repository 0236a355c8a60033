"""Replicate's predictions."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jobbot.backends import replies
from jobbot.backends.base import Backend, Limits
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.metadata import read_facts
from jobbot.backends.extraction.outputs import completed, failed
from jobbot.backends.extraction.progress import running_by_logs
from jobbot.backends.extraction.values import (
    LONGEST_DURATION,
    line,
    number,
    record,
    seconds_between,
    word,
)
from jobbot.backends.wire import LONGEST_RETRY_AFTER, Exchange, Request, parse_json
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import JobKey, Media, Snapshot, State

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
_LOGGED_SEED = re.compile(r"\bseed(?: set to)?:? ([0-9]{1,20})\b", re.I)
_HEAD_OF_LOGS = 2000


class Replicate(Backend):
    name = "replicate"
    title = "Replicate"
    key_variable = "REPLICATE_API_TOKEN"
    url_variable = "REPLICATE_BASE_URL"
    default_url = "https://api.replicate.com"
    # Replicate allows 3,000 a minute, and the job's owner polls too.
    limits = Limits(per_second=40, at_once=16, burst=20)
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
        body = replies.read_job(self, reply)
        if body is None:
            return None
        replies.require_same_job(job, body.get("id"))
        return _snapshot(job, body)

    def cancel(self, job: JobKey) -> Exchange[None]:
        reply = yield self._request("POST", f"/{job.id}/cancel")
        state = _STATES.get(word(record(replies.read_action(self, reply)).get("status")))
        if state and state.ended and state is not State.CANCELLED:
            raise GiveUp("The job had already ended.")

    def _request(self, method: str, path: str = "") -> Request:
        headers = {"Authorization": f"Bearer {self.api_key}"}
        url = f"{self.base_url}/v1/predictions{path}"
        return Request(method, url, headers, read_wait=_seconds_to_wait)


def _seconds_to_wait(body: bytes) -> float | None:
    """Read a 429, which gives the wait in a sentence and sometimes also as a number."""
    with suppress(ValueError):
        said = record(parse_json(body))
        in_words = _STATED_WAIT.search(line(said.get("detail")))
        seconds = number(said.get("retry_after") or (in_words and in_words[1]), LONGEST_DURATION)
        return seconds and min(seconds, LONGEST_RETRY_AFTER)
    return None


def _snapshot(job: JobKey, body: Mapping[str, Any]) -> Snapshot:
    logs: str = body["logs"] if isinstance(body.get("logs"), str) else ""
    match state := replies.read_state(_STATES, body.get("status")):
        case State.RUNNING:
            snapshot = running_by_logs(logs)
        case State.SUCCEEDED:
            snapshot = _success(body)
        case State.FAILED:
            snapshot = failed(body.get("error"))
            # The error is one line. Its traceback, if there is one, is in the logs.
            traceback = snapshot.traceback or failed([logs]).traceback
            snapshot = snapshot.model_copy(update={"traceback": traceback})
        case State.TIMED_OUT:
            snapshot = failed(body.get("error") or "Its deadline passed in the queue.", state=state)
        case _:
            snapshot = Snapshot(state=state)

    visual = any(output.media in (Media.IMAGE, Media.VIDEO) for output in snapshot.outputs)
    facts = read_facts({"output": body.get("output"), "input": body.get("input")}, visual=visual)
    if seed := _LOGGED_SEED.search(logs[:_HEAD_OF_LOGS]):
        facts.setdefault("seed", seed[1])
    measured = number(record(body.get("metrics")).get("predict_time"), LONGEST_DURATION)
    return snapshot.model_copy(
        update={
            **facts,
            "cost": None,  # Replicate states none, so a field of that name is the model's own
            "queued_for": seconds_between(body.get("created_at"), body.get("started_at")),
            "ran_for": measured
            or seconds_between(body.get("started_at"), body.get("completed_at")),
            "dashboard": f"https://replicate.com/p/{job.id}",
        }
    )


def _success(body: Mapping[str, Any]) -> Snapshot:
    if body.get("data_removed") is True:  # any link that remains is dead
        return Snapshot(state=State.SUCCEEDED, note=EXPIRED)
    output: Any = body.get("output")
    if _is_tokens(output):
        output = {"text": "".join(output)}
    return completed(output, error=body.get("error"), if_empty="The job returned no output.")


def _is_tokens(output: Any) -> bool:
    """A language model's output is a list of its tokens, in which spaces and blanks occur."""
    return (
        isinstance(output, list)
        and all(isinstance(piece, str) for piece in output)
        and not any(is_link(piece) or piece.startswith("data:") for piece in output)
        and any(piece != piece.strip() or not piece or not piece.isascii() for piece in output)
    )
