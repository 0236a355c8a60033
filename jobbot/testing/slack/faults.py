"""The ways in which a call to Slack can go wrong."""

from collections.abc import Callable
from enum import Enum

from jobbot.testing.slack.wire import Json


class Fault(Enum):
    """Each value is the outcome that the list of calls records."""

    RATE_LIMIT = "ratelimited"
    SERVER_ERROR = "server_error"  # a 503 in plain text, with no effect
    HANG = "hang"  # no reply and no effect
    LOSE_REPLY = "lose_reply"  # takes effect, then cuts the connection
    ERROR_AFTER_WRITE = "internal_error"  # takes effect, then says that it failed


# Given a method and its arguments: a Fault, one of Slack's error codes, or None to behave.
# Two requests outside the Web API go by the names "upload" and "response_url".
FaultPicker = Callable[[str, Json], Fault | str | None]
