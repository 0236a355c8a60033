"""Where most APIs put a job's state, results and error, and what they call each state."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from jobbot.backends.failures import ERROR_NAMES, TRACEBACK_NAMES, is_error
from jobbot.backends.values import fields, record, snake_case, word
from jobbot.core.snapshot import State

# "ready" is left out: it means finished at Black Forest Labs, and not yet started at Apify.
_WORDS = {
    State.QUEUED: "queued in_queue queueing queuing enqueued pending waiting submitted created "
    "accepted scheduled starting not_started validating preparing throttled requested",
    State.RUNNING: "running processing in_progress started executing generating rendering dreaming "
    "scraping transcribing uploading finalizing retrying cancelling canceling aborting timing_out",
    State.SUCCEEDED: "succeeded succeed success successful completed complete done finished",
    State.FAILED: "failed failure fail error errored faulted crashed rejected",
    State.CANCELLED: "cancelled canceled aborted revoked",
    State.TIMED_OUT: "timed_out timeout expired",
}
# GitHub's status is "completed" whatever its conclusion, so that comes first.
_STATE_NAMES = ("conclusion", "status", "state", "task_status", "job_status", "run_status")
_ENVELOPES = ("data", "job", "task", "run", "output", "result", "response", "status", "state")
_ABOUT_THE_REQUEST = ("success", "ok")
_ENVELOPE_FIELDS = ("code", "message", "msg", "success", "request_id")
_OUTPUT_NAMES = (
    *("output", "outputs", "result", "results", "task_result", "response", "assets", "artifacts"),
)
_ERROR_NAMES = (
    *ERROR_NAMES,
    *("errors", "last_error", "failure", "failure_reason", "failure_message", "failed_reason"),
    *("fail_reason", "fail_msg", "task_error"),
)
_REMARK_NAMES = ("status_message", "task_status_msg", "message", "reason", "detail", "details")
_NOT_OUTPUT = {*_STATE_NAMES, "urls", "links", "_links", "self", "href", "next", "progress", "done"}
_DEEPEST = 3


def spelling_of(value: Any) -> str:
    """One form for IN_PROGRESS, in-progress and InProgress, and for 3 and "3"."""
    text = str(value) if isinstance(value, str | int) else ""
    return re.sub(r"[\s_]|-(?![0-9])", "", text[:100].lower())


STATES = {spelling_of(each): state for state, words in _WORDS.items() for each in words.split()}


class Report(NamedTuple):
    """A reply with its envelope taken off."""

    said: Mapping[str, Any]
    state: Any = None
    state_path: str = ""


def report_in(document: Any, depth: int = 0) -> Report:
    if isinstance(document, list) and len(document) == 1 and depth < _DEEPEST:
        inner = report_in(document[0], depth + 1)
        return inner._replace(state_path=_joined("[0]", inner.state_path))
    if isinstance(document, str):
        return Report({}, document, "@")
    said = record(document)
    outer = _stated_in(said)
    # In {"status": "success", "data": {"status": "running"}}, it was the request that succeeded.
    if isinstance(outer.state, str) and word(outer.state) not in _ABOUT_THE_REQUEST:
        return outer
    for name in (*said, *_ENVELOPES) if len(said) == 1 else _ENVELOPES:
        if depth < _DEEPEST and isinstance(said.get(name), dict | list):
            inner = report_in(said[name], depth + 1)
            if inner.said and inner.state is not None:
                rest = {n: v for n, v in said.items() if n not in (name, *_ENVELOPE_FIELDS)}
                return Report(rest | dict(inner.said), inner.state, _joined(name, inner.state_path))
    return outer


def output_in(document: Any) -> Any:
    said = report_in(document).said
    for name, value in fields(said).items():
        if name in _OUTPUT_NAMES and value and _is_more_than_a_state(value):
            return value
    rest = {name: value for name, value in said.items() if snake_case(name) not in _NOT_OUTPUT}
    return rest if isinstance(document, dict) else document


def errors_in(document: Any) -> list[Any]:
    """What to quote for a job that is known to have failed."""
    said, outer = fields(report_in(document).said), fields(document)
    places = [(said, _ERROR_NAMES), (said, _REMARK_NAMES)]
    places += [(fields(said.get(name)), (*_ERROR_NAMES, "message")) for name in _ENVELOPES]
    places += [(outer, (*_ERROR_NAMES, *_REMARK_NAMES, "msg"))]
    traceback = {name: said[name] for name in TRACEBACK_NAMES if name in said}
    for place, names in places:
        found = [place[name] for name in names if is_error(place.get(name))]
        if telling := [each for each in found if spelling_of(each) not in (*STATES, "true")]:
            return [*telling, traceback]
    return [traceback]


def progress_in(document: Any) -> Mapping[str, Any]:
    """Without the state, which would otherwise be repeated as the note."""
    return {n: v for n, v in fields(report_in(document).said).items() if n not in _STATE_NAMES}


def _stated_in(said: Mapping[str, Any]) -> Report:
    names = {snake_case(name): name for name in said}
    for name in (names[each] for each in _STATE_NAMES if each in names):
        if isinstance(said[name], str | int) and said[name] != "":
            return Report(said, said[name], name)
    return Report(said)


def _is_more_than_a_state(value: Any) -> bool:
    return value is not True and spelling_of(value) not in (*STATES, *_ABOUT_THE_REQUEST)


def _joined(outer: str, inner: str) -> str:
    return outer + inner if inner.startswith("[") else f"{outer}.{inner}"
