"""Where most APIs put a job's state, results and error, and what they call each state."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from jobbot.backends.extraction.failures import ERROR_NAMES, TRACEBACK_NAMES, is_error
from jobbot.backends.extraction.progress import running
from jobbot.backends.extraction.values import fields, record, snake_case, word
from jobbot.backends.extraction.walk import Sifted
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
_BESIDE_THE_JOB = re.compile(r"meta(data)?|usage|_?links|.*(webhook|callback).*")
_NAMES_A_JOB = re.compile(r"job|task|run|.*_by_pk")
_OUTPUT_NAMES = (
    *("output", "outputs", "result", "results", "task_result", "response", "assets", "artifacts"),
    *("result_json", "output_json"),
)
_ERROR_NAMES = (
    *ERROR_NAMES,
    *("errors", "last_error", "failure", "failure_reason", "failure_message", "failed_reason"),
    *("fail_reason", "fail_msg", "task_error"),
)
_REMARK_NAMES = (
    *("status_message", "status_msg", "task_status_msg", "message", "reason", "detail", "details"),
)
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
    for name in dict.fromkeys((*_lone_wrapper(said), *_ENVELOPES)):
        if depth < _DEEPEST and isinstance(said.get(name), dict | list):
            inner = report_in(said[name], depth + 1)
            # Under a name of the vendor's own, "state" may as well be part of an address.
            is_sure = name in _ENVELOPES or len(said) == 1 or spelling_of(inner.state) in STATES
            has_state = inner.said and inner.state is not None and is_sure
            if has_state or (is_under_way(inner.said) and not _has_result(said)):
                rest = {n: v for n, v in said.items() if n not in (name, *_ENVELOPE_FIELDS)}
                return Report(rest | dict(inner.said), inner.state, _joined(name, inner.state_path))
    return outer


def is_under_way(said: Mapping[str, Any]) -> bool:
    """Whether a report with no state word shows progress short of the end, and no result."""
    progress = running({"progress": said.get("progress")}).progress
    is_working = STATES.get(spelling_of(said.get("stage"))) is State.RUNNING
    return (is_working or (progress is not None and progress < 1)) and not _has_result(said)


def is_null_job(document: Any) -> bool:
    """As in {"job": null}. {"result": null} may only mean that there is none yet."""
    said = fields(record(document).get("data")) or fields(document)
    return list(said.values()) == [None] and bool(_NAMES_A_JOB.fullmatch(next(iter(said))))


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
    places += [(fields(outer.get("base_resp")), _REMARK_NAMES)]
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
    # A finished job may still show its last phase.
    phase = STATES.get(spelling_of(said.get("phase")))
    if phase and (phase.ended or not _has_result(said)):
        return Report(said, said["phase"], "phase")
    return Report(said)


def _lone_wrapper(said: Mapping[str, Any]) -> list[str]:
    """The name of the one object in a reply that has no result outside it."""
    names = [
        name
        for name, value in said.items()
        if isinstance(value, dict | list) and not _BESIDE_THE_JOB.fullmatch(snake_case(name))
    ]
    if len(names) != 1 or _has_result({n: v for n, v in said.items() if n not in names}):
        return []
    return names


def _has_result(said: Mapping[str, Any]) -> bool:
    has_text = any(isinstance(said.get(name), str) and said[name] for name in _OUTPUT_NAMES)
    return has_text or bool(Sifted({n: v for n, v in said.items() if n not in _NOT_OUTPUT}).files)


def _is_more_than_a_state(value: Any) -> bool:
    return value is not True and spelling_of(value) not in (*STATES, *_ABOUT_THE_REQUEST)


def _joined(outer: str, inner: str) -> str:
    return outer + inner if inner.startswith("[") else f"{outer}.{inner}"
