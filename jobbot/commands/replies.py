"""Finds the ids in a backend's reply, pasted as JSON or as an SDK prints it.

A JSON parser would refuse most pastes: their quotes are curled, escaped for a shell or Python's
own, or their end is cut off. So this follows only brackets and names.
"""

import re
from dataclasses import dataclass, field

from jobbot.commands.cleaning import DOUBLE_QUOTES, HIDDEN, SINGLE_QUOTES, undo_autocorrect
from jobbot.commands.vocabulary import JOB_ID_NAMES
from jobbot.core.names import normalize

OPENING = (
    rf"\{{\s*(?:\\?[{DOUBLE_QUOTES}{SINGLE_QUOTES}]|[A-Za-z_]{{1,30}}: )"
    r"|(?<![\w.])[A-Za-z]{1,40}\(\s*\w{1,30}="  # Prediction(id='…', …)
)
_DEEPEST = 20

# Where to look in an object, best first. A request id comes last because an envelope often has one
# of its own, and an object's own id before its contents because results have ids too.
_PLACES = [
    *(*JOB_ID_NAMES, "id", "jobids", "taskids", "ids"),
    *("data", "job", "task", "jobs", "tasks", "items", "result", "results", "response", "body"),
    "requestid",
]
_LISTS_OF_IDS = ("jobs", "tasks")
_PIECE = re.compile(
    rf"\\[{DOUBLE_QUOTES}](?P<escaped>[^\\\n]*)(?:\\[{DOUBLE_QUOTES}])?"
    rf"|[{DOUBLE_QUOTES}](?P<double>(?:[^\\\n{DOUBLE_QUOTES}]|\\.)*+)[{DOUBLE_QUOTES}]"
    rf"|[{SINGLE_QUOTES}](?P<single>[^\n{SINGLE_QUOTES}]*)[{SINGLE_QUOTES}]"
    rf"|[{DOUBLE_QUOTES}{SINGLE_QUOTES}](?P<cut>.*)"
    rf"|(?P<bare>[-+\w.…{HIDDEN[0]}]+)|(?P<sign>[][{{}}():=,])"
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
    """Read the object whose OPENING is at `start`."""
    stack = [_Container(is_list=False)]
    values: list[tuple[str, str]] = []
    too_deep, last = 0, ""
    bracket = start if text[start] == "{" else text.index("(", start)
    for piece in _PIECE.finditer(text, bracket + 1):
        kind, inner = piece.lastgroup or "", stack[-1]
        value = piece[kind] + ("…" if kind == "cut" else "")
        if kind != "sign":
            last = value
            if inner.name and not too_deep and value not in ("null", "None"):
                values.append((inner.name, value.replace(r"\/", "/")))
                is_listed = inner.is_list and inner.name in _LISTS_OF_IDS
                if value and (is_listed or inner.name.endswith(("id", "ids"))):
                    inner.add([undo_autocorrect(value.strip())])
                inner.name = inner.name if inner.is_list else ""
        elif value in "[{(":
            if len(stack) == _DEEPEST:
                too_deep += 1
            else:
                stack.append(_Container(True, inner.name) if value == "[" else _Container(False))
        elif too_deep:
            too_deep -= value in "]})"
        elif value in "]})":
            ids = stack.pop().ids()
            if not stack:
                return PastedReply(ids, values, piece.end())
            stack[-1].add(ids)
        elif not inner.is_list:
            inner.name = normalize(last) if value in ":=" else ""
    while len(stack) > 1:
        ids = stack.pop().ids()
        stack[-1].add(ids)
    return PastedReply(stack[0].ids(), values, len(text))


def is_reply_without_id(text: str) -> bool:
    return bool(re.match(OPENING, text)) and not read_reply(text, 0).ids
