"""HTTP requests and replies as plain values, and the parsing of JSON and Retry-After."""

import json
import math
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from pydantic_core import from_json

from jobbot.core.clock import HOUR
from jobbot.core.errors import TryLater, Unreadable

T = TypeVar("T")

LONGEST_RETRY_AFTER = HOUR  # so that one absurd header cannot stop a backend's polls for good
MOST_CONTAINERS = 4_000_000  # each takes up to 200 bytes once parsed, and parsing stalls the bot


class TooComplex(ValueError):
    """A body that may be valid JSON, but would take too much time or memory to parse."""


@dataclass(frozen=True)
class Request:
    """A request that a backend wants sent. Its repr leaves out whatever may hold a key."""

    method: str
    url: str = field(repr=False)  # a configured backend may take its key in the query
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    # For a backend that puts the seconds to wait in a 429's body, and not in Retry-After.
    read_wait: Callable[[bytes], float | None] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Reply:
    """A backend's reply, read in full."""

    status: int
    body: bytes = field(default=b"", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)  # names in lower case

    def json(self) -> Any:
        try:
            return parse_json(self.body)
        except TooComplex as error:
            raise Unreadable(str(error)) from None
        except ValueError:
            raise TryLater(f"HTTP {self.status} with a body that is not readable JSON") from None


# A generator that yields requests, is sent their replies, and returns its result. The client raises
# TryLater itself for a 429 or a broken connection; every other reply, 5xx included, is sent in.
Exchange = Generator[Request, Reply, T]


def parse_json(body: bytes) -> Any:
    """Parse a body. Raises ValueError for anything but JSON."""
    check_complexity(body)
    try:
        return from_json(body)
    except ValueError:
        pass
    # Slower, but it accepts a lone surrogate in an error text, which must not hide a job's ending.
    try:
        return json.loads(body.decode("utf-8-sig", "replace"), strict=False)
    except RecursionError:
        raise TooComplex("the JSON nests too deeply") from None


def check_complexity(body: bytes | bytearray) -> None:
    """Raise TooComplex for too many brackets. Those in strings count: they may be parsed later."""
    if len(body) > MOST_CONTAINERS and body.count(b"[") + body.count(b"{") > MOST_CONTAINERS:
        raise TooComplex(f"the JSON has over {MOST_CONTAINERS:,} lists and objects")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks us to wait. A date is measured on the server's own clock."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = max((_date(value) - _date(headers.get("date", ""))).total_seconds(), 0)
        except (ValueError, OverflowError):
            return None
    return min(seconds, LONGEST_RETRY_AFTER) if 0 <= seconds < math.inf else None


def _date(text: str) -> datetime:
    date = parsedate_to_datetime(text)
    return date if date.tzinfo else date.replace(tzinfo=UTC)
