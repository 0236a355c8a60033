"""What `list` and the Home tab show."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from jobbot.core.job import Job
from jobbot.core.message import SlackFile
from jobbot.core.watch import Watch


class Section(StrEnum):
    """The two parts of a list that is not a search."""

    OPEN = "open"
    ENDED = "ended"


class Position(NamedTuple):
    """A watch's place in a list. Lists run from the greatest, which is the newest."""

    created_at: float
    watch_id: str


class Cursor(NamedTuple):
    """Where a later page starts."""

    top: Position  # of the first page's first line, so that newer watches move no line
    after: Position


class Storm(NamedTuple):
    """The jobs of one cause that one alert tells of. There may be only one."""

    channel: str
    message_key: str  # empty while a mute holds the alert back
    cause: str


@dataclass(frozen=True)
class AlertLink:
    """The alert that tells of a job."""

    channel: str
    ts: str  # empty until it is posted
    jobs: int  # how many of that cause it tells of


@dataclass(frozen=True)
class Entry:
    """One line of a list: a watch, or a storm of jobs that have no thread."""

    watch: Watch
    job: Job | None = None  # of a batch: one that matches the search, or else one that failed
    matches: int | None = None  # how many of a batch's jobs match the search
    alert: AlertLink | None = None
    picture: SlackFile | None = None
    actionable: tuple[Job, ...] = ()  # all its jobs, if the reader may cancel or retry any

    @property
    def position(self) -> Position:
        return Position(self.watch.created_at, self.watch.id)


@dataclass(frozen=True)
class Page:
    """The lines that fit in a list, and whether there are more."""

    entries: list[Entry]
    more: bool
