"""The results of `list` and `unwatch`, before they are worded."""

from dataclasses import dataclass
from enum import Enum, auto

from jobbot.core.job import Job
from jobbot.core.watch import Watch


@dataclass(frozen=True)
class Entry:
    """One line of a list."""

    watch: Watch
    job: Job | None = None  # None where the line stands for a whole batch


@dataclass(frozen=True)
class Page:
    """The lines that fit in a list, and whether there are more."""

    entries: list[Entry]
    more: bool


class UnwatchOutcome(Enum):
    """What unwatching did to a watch."""

    STOPPED = auto()
    LEFT = auto()  # others still follow it
    DROPPED_JOB = auto()  # the rest of the batch goes on


@dataclass(frozen=True)
class Unwatched:
    """A watch after someone unwatched it."""

    watch: Watch
    how: UnwatchOutcome
