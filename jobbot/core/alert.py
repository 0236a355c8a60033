"""The content of the messages that a subscribed channel gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from jobbot.core.commands import Event, Filter
from jobbot.core.feed import FeedNotice
from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey, State

JOBS_PER_PAGE = 40
MOST_LIST_PAGES = 25
MOST_RECOVERED = 5  # in one message


@dataclass(frozen=True)
class Alert:
    """One job's event, and a count of the later jobs with the same cause."""

    event: Event
    first: Job
    mentions: tuple[str, ...]
    last_at: float
    count: int = 1
    latest: tuple[JobKey, ...] = ()  # a few of those that followed
    endpoints: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()  # those of the endpoints that have yet to recover
    recovered_at: float | None = None
    recovering: Mapping[str, float] = field(default_factory=dict)  # when one of those succeeded
    earlier: int = 0  # the jobs of its storm that earlier messages counted
    summary: str = ""  # if a mute held it back: the key of the summary that is posted in its place
    kind: Literal["alert"] = "alert"


@dataclass(frozen=True)
class JobList:
    """A reply that names the jobs which its parent only counts."""

    page: int
    kind: Literal["roll"] = "roll"  # its name in stored JSON


@dataclass(frozen=True)
class Outage:
    """A time in which a backend is unreachable or refuses our key, or its workers keep crashing."""

    backend: str
    reason: str
    needs_admin: bool
    began_at: float
    ended_at: float | None = None
    mentions: tuple[str, ...] = ()
    endpoint: str = ""  # whose workers crash; empty if the whole backend is out
    kind: Literal["outage"] = "outage"


@dataclass(frozen=True)
class Cause:
    """A number of jobs that ended for the same reason."""

    state: State
    error: str  # one job's error, as an example
    count: int
    # The rest is left out of statistics.
    backend: str = ""
    endpoints: tuple[str, ...] = ()
    recovered_at: float | None = None
    ended: int = 0  # how many of the jobs, if they were stuck, have ended since


@dataclass(frozen=True)
class Recovered:
    """An alert that no longer holds."""

    alert: str  # its message's key
    cause: Cause
    last_stuck: Job | None = None  # of an alert about stuck jobs: the last of them to end


@dataclass(frozen=True)
class Recovery:
    """A post that says that earlier alerts no longer hold."""

    alerts: tuple[Recovered, ...]
    mentions: tuple[str, ...]
    kind: Literal["recovery"] = "recovery"


@dataclass(frozen=True)
class Muted:
    """A post that says who muted the channel with an alert's button."""

    user: str
    until: float
    kind: Literal["muted"] = "muted"


@dataclass(frozen=True)
class HeldBack:
    """What a channel missed while it was muted."""

    causes: tuple[Cause, ...]  # the commonest
    count: int
    outages: tuple[Outage, ...]
    recoveries: tuple[Recovered, ...] = ()  # of alerts from before the mute
    mentions: tuple[str, ...] = ()
    kind: Literal["held"] = "held"


@dataclass(frozen=True)
class Bar:
    """One bar of a summary's chart."""

    start: float
    succeeded: int = 0
    failed: int = 0


@dataclass(frozen=True)
class Summary:
    """The jobs whose last attempt ended in a period."""

    start: float
    end: float
    zone: str
    filter: Filter
    counts: dict[State, int]
    bars: tuple[Bar, ...]
    causes: tuple[Cause, ...]
    median: float | None
    slowest: float | None
    cost: float | None
    costed: int  # the attempts whose cost is known
    retried: int = 0  # the attempts that another followed. Only `cost` includes them
    kind: Literal["summary"] = "summary"


def sole_ending(only: Filter) -> Event | None:
    """The event that a summary is narrowed to, if it names failures or successes but not both."""
    endings = only.events - {Event.STUCK}
    return next(iter(endings)) if len(endings) == 1 else None


News = Alert | JobList | Outage | Recovery | Muted | HeldBack | Summary | FeedNotice
