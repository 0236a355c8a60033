"""Turn any JSON value into a string or a number that is fit to store, or into nothing."""

import html
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from jobbot.backends.extraction.blobs import without_blobs
from jobbot.backends.extraction.names import SECRET
from jobbot.backends.extraction.scanning import substitute
from jobbot.backends.wire import parse_json
from jobbot.core.secrets import HIDDEN, KEY_PREFIXES
from jobbot.core.text import clip, one_line

LINE_LENGTH = 300  # of a note or a prompt

_MOST_FIELDS = 500  # a record with more is a table of data, not a report
_COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;]{0,20}+[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SURROGATES = re.compile("[\ud800-\udfff]")
# A key that shows by its name or by how it starts. It has a digit, which a word or a path lacks.
_SECRET_IN_TEXT = re.compile(
    r"(?=[\w-]{5})"  # which only saves time
    rf"(?:(?P<name>(?i:(?:{SECRET})[\\\"']{{0,3}} ?[:=] ?[\\\"']{{0,3}}(?:(?:basic|key|token) )?"
    r"|\bbearer |token=(?=[0-9a-f]{32}\b)))"  # the last is Civitai's, in a model's address
    rf"|(?<![\w/=.-])(?:{'|'.join(KEY_PREFIXES)})(?=[\w-]{{20}}))"
    r"(?=[\w.~+/=-]{0,60}[0-9])[\w.~+/=-]{8,}+(?::[\w-]{8,}+)?"
    r"|(?P<user>://[^\s:/@]{0,60}+:)[^\s/@\",]{1,128}+(?=@)"  # a password in an address
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = substitute(_COLOURS_AND_CONTROLS, lambda _: "", text)
    return substitute(_SURROGATES, lambda _: "\ufffd", text)


def clean(text: str, keep: Callable[[bytes], object] | None = None) -> str:
    """The text without control characters, base64 or secrets. `keep` is given each file in it."""
    text = without_blobs(printable(text), keep)
    return substitute(_SECRET_IN_TEXT, lambda m: (m["name"] or m["user"] or "") + HIDDEN, text)


def has_secret(text: str) -> bool:
    """Whether the text seems to hold a key, or held one of ours before it was hidden."""
    return HIDDEN in text or substitute(_SECRET_IN_TEXT, lambda _: "", text) != text


def line(value: Any, most: int = LINE_LENGTH) -> str:
    """A string as one short, clean line. Empty for any other value."""
    return clip(one_line(clean(value).strip()[: most * 10]), most) if isinstance(value, str) else ""


def fits(text: str, most: int) -> bool:
    """Whether a line is short enough to be shown whole, once it is escaped."""
    return len(text) <= most and len(html.escape(text, quote=False)) <= most


def word(value: Any) -> str:
    """A state or a code, in lower case for looking up. Empty for any other value."""
    return value[:50].strip().lower() if isinstance(value, str) else ""


def number(value: Any, most: float) -> float | None:
    """A number from 0 to `most`, even if it came in quotes."""
    if isinstance(value, str) and len(value) < 30:
        with suppress(ValueError):
            value = float(value)
    return float(value) if type(value) in (int, float) and 0 <= value <= most else None


def record(value: Any) -> Mapping[str, Any]:
    """An object, or an empty one in place of any other value."""
    return value if isinstance(value, dict) else {}


def fields(value: Any) -> Mapping[str, Any]:
    """A record with its names in snake case, however the worker spelled them."""
    return {snake_case(name): item for name, item in islice(record(value).items(), _MOST_FIELDS)}


def last_name(path: str) -> str:
    return snake_case(path.rpartition(".")[2])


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
