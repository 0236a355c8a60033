"""Writes to the terminal, without the control characters that a job's text may hold."""

import re
import shutil
import sys
from enum import IntEnum

from jobbot.core.text import clip, one_line

_COLOUR = r"\x1b\[[0-9;]*m"  # common in workers' tracebacks, and removed whole
_CONTROLS = re.compile(rf"{_COLOUR}|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ERASE_LINE = "\r\x1b[K"


class Exit(IntEnum):
    """Exit statuses."""

    SUCCESS = 0
    FAILURE = 1
    CANNOT_TELL = 2  # also a mistake or a wrong setting
    NOT_ENDED = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def printable(text: str) -> str:
    return _CONTROLS.sub("", text)


def say(text: str) -> None:
    print(printable(text), flush=True)


def complain(cause: str, *advice: str) -> None:
    for line in filter(None, (f"jobbot: {cause}", *advice)):
        print(printable(line), file=sys.stderr)


class ProgressLine:
    """A line on stderr, redrawn in place in a terminal and otherwise printed when it changes."""

    def __init__(self) -> None:
        self._shown = ""

    def show(self, text: str) -> None:
        text = one_line(printable(text))
        if sys.stderr.isatty():
            fitted = clip(text, shutil.get_terminal_size().columns - 1)
            print(_ERASE_LINE + fitted, end="", file=sys.stderr, flush=True)
        elif text != self._shown:
            print(text, file=sys.stderr, flush=True)
        self._shown = text

    def erase(self) -> None:
        if self._shown and sys.stderr.isatty():
            self.show("")
