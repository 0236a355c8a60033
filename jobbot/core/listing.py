"""What `list` and the Home tab show."""

from dataclasses import dataclass

from jobbot.core.job import Job
from jobbot.core.watch import Watch


@dataclass(frozen=True)
class Entry:
    """One line of the answer to `list`."""

    watch: Watch
    job: Job | None = None  # None where the line stands for a whole batch


@dataclass(frozen=True)
class Page:
    """The lines that fit in a list, and whether there are more."""

    entries: list[Entry]
    more: bool
