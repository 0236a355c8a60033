"""Finds the ids in a pasted JSON reply.

By the time it is pasted it is often no longer JSON: its quotes are curled, escaped for a shell or
Python's own, or its end is cut off. So this reads brackets and names, and forgives the rest.
"""

import re
from dataclasses import dataclass, field

from jobbot.core.parsing.cleaning import DOUBLE_QUOTES, HIDDEN, SINGLE_QUOTES, undo_autocorrect
from jobbot.core.parsing.vocabulary import fold

OPENING = rf"\{{\s*(?:\\?[{DOUBLE_QUOTES}{SINGLE_QUOTES}]|[A-Za-z_]{{1,30}}: )"
_DEEPEST = 20

# Where to look in an object, best first. A request id comes last because an envelope often has one
# of its own, and an object's own id before its contents because results have ids too.
_PLACES = [
    *("jobid", "taskid", "promptid", "id", "jobids", "taskids", "ids"),
    *("data", "job", "task", "jobs", "tasks", "items", "result", "results", "response", "body"),
    "requestid",
]
_PIECE = re.compile(
    rf"\\[{DOUBLE_QUOTES}](?P<escaped>[^\\\n]*)(?:\\[{DOUBLE_QUOTES}])?"
    rf"|[{DOUBLE_QUOTES}](?P<double>(?:[^\\\n{DOUBLE_QUOTES}]|\\.)*+)[{DOUBLE_QUOTES}]"
    rf"|[{SINGLE_QUOTES}](?P<single>[^\n{SINGLE_QUOTES}]*)[{SINGLE_QUOTES}]"
    rf"|[{DOUBLE_QUOTES}{SINGLE_QUOTES}](?P<cut>.*)"
    rf"|(?P<bare>[-\w.{HIDDEN[0]}]+)|(?P<sign>[][{{}}:,])"
)


@dataclass(frozen=True)
class PastedReply:
    ids: list[str]
    values: list[tuple[str, str]]  # each under its folded name; some say whose ids these are
    end: int


@dataclass
class _Container:
    is_list: bool
    name: str = ""  # of the member being read
    found: dict[str, list[str]] = field(default_factory=dict)

    def add(self, ids: list[str]) -> None:
        if ids:
            self.found.setdefault(self.name, []).extend(ids)

    def ids(self) -> list[str]:
        places = [self.name] if self.is_list else _PLACES
        return next((self.found[place] for place in places if place in self.found), [])


def read_reply(text: str, start: int) -> PastedReply:
    """Reads the object that opens at `start`."""
    stack = [_Container(is_list=False)]
    values: list[tuple[str, str]] = []
    too_deep, last = 0, ""
    for piece in _PIECE.finditer(text, start + 1):
        kind, inner = piece.lastgroup or "", stack[-1]
        value = piece[kind]
        if kind != "sign":
            last = value
            if inner.name and not too_deep and kind != "cut" and value not in ("null", "None"):
                values.append((inner.name, value.replace(r"\/", "/")))
                if inner.name.endswith(("id", "ids")) and value:
                    inner.add([undo_autocorrect(value.strip())])
        elif value in "[{":
            if len(stack) == _DEEPEST:
                too_deep += 1
            else:
                stack.append(_Container(True, inner.name) if value == "[" else _Container(False))
        elif too_deep:
            too_deep -= value in "]}"
        elif value in "]}":
            ids = stack.pop().ids()
            if not stack:
                return PastedReply(ids, values, piece.end())
            stack[-1].add(ids)
        elif not inner.is_list:
            inner.name = fold(last) if value == ":" else ""
    while len(stack) > 1:
        ids = stack.pop().ids()
        stack[-1].add(ids)
    return PastedReply(stack[0].ids(), values, len(text))
