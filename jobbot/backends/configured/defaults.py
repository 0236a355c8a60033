"""Finds a job's state, results and error where most APIs put them, if the table does not say."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from jobbot.backends.extraction import names
from jobbot.backends.extraction.ending import reason_in
from jobbot.backends.extraction.errors import is_error
from jobbot.backends.extraction.progress import PROGRESS_NAMES, running
from jobbot.backends.extraction.values import fields, record, snake_case, word
from jobbot.backends.extraction.walk import Contents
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
_REQUEST_SUCCEEDED = ("success", "ok")
_ENVELOPE_FIELDS = ("code", "message", "msg", "success", "request_id")
_BESIDE_THE_JOB = re.compile(r"meta(data)?|usage|_?links|.*(webhook|callback).*")
_NAMES_A_JOB = re.compile(r"job|task|run|.*_by_pk")
_OUTPUT_NAMES = (
    *("output", "outputs", "result", "results", "task_result", "response", "assets", "artifacts"),
    *("result_json", "output_json"),
)
_ERROR_NAMES = (
    *names.ERROR,
    *("errors", "last_error", "failure", "failure_reason", "failure_message", "failed_reason"),
    *("fail_reason", "fail_msg", "task_error"),
)
_MESSAGE_NAMES = (
    *("status_message", "status_msg", "task_status_msg", "message", "reason", "detail", "details"),
)
_NOT_OUTPUT = {*_STATE_NAMES, "urls", "links", "_links", "self", "href", "next", "progress", "done"}
_TIMES = ("created_at", "started_at", "updated_at", "completed_at", "finished_at", "ended_at")
_REQUEST_NAMES = ("input", "inputs", "request", "params", "parameters", "data", "meta", "metadata")
_DEEPEST = 3
_CODE_NAMES = ("code", "status_code", "error_code", "status")
_PART_OF_AN_ERROR = re.compile(
    r"(status_|error_)?(code|msg|message)|status|error|title|detail|reason|success|ok"
    r"|base_resp|timestamp|(.*_)?id"
)
_CODE = re.compile(r"-?[0-9]{1,9}")


def normalize_state(value: Any) -> str:
    """Give IN_PROGRESS, in-progress and InProgress one form, and likewise 3 and "3"."""
    text = str(value) if isinstance(value, str | int) else ""
    return re.sub(r"[\s_]|-(?![0-9])", "", text[:100].lower())


STATES = {normalize_state(each): state for state, words in _WORDS.items() for each in words.split()}


class Report(NamedTuple):
    """What a reply says of the job: its fields, its state word, and the path to that word."""

    said: Mapping[str, Any]
    state: Any = None
    state_path: str = ""


def report_in(document: Any, depth: int = 0) -> Report:
    """Find the job in a reply, inside any envelopes such as {"data": …}."""
    if isinstance(document, list) and len(document) == 1 and depth < _DEEPEST:
        inner = report_in(document[0], depth + 1)
        return inner._replace(state_path=_joined("[0]", inner.state_path))
    if isinstance(document, str):
        return Report({}, document, "@")
    said = record(document)
    outer = _stated_in(said)
    # In {"status": "success", "data": {"status": "running"}}, it was the request that succeeded.
    if isinstance(outer.state, str) and word(outer.state) not in _REQUEST_SUCCEEDED:
        return outer
    for name in dict.fromkeys((*_lone_wrapper(said), *_ENVELOPES)):
        if depth < _DEEPEST and isinstance(said.get(name), dict | list):
            inner = report_in(said[name], depth + 1)
            # Under a name of the vendor's own, "state" may as well be part of an address.
            is_sure = name in _ENVELOPES or len(said) == 1 or normalize_state(inner.state) in STATES
            has_state = inner.said and inner.state is not None and is_sure
            if has_state or (is_under_way(inner.said) and not _has_result(said)):
                rest = {n: v for n, v in said.items() if n not in (name, *_ENVELOPE_FIELDS)}
                return Report(rest | dict(inner.said), inner.state, _joined(name, inner.state_path))
    return outer


def is_under_way(said: Mapping[str, Any]) -> bool:
    """Whether a report with no state word shows progress short of the end, and no result."""
    progress = running({"progress": said.get("progress")}).progress
    is_working = STATES.get(normalize_state(said.get("stage"))) is State.RUNNING
    return (is_working or (progress is not None and progress < 1)) and not _has_result(said)


def is_null_job(document: Any) -> bool:
    """Whether the reply is like {"job": null}. {"result": null} may only mean not yet."""
    said = fields(record(document).get("data")) or fields(document)
    return list(said.values()) == [None] and bool(_NAMES_A_JOB.fullmatch(next(iter(said))))


def named_output(document: Any) -> Any:
    """The value under one of the usual names for results, if there is one."""
    said = fields(report_in(document).said).items()
    found = (value for name, value in said if name in _OUTPUT_NAMES and value)
    return next(filter(_is_more_than_a_state, found), None)


def output_in(document: Any) -> Any:
    """The part of a reply that holds the results."""
    if output := named_output(document):
        return output
    said = report_in(document).said
    shown_otherwise = {*_NOT_OUTPUT, *_TIMES, "id"}
    rest = {name: value for name, value in said.items() if snake_case(name) not in shown_otherwise}
    return rest if isinstance(document, dict) else document


def errors_in(document: Any) -> list[Any]:
    """What to quote for a job that is known to have failed."""
    said, outer = fields(report_in(document).said), fields(document)
    places = [(said, _ERROR_NAMES), (said, _MESSAGE_NAMES)]
    places += [(fields(said.get(name)), (*_ERROR_NAMES, "message")) for name in _ENVELOPES]
    places += [(fields(outer.get("base_resp")), _MESSAGE_NAMES)]
    places += [(outer, (*_ERROR_NAMES, *_MESSAGE_NAMES, "msg"))]
    traceback = {name: said[name] for name in names.TRACEBACK if name in said}
    for place, candidates in places:
        found = [place[name] for name in candidates if is_error(place.get(name))]
        if telling := [each for each in found if normalize_state(each) not in (*STATES, "true")]:
            return [*telling, traceback]
    return [traceback]


def warnings_in(said: Mapping[str, Any]) -> list[str]:
    """The warnings that stand beside a job's output, fit to show."""
    found = Contents([said.get("warning"), said.get("warnings")], links_are=None).values
    texts = (each for path in ("", *names.MESSAGE) for each in found.get(path, ()))
    return [each for each in texts if isinstance(each, str) and is_error(each)]


def request_in(document: Any) -> Mapping[str, Any]:
    """The fields among which a job's prompt, seed and size may be."""
    said = fields(report_in(document).said)
    places = [*(fields(said.get(name)) for name in _REQUEST_NAMES), said]
    return {name: value for place in places for name, value in place.items()}


def has_error(document: Any, name: str) -> bool:
    return is_error(record(document).get(name))


def error_code_in(document: Any) -> int | None:
    """The code in a reply that holds only an error, as in {"code": 401, "msg": "Bad key"}."""
    said = fields(document)
    if any(value and not _PART_OF_AN_ERROR.fullmatch(name) for name, value in said.items()):
        return None
    report = fields(said.get("base_resp")) or said
    stated = (str(report[name]) for name in _CODE_NAMES if type(report.get(name)) in (int, str))
    code = int(next(filter(_CODE.fullmatch, stated), 0))
    if 400 <= code < 600:
        return code
    # Vendors number success as they please, so a code of their own needs a reason beside it.
    return code if code and not 200 <= code < 300 and reason_in(report) else None


def progress_in(document: Any) -> Mapping[str, Any]:
    """The fields that tell of progress. The state is left out, or it would be the note."""
    said, wanted = fields(report_in(document).said), {*PROGRESS_NAMES, "loss"} - {*_STATE_NAMES}
    return {n: v for n, v in said.items() if n in wanted and v is not False}


def _stated_in(said: Mapping[str, Any]) -> Report:
    names = {snake_case(name): name for name in said}
    for name in (names[each] for each in _STATE_NAMES if each in names):
        if isinstance(said[name], str | int) and said[name] != "":
            return Report(said, said[name], name)
    # A finished job may still show its last phase.
    phase = STATES.get(normalize_state(said.get("phase")))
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
    return has_text or bool(
        Contents({n: v for n, v in said.items() if n not in _NOT_OUTPUT}).files.outputs
    )


def _is_more_than_a_state(value: Any) -> bool:
    return value is not True and normalize_state(value) not in (*STATES, *_REQUEST_SUCCEEDED)


def _joined(outer: str, inner: str) -> str:
    return outer + inner if inner.startswith("[") else f"{outer}.{inner}"
