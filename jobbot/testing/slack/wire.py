"""Read a call's arguments, and describe the ways in which a call can fail."""

import json
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any

Json = dict[str, Any]


class Refusal(Exception):
    """Slack's `ok: false`, with the detail that it puts in `response_metadata.messages`."""

    def __init__(self, code: str, detail: str = "", **fields: str) -> None:
        super().__init__(code)
        self.code = code
        self.body: Json = {"ok": False, "error": code, **fields}
        if detail:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {detail}"]}


class RateLimited(Exception):
    """Slack's HTTP 429."""

    def __init__(self, retry_after: int) -> None:
        self.retry_after = retry_after


class Fault(Enum):
    """A failure that a test injects. Its value is what `SlackStandIn.calls` records."""

    RATE_LIMIT = "ratelimited"
    SERVER_ERROR = "server_error"  # a 503 in plain text, with no effect
    HANG = "hang"  # no reply and no effect
    LOSE_REPLY = "lose_reply"  # takes effect, then cuts the connection
    ERROR_AFTER_WRITE = "internal_error"  # takes effect, then says that it failed


# Given a method and its arguments: a Fault, one of Slack's error codes, or None for no fault.
# Two requests outside the Web API go by the names "upload" and "response_url".
FaultPicker = Callable[[str, Json], Fault | str | None]


def required(args: Json, name: str) -> str:
    if args.get(name) in (None, ""):
        raise Refusal("invalid_arguments", f"missing required field: {name}")
    return str(args[name])


def flag(args: Json, name: str) -> bool:
    return args.get(name) in (True, "1", "true")


def whole_number(args: Json, name: str, default: int = 0) -> int:
    try:
        return int(args.get(name) or default)
    except ValueError:
        raise Refusal("invalid_arguments", f"must provide a number: {name}") from None


def structured(args: Json, name: str, error: str) -> Any:
    """An argument that a JSON body carries as it is, and a form carries as JSON text."""
    value = args.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Refusal(error) from None


def walk(tree: object) -> Iterator[Json]:
    """Every object in some JSON, in reading order."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from walk(branch)
