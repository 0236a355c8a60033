"""Our nouns as stored JSON. Defaults are left out, so a default is part of the stored format."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter

from jobbot.core.alert import Outage
from jobbot.core.job import Job
from jobbot.core.message import Content, Delivery, SlackFile
from jobbot.core.subscription import Channel
from jobbot.core.watch import Watch

T = TypeVar("T")


class Record(Generic[T]):
    def __init__(self, shape: Any, *, terse: bool = True) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(shape)
        self._terse = terse

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value, exclude_defaults=self._terse).decode()

    def load(self, text: str) -> T:
        return self._adapter.validate_json(text)


JOB = Record[Job](Job)
WATCH = Record[Watch](Watch)
CONTENT = Record[Content](Annotated[Content, Field(discriminator="kind")], terse=False)
DELIVERY = Record[Delivery](Delivery)
SLACK_FILE = Record[SlackFile](SlackFile)
CHANNEL = Record[Channel](Channel)
OUTAGE = Record[Outage](Outage)
