"""What the tracker tells a person who has asked it something, before it is worded."""

from dataclasses import dataclass
from enum import Enum, auto

from jobbot.core.job import Job
from jobbot.core.watch import Watch


@dataclass(frozen=True)
class Entry:
    watch: Watch
    job: Job | None = None  # None where the line stands for a whole batch


@dataclass(frozen=True)
class Page:
    entries: list[Entry]
    more: bool


class UnwatchOutcome(Enum):
    STOPPED = auto()
    LEFT = auto()  # others still follow it
    DROPPED_JOB = auto()  # the rest of the batch goes on


@dataclass(frozen=True)
class Unwatched:
    watch: Watch
    how: UnwatchOutcome
