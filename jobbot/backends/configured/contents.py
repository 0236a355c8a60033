"""Tells what a reply's body is: JSON, text, a file, or something unreadable."""

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from jobbot.backends.configured import defaults
from jobbot.backends.extraction.ending import reason_in
from jobbot.backends.extraction.values import record
from jobbot.backends.wire import Reply, TooComplex, parse_json
from jobbot.core.errors import Unreadable
from jobbot.core.sniff import UNKNOWN, sniff

_PAGE = re.compile(rb"\s*(<!--.{0,500}?-->\s*)?<(!doctype html|html|head|body|h1)", re.I | re.S)
_STARTS_AS_JSON = re.compile(rb"\s*[\[{]")


class Kind(StrEnum):
    """A kind of body. The values are shown in messages."""

    JSON = "JSON"
    TEXT = "text"
    FILE = "a file"
    EMPTY = "an empty body"
    PAGE = "a web page"  # usually a proxy's
    BROKEN = "a body that is not readable JSON"


@dataclass(frozen=True)
class Content:
    """A reply with its body parsed."""

    reply: Reply
    kind: Kind
    document: Any = None  # what paths search: the JSON, or the text as one string

    @property
    def is_unreadable(self) -> bool:
        return self.kind in (Kind.PAGE, Kind.BROKEN)

    @property
    def error_code(self) -> int | None:
        """The code of an error that was sent under HTTP 200."""
        return defaults.error_code_in(self.document) if self.reply.status == 200 else None

    @property
    def problem(self) -> str:
        """The reply described as an error, such as "HTTP 410: Gone"."""
        reason = reason_in(self.document) or reason_in(record(self.document).get("base_resp"))
        if code := self.error_code:
            return f"code {code}: {reason}" if reason else f"code {code}"
        return f"HTTP {self.reply.status}: {reason}" if reason else str(self)

    def __str__(self) -> str:
        return f"HTTP {self.reply.status} with {self.kind}"


def read_content(reply: Reply) -> Content:
    body = reply.body
    declared = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not body.strip():
        return Content(reply, Kind.EMPTY)
    if _PAGE.match(body):
        return Content(reply, Kind.PAGE)
    if sniff(body) != UNKNOWN:
        return Content(reply, Kind.FILE)
    try:
        return Content(reply, Kind.JSON, parse_json(body))
    except TooComplex as error:
        if declared == "application/json":
            raise Unreadable(str(error)) from None
    except ValueError:
        pass
    if _STARTS_AS_JSON.match(body) and declared in ("", "application/json") and not _is_lines(body):
        return Content(reply, Kind.BROKEN)
    with suppress(UnicodeDecodeError):
        if b"\0" not in body:
            return Content(reply, Kind.TEXT, body.decode("utf-8-sig").strip())
    return Content(reply, Kind.FILE)


def _is_lines(body: bytes) -> bool:
    """Whether the body is JSON Lines that were not cut short."""
    whole = body.strip()
    try:
        parse_json(whole.partition(b"\n")[0])
        parse_json(whole.rpartition(b"\n")[2])
    except ValueError:
        return False
    return True
