"""Requests and replies as plain values."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic_core import from_json

from jobbot.core.errors import TryLater

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = field(default=b"", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)  # names in lower case

    def json(self) -> Any:
        try:
            return from_json(self.body)
        except ValueError:
            raise TryLater(f"HTTP {self.status} with a body that is not readable JSON") from None


# Yields requests, is sent their replies, and returns what it learned. The client raises TryLater
# itself for a 429 or a broken connection; every other reply, 5xx included, is sent in.
Exchange = Generator[Request, Reply, T]
