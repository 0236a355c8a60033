"""A channel's standing request to watch every job that a backend lists, and its rules."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from jobbot.core.clock import DAY, MINUTE
from jobbot.core.snapshot import State

CATCH_UP = DAY  # how far back a feed looks after a time without lists
OVERLAP = 10 * MINUTE  # lists may lag, and a backend's clock may differ from ours
# A feed is busy when more than this many jobs come within this time.
QUIET_JOBS = 5
QUIET_SECONDS = 30.0
BATCH_ACCEPTS_FOR = 30.0  # never extended, so that a steady flow cannot keep a batch open


class Source(NamedTuple):
    """One list or queue at a backend."""

    backend: str
    scope: str  # an endpoint or a model; empty for all of the backend's jobs


@dataclass(frozen=True)
class Feed:
    """One channel's feed of one source."""

    id: str
    channel: str
    source: Source
    started_by: str
    started_at: float
    listed_at: float | None = None  # every job listed by then has been dealt with
    arrivals: tuple[float, ...] = ()  # when its last few jobs came
    batch: str = ""  # its latest batch, which may still accept jobs
    problem: str = ""  # why it cannot list, as its channel was told
    paused: bool = False  # the bot cannot post in its channel

    def covered_until(self, now: float) -> float:
        """When the time that it has yet to list begins. The clock may have jumped back."""
        return min(self.listed_at or self.started_at, now)

    def since(self, now: float) -> float:
        """The time from which to ask for jobs."""
        return max(self.covered_until(now) - OVERLAP, now - CATCH_UP)

    def predates(self, state: State | None, created_at: float | None, now: float) -> bool:
        """Whether a job was over before the feed began. Only its first list holds such jobs."""
        is_unfinished = state is not None and not state.ended
        is_newer = created_at is not None and self.started_at <= created_at <= now
        return self.listed_at is None and not (is_unfinished or is_newer)

    def is_too_old(self, state: State | None, created_at: float | None) -> bool:
        """Whether a job is from before all that the feed itself would ask for, and is over."""
        is_unfinished = state is not None and not state.ended
        return not is_unfinished and (created_at or math.inf) < self.started_at - OVERLAP

    def is_quiet(self, new_jobs: int, now: float) -> bool:
        recent = sum(0 <= now - at < QUIET_SECONDS for at in self.arrivals)
        return recent + new_jobs <= QUIET_JOBS

    def after_arrivals(self, new_jobs: int, now: float) -> "Feed":
        return replace(self, arrivals=(*self.arrivals, *[now] * new_jobs)[-QUIET_JOBS:])


@dataclass(frozen=True)
class FeedNotice:
    """A post that tells a feed's channel why jobs may be missing, or that it works again."""

    source: Source
    what: Literal["failing", "working", "missed"]
    reason: str = ""
    kind: Literal["feed"] = "feed"
