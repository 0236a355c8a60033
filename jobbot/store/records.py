"""Records as stored JSON. Defaults are left out, so a default is part of the stored format."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import ConfigDict, Field, RootModel

from jobbot.core.alert import Outage
from jobbot.core.job import Job
from jobbot.core.message import Content, CopyProgress, SlackFile
from jobbot.core.subscription import Channel
from jobbot.core.watch import Watch

T = TypeVar("T")

# Fields whose name in stored JSON differs from their name in the code.
STORED_NAMES = {
    "accepted_action": "obeyed",
    "accepts_jobs_until": "gathers_until",
    "fallbacks": "reserves",
    "has_thread": "attended",
    "matches": "rivals",
    "pending_action": "order",
    "poll_error": "trouble",
    "previous_failure": "echo",
    "seen_unfinished": "ran_watched",
    "webhook_at": "hinted_at",
}
_CONFIG = ConfigDict(alias_generator=lambda name: STORED_NAMES.get(name, name))


class Record(Generic[T]):
    """Writes and reads one type as JSON. `terse` leaves out the fields that have their default."""

    def __init__(self, shape: Any, *, terse: bool = True) -> None:
        class Model(RootModel[shape]):
            model_config = _CONFIG

        self._model, self._terse = Model, terse

    def dump(self, value: T) -> str:
        model = self._model.model_construct(value)
        return model.model_dump_json(by_alias=True, exclude_defaults=self._terse)

    def load(self, text: str) -> T:
        record: T = self._model.model_validate_json(text).root
        return record


JOB = Record[Job](Job)
WATCH = Record[Watch](Watch)
CONTENT = Record[Content](Annotated[Content, Field(discriminator="kind")], terse=False)
COPY_PROGRESS = Record[CopyProgress](CopyProgress)
SLACK_FILE = Record[SlackFile](SlackFile)
CHANNEL = Record[Channel](Channel)
OUTAGE = Record[Outage](Outage)
