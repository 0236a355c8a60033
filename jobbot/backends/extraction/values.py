"""Turn any JSON value into a string or a number that is fit to store, or into nothing."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from jobbot.backends.extraction.blobs import without_blobs
from jobbot.backends.extraction.scanning import substitute
from jobbot.backends.wire import parse_json
from jobbot.core.clock import DAY
from jobbot.core.text import clip, one_line

LINE_LENGTH = 300  # of a note or a prompt
LONGEST_DURATION = 365 * DAY

_MOST_FIELDS = 500  # a record with more is a table of data, not a report
_LATEST_TIME = 1e10  # the year 2286
_COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;]{0,20}+[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = substitute(_COLOURS_AND_CONTROLS, lambda _: "", text)
    return substitute(_SURROGATES, lambda _: "\ufffd", text)


def clean(text: str) -> str:
    return without_blobs(printable(text))


def line(value: Any, most: int = LINE_LENGTH) -> str:
    """A string as one short, clean line. Empty for any other value."""
    return clip(one_line(clean(value).strip()[: most * 10]), most) if isinstance(value, str) else ""


def word(value: Any) -> str:
    """A state or a code, in lower case for looking up. Empty for any other value."""
    return value[:50].strip().lower() if isinstance(value, str) else ""


def number(value: Any, most: float) -> float | None:
    """A number from 0 to `most`, even if it came in quotes."""
    if isinstance(value, str) and len(value) < 30:
        with suppress(ValueError):
            value = float(value)
    return float(value) if type(value) in (int, float) and 0 <= value <= most else None


def seconds_between(start: Any, end: Any) -> float | None:
    """Each end is ISO 8601, or seconds since the epoch."""
    since, until = _moment(start), _moment(end)
    return None if since is None or until is None else number(until - since, LONGEST_DURATION)


def _moment(value: Any) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return number(value, _LATEST_TIME)


def record(value: Any) -> Mapping[str, Any]:
    """An object, or an empty one in place of any other value."""
    return value if isinstance(value, dict) else {}


def fields(value: Any) -> Mapping[str, Any]:
    """A record with its names in snake case, however the worker spelled them."""
    return {snake_case(name): item for name, item in islice(record(value).items(), _MOST_FIELDS)}


def snake_case(name: str) -> str:
    return _snake_case(name[:80])


@lru_cache(maxsize=1024)
def _snake_case(name: str) -> str:
    return _CAMEL_HUMP.sub("_", name).lower().replace("-", "_").replace(" ", "_")


def unquoted(value: Any) -> Any:
    """The object or list that a string spells in JSON; else the value as it is."""
    if isinstance(value, str) and value[:20].lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse_json(value.encode(errors="replace"))
    return value
