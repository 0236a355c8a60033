"""The base model and the lenient field types with which a vendor declares its replies.

A field of one of these types is absent when its value is odd, so that a bad time or count never
hides a job's ending. Declare free-form data as `Any`, which validation neither copies nor walks.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError

from jobbot.backends.extraction.values import number, record, word
from jobbot.core.clock import DAY
from jobbot.core.errors import TryLater

M = TypeVar("M")

LONGEST_DURATION = 365 * DAY
_LATEST_TIME = 1e10  # the year 2286

Text = Annotated[str, PlainValidator(lambda value: value if isinstance(value, str) else "")]
Word = Annotated[str, PlainValidator(word)]  # a state or a code, in lower case
Flag = Annotated[bool | None, PlainValidator(lambda value: value if type(value) is bool else None)]
Number = Annotated[float | None, PlainValidator(lambda value: number(value, 1e13))]
Seconds = Annotated[float | None, PlainValidator(lambda value: number(value, LONGEST_DURATION))]
Time = Any  # ISO 8601 or epoch seconds, parsed by `seconds_between` only when it is needed
Items = Annotated[Sequence[Any], PlainValidator(lambda value: value if type(value) is list else ())]
Object = Annotated[Mapping[str, Any], PlainValidator(record)]
Nested = Annotated[M, BeforeValidator(record)]  # an Envelope inside another


class Envelope(BaseModel):
    """The fields of a vendor's reply that jobbot reads. Any others are ignored."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, body: Any) -> Self:
        """Raises TryLater if a field that is not lenient does not fit."""
        try:
            return cls.model_validate(record(body))
        except ValidationError as error:
            # pydantic's own message would quote the reply.
            field = error.errors(include_input=False)[0]["loc"][0]
            raise TryLater(f'a reply whose "{field}" is missing or of the wrong shape') from None


class JobEnvelope(Envelope):
    """A reply about one job. Give a field an alias if the vendor has another name for it."""

    id: Any = None
    status: Text = ""


def seconds_between(start: Any, end: Any) -> float | None:
    """Each end is ISO 8601, or seconds since the epoch."""
    since, until = epoch_time(start), epoch_time(end)
    return None if since is None or until is None else number(until - since, LONGEST_DURATION)


def epoch_time(value: Any) -> float | None:
    """Read ISO 8601, or seconds since the epoch."""
    if isinstance(value, str):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return number(value, _LATEST_TIME)


def iso_time(epoch: float) -> str:
    """ISO 8601 in UTC, rounded down to the second."""
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
