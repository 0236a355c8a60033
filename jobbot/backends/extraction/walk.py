"""Walk any JSON once, parting its result files from the data that is fit to show."""

import math
import re
from enum import Enum, auto
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from pydantic_core import to_json

from jobbot.backends.extraction.blobs import PLACEHOLDER, decode_blob, without_blobs
from jobbot.backends.extraction.failures import ERROR_NAMES, TRACEBACK_NAMES
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.prose import TEXT_NAMES
from jobbot.backends.extraction.siblings import EITHER_WAY, is_input_among
from jobbot.backends.extraction.values import clean, printable, snake_case, unquoted
from jobbot.core.snapshot import Media

_DEEPEST = 100
_LONGEST_INDENTED = 100_000  # indenting multiplies the size of deep data
_SHORTEST_FILE = 11  # "http://a/b"; shorter strings need no second look
_SHORTEST_RUN, _RUN = 16, 4096  # of a list's items, judged together
_DEEPEST_PLAIN = 6

_INPUTS = {
    *("input", "inputs", "request", "parameters", "params", "args", "workflow", "prompt"),
    *("job_input", "request_body", "request_data", "original_request", "input_data", "param"),
}
_SECRET = re.compile(
    r"(^|_)(headers|cookies?|authorization|password|secret|api_?key|(access|auth)_token)$"
    r"|(^|_)(web_?hooks?|call_?backs?)(_|$)"
)
_NOT_A_RESULT = re.compile(
    r"(^|_)(inputs?|init|request)(_|$)"
    r"|^(status|cancel|poll|polling|docs?|documentation|help|support|dashboard|logs?)(_url)?$"
)
_SOURCE = re.compile(r"(^|_)source(_|$)|^(original|src)_(im|url)|^timeline$")
_GUIDE = re.compile(r"(^|_)(reference|ref)(_|$)|^(control|mask)_(im|url)")
_COMPLAINTS = {*ERROR_NAMES, *TRACEBACK_NAMES, "errors", "warning", "warnings"}
_PICTURE = re.compile(r"image|img|picture|photo|thumbnail|screenshot")
_NOT_A_PICTURE = re.compile(r"video|audio|zip|archive")


class _Role(Enum):
    RESULT = auto()
    EITHER_WAY = auto()  # a result, unless its siblings say otherwise
    GUIDE = auto()
    SOURCE = auto()
    ASIDE = auto()  # shown as data, though no file in it is a result
    HIDDEN = auto()


class _Place(NamedTuple):
    """What the enclosing objects say about the files in a value."""

    presumed: Media
    files: Files | None  # where they go, if they are kept
    filename: str = ""


class Sifted:
    def __init__(self, value: Any, links_are: Media = Media.FILE) -> None:
        self.files = Files()
        self.guides = Files()  # masks and the like, which some jobs take and others make
        self.sources = Files()  # named as what the job worked on
        self.withheld = False  # whether anything is in neither `files` nor `data`
        self.data = self._sift(value, _Place(links_are, self.files), 0)  # clean, with no base64

    def _sift(self, value: Any, place: _Place, depth: int) -> Any:
        if isinstance(value, str):
            return self._sift_text(value, place)
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if not value or isinstance(value, int):
            return value
        if depth >= _DEEPEST:
            return "…"
        if isinstance(value, list):
            return self._sift_list(value, place, depth + 1)
        return self._sift_record(value, place, depth + 1)

    def _sift_list(self, items: list[Any], place: _Place, depth: int) -> list[Any]:
        kept = []
        for start in range(0, len(items), _RUN):
            run = items[start : start + _RUN]
            is_plain = len(run) >= _SHORTEST_RUN and _is_plain(run, _DEEPEST - depth)
            kept += run if is_plain else [self._sift(item, place, depth) for item in run]
        return kept

    def _sift_record(self, value: dict[str, Any], place: _Place, depth: int) -> dict[str, Any]:
        filename = value.get("filename") or value.get("file_name")
        kept = {}
        for name, item in value.items():
            role, presumed = _meaning(snake_case(name))
            if role is _Role.HIDDEN:
                self.withheld = self.withheld or bool(item)
                continue
            if role is _Role.EITHER_WAY:
                role = (
                    _Role.ASIDE if is_input_among(snake_case(name), item, value) else _Role.RESULT
                )
            inner = _Place(
                presumed or place.presumed,
                place.files if role is _Role.RESULT else self._apart(role, place),
                filename if isinstance(filename, str) else "",
            )
            if isinstance(item, str) and len(item) >= _SHORTEST_FILE and name not in TEXT_NAMES:
                item = unquoted(item)  # but JSON that a model wrote stays its text
            kept[clean(name)] = self._sift(item, inner, depth)
        return kept

    def _apart(self, role: _Role, place: _Place) -> Files | None:
        if role is _Role.ASIDE or place.files is None:
            return None
        return self.guides if role is _Role.GUIDE else self.sources

    def _sift_text(self, text: str, place: _Place) -> str:
        if len(text) < _SHORTEST_FILE:
            return printable(text)
        if is_link(link := text.strip()):
            if place.files is not None:
                place.files.add_link(link, place.presumed, place.filename)
            if place.files is self.files:
                return link
            self.withheld = True
            return ""
        if place.files is None:
            shown = clean(text)
            self.withheld = self.withheld or PLACEHOLDER in shown
            return shown
        self.withheld = self.withheld or place.files is not self.files
        if data := decode_blob(text):
            place.files.add_bytes(data, place.filename)
            return PLACEHOLDER
        return without_blobs(printable(text), keep=place.files.add_bytes)


def as_json(data: Any, *, indented: bool) -> str:
    """Sifted data as text."""
    compact = to_json(data)
    fits = indented and len(compact) <= _LONGEST_INDENTED
    return (to_json(data, indent=2) if fits else compact).decode()


def _is_plain(values: list[Any], levels: int) -> bool:
    """Whether sifting would leave them as they are, as it does a table of measurements.

    Judging a whole level at once is ten times faster than visiting each value, and copies nothing.
    """
    for _ in range(min(levels, _DEEPEST_PLAIN)):
        kinds = set(map(type, values))
        texts, floats, lists, records = (
            _of_kind(kind, values) if kind in kinds else [] for kind in (str, float, list, dict)
        )
        if not (
            all(map(math.isfinite, floats))
            and all(len(text) < _SHORTEST_FILE and text.isprintable() for text in set(texts))
            and all(map(_is_plain_name, set().union(*records)))
        ):
            return False
        values = list(chain(*lists, *map(dict.values, records)))
        if not values:
            return True
    return False


def _of_kind(kind: type, values: list[Any]) -> list[Any]:
    return [value for value in values if type(value) is kind]


def _is_plain_name(name: str) -> bool:
    return _meaning(snake_case(name))[0] is not _Role.HIDDEN and clean(name) == name


@lru_cache(maxsize=1024)
def _meaning(name: str) -> tuple[_Role, Media | None]:
    if name.removesuffix("_json") in _INPUTS or _SECRET.search(name):
        return _Role.HIDDEN, None
    if name in _COMPLAINTS or _NOT_A_RESULT.search(name):
        return _Role.ASIDE, None
    patterns = {_Role.SOURCE: _SOURCE, _Role.GUIDE: _GUIDE, _Role.EITHER_WAY: EITHER_WAY}
    role = next((role for role, each in patterns.items() if each.search(name)), _Role.RESULT)
    if _NOT_A_PICTURE.search(name):
        return role, Media.FILE
    return role, Media.IMAGE if _PICTURE.search(name) else None
