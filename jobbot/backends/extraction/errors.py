"""Tells whether an output carries an error, and puts any error into words, the cause first."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from jobbot.backends.extraction import names, tracebacks
from jobbot.backends.extraction.values import clean, fields, word
from jobbot.core.snapshot import ERROR_LENGTH, State
from jobbot.core.text import clip_middle, clip_start

_LOG_LINES = 8
_MOST_PARTS = 20
_EXIT_CODES = ("returncode", "return_code", "exit_code")
_STATE_NAMES = ("status", "state", "object", "result", "finish_reason", "job_stage")
_STATES = {
    **dict.fromkeys(("error", "errored", "failed", "failure", "fail"), State.FAILED),
    **dict.fromkeys(("timeout", "timed_out"), State.TIMED_OUT),
    **dict.fromkeys(("cancelled", "canceled", "user_cancel", "aborted"), State.CANCELLED),
}
_FAILED = re.compile(r"(?!no_)([a-z]+_)?(error|failed)(:|$)")  # "validation_error", "error: why"
_RESULT_NAMES = ("", "output", "result", "data")  # text there is a result, unless it says otherwise
_NO_ERROR = ("", "none", "null", "false", "no", "n/a", "0", "ok", "success", "no error")
_ERROR_LINE = re.compile(r"\s*((error|ERROR|[\w.]*(Error|Exception)): +[^\d\s]|Traceback \(most)")
_BODY = re.compile(r"\Abody(\n|\Z)")  # where every field of a request is
_CLASS = re.compile(r"<class '(?:__main__\.)?(.+)'>")  # as RunPod's SDK writes an exception's type


def is_error(value: Any) -> bool:
    """Whether an error field is filled in. There, a number is a measurement."""
    if isinstance(value, dict):
        return (code := value.get("code")) != 0 and any([code, *map(is_error, value.values())])
    if isinstance(value, list):
        return any(map(is_error, value))
    return value is True or word(value) not in _NO_ERROR


def carried_error(data: Any, has_text: bool) -> State | None:
    """How an output with no file says that its job ended badly, if it does."""
    if isinstance(data, str):  # as a handler writes when it catches an exception
        return State.FAILED if _ERROR_LINE.match(data) else None
    if isinstance(data, list):  # some bad rows among good ones are data
        rows = (carried_error(row, has_text) for row in data)
        return first if (first := next(rows, None)) and all(rows) else None
    said = {name: value for name, value in fields(data).items() if value not in (None, "", [], {})}
    states = [_STATES.get(word(said.get(name))) for name in _STATE_NAMES]
    states.append(State.FAILED if _has_error_message(said, has_text) else None)
    inner = (name for name in (*names.WRAPPER, "message") if not (has_text and name in names.TEXT))
    states += [carried_error(said[name], has_text) for name in inner if name in said]
    return next(filter(None, states), None)


def _has_error_message(said: Mapping[str, Any], has_text: bool) -> bool:
    is_explained = any(is_error(said.get(name)) for name in (*names.MESSAGE, "body", "stderr"))
    codes, status = {n: v for n, v in said.items() if type(v) is int}, word(said.get("status"))
    is_http_error = any(400 <= codes.get(n, 0) < 600 for n in ("status", "status_code", "code"))
    if is_http_error and (is_explained or has_text or said.keys() == {"status_code"}):
        return True
    if has_text or said.get("success") is True or status.startswith("success"):
        return False
    is_named = any(is_error(said.get(name)) for name in (*names.ERROR, *names.TRACEBACK))
    # Beside other data, `errors` are a checker's findings. Beside a state, `details` describe it.
    is_all = all(name.startswith(("error", "detail", "status", "stderr")) for name in said)
    is_all &= "status" not in said or "errors" in said
    is_refused = is_explained and (is_all or any(said.get(n) is False for n in ("success", "ok")))
    return is_named or is_refused or any([_FAILED.match(status), *map(codes.get, _EXIT_CODES)])


class Cause:
    """Why a job failed, from strings, lists and objects that are fit to show."""

    def __init__(self, error: Any, output: Any = None, logs: str = "") -> None:
        self.used: set[tuple[str, Any]] = set()  # the name and value of all that it quotes
        self._traceback, self._stderr = "", ""
        lines = dict.fromkeys([*self._lines("error", error), *self._lines("", output)])
        logs, head, frames = (self._stderr or clean(logs)).partition(tracebacks.HEAD)
        traceback = tracebacks.without_runner(self._traceback or head + frames)
        error, exception = "\n".join(filter(None, lines)), tracebacks.exception_in(traceback)
        if (self._traceback and _ERROR_LINE.match(exception)) or error in exception:
            error = tracebacks.led_by(exception, error)
        last_lines = ("" if frames else logs).strip().split("\n")[-_LOG_LINES:]
        self.error = clip_middle(error, ERROR_LENGTH)
        self.traceback = tracebacks.shortened(traceback)
        self.logs = clip_start("\n".join(last_lines), ERROR_LENGTH)
        is_cut = self.error != error or (self._traceback and self.traceback != traceback)
        self.is_whole = not is_cut and self._stderr.strip() in ("", self.logs)

    def _lines(self, name: str, value: Any) -> Iterator[str]:
        if isinstance(value, list):
            for item in value[:_MOST_PARTS]:
                yield from self._lines(name, item)
        elif isinstance(value, dict):
            lines = self._lines_of_object(fields(value))
            is_unknown = name in names.WARNING and value and not (any(lines) or self._traceback)
            yield from [json.dumps(value, ensure_ascii=False)] if is_unknown else lines
        elif isinstance(value, str) and (name not in _RESULT_NAMES or _ERROR_LINE.match(value)):
            message, traceback = tracebacks.split(value)
            self._traceback = self._traceback or traceback
            if traceback in self._traceback:  # only the first is quoted
                self.used.add((name, value))
            yield message

    def _lines_of_object(self, said: Mapping[str, Any]) -> list[str]:
        self._traceback = self._traceback or self._take(said, *names.TRACEBACK)
        self._stderr = self._stderr or self._take(said, "stderr", "logs")
        telling = [name for name in (*names.ERROR, *names.MESSAGE) if is_error(said.get(name))]
        inner = [n for n in names.WRAPPER if n in said and (not telling or type(said[n]) is dict)]
        lines = [line for name in telling + inner for line in self._lines(name, said[name]) if line]
        # The exception's type, or the field that failed validation, leads the message.
        plain = ["type"] if str(said.get("type")).endswith(("Error", "Exception")) else []
        subject = _CLASS.sub(r"\1", self._take(said, "error_type", "exception_type", *plain))
        subject = subject or _BODY.sub("", self._take(said, "loc")).replace("\n", ".")
        if lines and subject and not lines[0].startswith(f"{subject}:"):
            lines[0] = f"{subject}: {lines[0]}"
        return lines or [subject]

    def _take(self, said: Mapping[str, Any], *candidates: str) -> str:
        """The text of the first of these fields, which may be a list of lines."""
        name = next((name for name in candidates if said.get(name)), candidates[0])
        values = said[name] if type(said.get(name)) is list else [said.get(name)]
        items = [each for each in values if type(each) in (str, int)]
        self.used.update((name, each) for each in items)
        return "\n".join(str(each).rstrip() for each in items)
