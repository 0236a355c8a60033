"""Write records as JSON and read them back.

Defaults are left out, so a default is part of the stored format. A row that cannot be read is
reported by its key, and never by its content.
"""

import functools
import logging
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import ConfigDict, Field, RootModel

from jobbot.core.alert import Outage
from jobbot.core.feed import Feed
from jobbot.core.job import Job
from jobbot.core.message import Content, CopyProgress, SlackFile
from jobbot.core.rerun import Rerun
from jobbot.core.subscription import Channel
from jobbot.core.watch import Watch
from jobbot.runtime import metrics
from jobbot.store.drivers import Row

log = logging.getLogger(__name__)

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
RERUN = Record[Rerun](Rerun)
CONTENT = Record[Content](Annotated[Content, Field(discriminator="kind")], terse=False)
COPY_PROGRESS = Record[CopyProgress](CopyProgress)
SLACK_FILE = Record[SlackFile](SlackFile)
CHANNEL = Record[Channel](Channel)
FEED = Record[Feed](Feed)
OUTAGE = Record[Outage](Outage)


def readable(rows: Iterable[Row], read: Callable[..., T], name: Callable[[Row], str]) -> list[T]:
    """Call `read` with each row's columns. A row on which it raises is reported and skipped."""
    values = []
    for row in rows:
        try:
            values.append(read(*row))
        except (TypeError, ValueError):
            report_unreadable(name(row), "skipped")
    return values


@functools.lru_cache(maxsize=10_000)  # once for each row, however often it is read
def report_unreadable(name: str, remedy: str) -> None:
    metrics.BUGS.inc()
    log.error("The stored %s cannot be read, and is %s", name, remedy)
