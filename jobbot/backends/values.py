"""What a backend's optional abilities return: lists of jobs, queues, submissions and frames."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jobbot.backends.wire import Request
from jobbot.core.snapshot import JobKey, Snapshot, State

MOST_LISTED = 1000
SEEDS = 2**31  # a new seed is below this, since some models take no larger
LARGEST_KEPT_INPUT = 256 * 1024  # characters of JSON


@dataclass(frozen=True)
class ListedJob:
    """A job in a backend's list."""

    key: JobKey
    created_at: float | None = None  # by the backend's clock
    state: State | None = None  # None if the list does not say
    snapshot: Snapshot | None = None  # only of an ended job whose whole result is in the list


@dataclass(frozen=True)
class JobList:
    """A backend's recent jobs, oldest first, each once."""

    jobs: tuple[ListedJob, ...] = ()
    is_cut: bool = False  # there may be older jobs than these, beyond MOST_LISTED


@dataclass(frozen=True)
class QueueReport:
    """What is running and waiting at a backend or one of its endpoints."""

    running: int
    waiting: int
    jobs: tuple[ListedJob, ...] = ()  # running ones first; empty if the backend only counts them
    workers: Mapping[str, int] = field(default_factory=dict)  # by the vendor's word for a state
    problem: str = ""  # one sentence, if workers are crashing
    note: str = ""  # one sentence on what the counts leave out


@dataclass(frozen=True)
class Submission:
    """A new job that is ready to be sent. It may hold secrets, so it is never stored."""

    request: Request
    key: JobKey | None = None  # the new job's, where the caller chooses the id
    has_new_seed: bool = False


@dataclass(frozen=True)
class QueueChanged:
    """A frame that says only that some job was added, started or ended."""


@dataclass(frozen=True)
class Progressed:
    """A frame that gives a running job's progress."""

    key: JobKey
    snapshot: Snapshot
