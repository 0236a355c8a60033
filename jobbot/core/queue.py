"""A backend's queue, as one person may see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jobbot.core.feed import Source
from jobbot.core.snapshot import JobKey, State
from jobbot.core.watch import Watch


@dataclass(frozen=True)
class QueuedJob:
    """One job that is running or waiting."""

    state: State | None
    key: JobKey | None = None  # None if it is watched only where the person cannot see
    watch: Watch | None = None


@dataclass(frozen=True)
class Queue:
    """What is running and waiting at one source, or why that could not be read."""

    source: Source
    running: int = 0
    waiting: int = 0
    jobs: tuple[QueuedJob, ...] = ()  # the first few
    workers: Mapping[str, int] = field(default_factory=dict)
    problem: str = ""
    note: str = ""
    fault: str = ""
