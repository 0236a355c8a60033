"""Finds the ids in a backend's reply, pasted as JSON or as an SDK prints it.

A JSON parser would refuse most pastes: their quotes are curled, escaped for a shell or Python's
own, or their end is cut off. So this follows only brackets and names.
"""

import re
from dataclasses import dataclass, field

from jobbot.commands.cleaning import DOUBLE_QUOTES, HIDDEN, SINGLE_QUOTES, undo_autocorrect
from jobbot.commands.vocabulary import JOB_ID_NAMES
from jobbot.core.errors import Mistake
from jobbot.core.names import normalize
from jobbot.core.text import clip

OPENING = (
    rf"\{{\s*(?:\\?[{DOUBLE_QUOTES}{SINGLE_QUOTES}]|[A-Za-z_]{{1,30}}: )"
    r"|(?<![\w.])[A-Za-z]{1,40}\(\s*\w{1,30}="  # Prediction(id='…', …)
)
_DEEPEST = 20
_LONGEST_WARNING = 500

# Where to look in an object, best first. A request id comes last because an envelope often has one
# of its own, and an object's own id before its contents because results have ids too.
_OWN_IDS = (*JOB_ID_NAMES, "id")
_LISTS = ("jobids", "taskids", "ids", "jobs", "tasks")
_CONTENTS = ("data", "job", "task", "items", "result", "results", "response", "body")
_PLACES = (*_OWN_IDS, *_LISTS, *_CONTENTS, "requestid")
_PIECE = re.compile(
    rf"\\[{DOUBLE_QUOTES}](?P<escaped>[^\\\n]*)(?:\\[{DOUBLE_QUOTES}])?"
    rf"|[{DOUBLE_QUOTES}](?P<double>(?:[^\\\n{DOUBLE_QUOTES}]|\\.)*+)[{DOUBLE_QUOTES}]"
    rf"|[{SINGLE_QUOTES}](?P<single>[^\n{SINGLE_QUOTES}]*)[{SINGLE_QUOTES}]"
    rf"|[{DOUBLE_QUOTES}{SINGLE_QUOTES}](?P<cut>.*)"
    rf"|(?P<bare>[-+\w.…{HIDDEN[0]}]+)|(?P<sign>[][{{}}():=,])"
)


@dataclass(frozen=True)
class PastedReply:
    """What one pasted object holds, and where it ends in the text."""

    ids: list[str]
    values: list[tuple[str, str]]  # each under its normalized name; some say whose ids these are
    end: int

    @property
    def warning(self) -> str:
        """What ComfyUI's `node_errors` say. It accepts such a job, and skips some outputs."""
        if not {"promptid", "classtype"} <= dict(self.values).keys():
            return ""
        nodes = ", ".join(dict.fromkeys(v for name, v in self.values if name == "classtype"))
        said = ": ".join(v for name, v in self.values if name in ("message", "details") and v)
        return clip(f"ComfyUI skipped the outputs that need {nodes}. {said}", _LONGEST_WARNING)


@dataclass
class _Container:
    """An object or list whose closing bracket has not come yet."""

    is_list: bool
    is_read: bool = True  # false within a member that holds no job ids, such as "input"
    name: str = ""  # of the member being read
    found: dict[str, list[str]] = field(default_factory=dict)

    def add(self, ids: list[str]) -> None:
        if ids and self.is_read:
            self.found.setdefault(self.name, []).extend(ids)

    def first(self, places: tuple[str, ...]) -> list[str]:
        return next((self.found[place] for place in places if place in self.found), [])

    def ids(self) -> list[str]:
        own, listed = self.first(_OWN_IDS), self.first(_LISTS)
        if own and listed and own != listed:
            cause = "Nothing was started. That JSON has both an id and a list of ids."
            raise Mistake(cause, hint="Paste only the ids of the jobs.")
        return self.first(_PLACES)


def read_reply(text: str, start: int) -> PastedReply:
    """Read the object whose OPENING is at `start`."""
    stack, last, end = [_Container(is_list=False)], "", len(text)
    values: list[tuple[str, str]] = []
    bracket = start if text[start] == "{" else text.index("(", start)
    for piece in _PIECE.finditer(text, bracket + 1):
        kind, inner = piece.lastgroup or "", stack[-1]
        value = piece[kind] + ("…" if kind == "cut" else "")
        if kind != "sign":
            last = value
            if inner.name and value not in ("null", "None"):
                values.append((inner.name, value.replace(r"\/", "/")))
                is_listed = inner.is_list and inner.name in _LISTS
                if value and (is_listed or inner.name.endswith(("id", "ids"))):
                    inner.add([undo_autocorrect(value.strip())])
                inner.name = inner.name if inner.is_list else ""
        elif value in "[{(":
            is_read = inner.is_read and inner.name in _PLACES and len(stack) < _DEEPEST
            stack.append(_Container(value == "[", is_read, inner.name if value == "[" else ""))
        elif value in "]})" and len(stack) == 1:
            end = piece.end()
            break
        elif value in "]})":
            stack[-2].add(stack.pop().ids())
        elif not inner.is_list:
            inner.name = normalize(last) if value in ":=" else ""
    while len(stack) > 1:  # the paste was cut off
        stack[-2].add(stack.pop().ids())
    return PastedReply(stack[0].ids(), values, end)


def is_reply_without_id(text: str) -> bool:
    return bool(re.match(OPENING, text)) and not read_reply(text, 0).ids
