"""Tell whether a worker's output reports a failure, and put any error into words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jobbot.backends.extraction.values import clean, fields, unquoted, word
from jobbot.core.snapshot import State
from jobbot.core.text import clip, clip_start

ERROR_LENGTH = 600
TRACEBACK_LENGTH = 1500

WRAPPER_NAMES = ("output", "result", "data", "response", "body")
ERROR_NAMES = (
    *("error_message", "error_msg", "error", "err", "error_result"),
    *("exception", "exception_message"),
)
TRACEBACK_NAMES = ("error_traceback", "traceback", "stack_trace", "stacktrace", "stack")

_MESSAGE_NAMES = (*ERROR_NAMES, "message", "msg", "status_msg", "reason", "failure_reason")
_DETAIL_NAMES = ("detail", "details", "errors", "error_details")
_LAST_RESORT_NAMES = (
    *("description", "text", *WRAPPER_NAMES, "base_resp", "title", "error_type", "code"),
)
_STATE_NAMES = ("status", "state", "object", "type")
_FLAG_NAMES = ("success", "succeeded", "ok")
_CODE_NAMES = ("status", "status_code", "code")
_HTTP_REPLY_NAMES = {*_CODE_NAMES, *_MESSAGE_NAMES, *_DETAIL_NAMES, "body", "headers", "title"}

_FAILED_WORDS = {"error", "errored", "failed", "failure", "fail", "exception"}
_STOPPED_WORDS = {
    **dict.fromkeys(("timeout", "timed_out", "timed out", "timedout"), State.TIMED_OUT),
    **dict.fromkeys(("cancelled", "canceled", "aborted"), State.CANCELLED),
}
_NO_ERROR_WORDS = {
    *("", "none", "null", "nil", "undefined", "false", "no", "n/a", "na", "-", "0"),
    *("ok", "success", "no error", "no errors", "no_error"),
}
_ERROR_LINE = re.compile(r"\s*(error|ERROR|[\w.]*(Error|Exception)): +[^\d\s]")
_NUMBERS_AN_ERROR = re.compile(r"(.*_)?(code|status|errno)")

_TRACEBACK_HEAD = "Traceback (most recent call last)"
_JAVASCRIPT_FRAME = re.compile(r"\n {2,8}at \S")
_DEEPEST = 4
_MOST_PARTS = 10


class Failure(NamedTuple):
    error: str
    traceback: str


def declares_failure(value: Any) -> bool:
    """Whether it says outright that the work failed."""
    if isinstance(value, str):
        return value.startswith(_TRACEBACK_HEAD)
    said = fields(value)
    return (
        any(word(said.get(name)) in _FAILED_WORDS for name in _STATE_NAMES)
        or any(_is_false(said.get(name)) for name in _FLAG_NAMES)
        or _is_http_error(said)
    )


def declares_success(value: Any) -> bool:
    said = fields(value)
    return said.get("success") is True or word(said.get("status")).startswith(("success", "ok"))


def stopped_as(value: Any) -> State | None:
    said = fields(value)
    return _STOPPED_WORDS.get(word(said.get("status") or said.get("state")))


def is_error_line(value: Any) -> bool:
    """As a handler writes when it catches an exception. An essay on errors is longer."""
    return isinstance(value, str) and len(value) <= ERROR_LENGTH and bool(_ERROR_LINE.match(value))


def holds_error(value: Any) -> bool:
    """Whether an error field is filled in, which may yet be only a warning."""
    said = fields(value)
    return any(is_error(said.get(name)) for name in (*ERROR_NAMES, "error_traceback", "traceback"))


def is_error(value: Any) -> bool:
    """Workers write "no error" in many ways, and a number is a measurement."""
    if isinstance(value, dict):
        said = fields(value)
        filled_in = any(
            item and (_NUMBERS_AN_ERROR.fullmatch(name) or not _is_measurement(item))
            for name, item in said.items()
        )
        return filled_in and said.get("code") != 0
    if isinstance(value, list):
        return any(item and isinstance(item, str | dict) for item in value)
    return value is True or word(value) not in _NO_ERROR_WORDS


def read_failure(*sources: Any) -> Failure:
    """The cause and the traceback, from strings, lists, objects, or JSON inside a string."""
    causes: dict[str, None] = {}  # in order, without repeats
    traceback = ""
    for source in sources:
        for part in _parts(source, depth=0):
            causes[part.error] = None
            traceback = traceback or part.traceback
    cause = "\n".join(filter(None, causes)) or _exception_in(traceback)
    return Failure(clip(cause, ERROR_LENGTH), _last_lines(traceback))


def _parts(value: Any, depth: int) -> Iterator[Failure]:
    if depth > _DEEPEST:
        return
    value = unquoted(value)
    if isinstance(value, str):
        yield _split(clean(value).strip())
    elif isinstance(value, list):
        for item in value[:_MOST_PARTS]:
            yield from _parts(item, depth + 1)
    elif isinstance(value, dict):
        yield from _parts_of_record(fields(value), depth + 1)


def _parts_of_record(said: Mapping[str, Any], depth: int) -> Iterator[Failure]:
    names = [name for name in (*_MESSAGE_NAMES, *_DETAIL_NAMES) if _says_something(said.get(name))]
    traceback = next((_joined(said[name]) for name in TRACEBACK_NAMES if said.get(name)), "")
    if not names and not traceback:
        names = [name for name in _LAST_RESORT_NAMES if _says_something(said.get(name))][:1]
    for name in names:
        yield from _parts(said[name], depth)
    yield Failure("", clean(traceback).strip())


def _is_measurement(value: Any) -> bool:
    if isinstance(value, dict):
        return all(type(item) is float for item in value.values())
    return all(
        type(item) in (int, float) for item in (value if isinstance(value, list) else [value])
    )


def _says_something(value: Any) -> bool:
    return value is not True and is_error(value)


def _joined(lines: Any) -> str:
    if isinstance(lines, list):
        return "\n".join(line.rstrip("\n") for line in lines if isinstance(line, str))
    return lines if isinstance(lines, str) else ""


def _split(text: str) -> Failure:
    before, head, frames = text.partition(_TRACEBACK_HEAD)
    if head:
        lead, exception = before.strip(), _exception_in(frames)
        repeats = exception.partition(": ")[2] in lead and bool(lead) and ": " in exception
        return Failure(lead if repeats else f"{lead} {exception}".strip(), head + frames)
    frame = _JAVASCRIPT_FRAME.search(text)
    return Failure(text[: frame.start()], text) if frame else Failure(text, "")


def _exception_in(traceback: str) -> str:
    """What follows the last frame."""
    lines = traceback[traceback.rfind('\n  File "') + 1 :].split("\n", _MOST_PARTS)
    unindented = [line for line in lines if line[:1].strip(" \t:") and _TRACEBACK_HEAD not in line]
    return "\n".join(unindented)


def _last_lines(traceback: str) -> str:
    kept = clip_start(traceback, TRACEBACK_LENGTH)
    _, _, whole_lines = kept.partition("\n")
    cut_inside_a_line = kept != traceback and 0 < len(whole_lines) < TRACEBACK_LENGTH - 1
    return f"…\n{whole_lines}" if cut_inside_a_line else kept


def _is_false(flag: Any) -> bool:
    return flag is False or word(flag) == "false"


def _is_http_error(said: Mapping[str, Any]) -> bool:
    """Beside other data, a status code is a finding, as from a link checker."""
    codes = (said.get(name) for name in _CODE_NAMES)
    return said.keys() <= _HTTP_REPLY_NAMES and any(
        isinstance(code, int) and 400 <= code < 600 for code in codes
    )
