"""The commands that a person can give, as the parser returns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import time
from enum import StrEnum
from typing import Protocol

from jobbot.core.endpoint_names import EndpointNames
from jobbot.core.feed import Source
from jobbot.core.snapshot import JobKey, State

MOST_JOBS = 500


@dataclass(frozen=True)
class BackendAlias:
    """A word that names a backend, and perhaps one of its endpoints."""

    word: str
    backend: str
    summary: str  # for help
    endpoint: str = ""  # the endpoint that the word stands for
    placeholder: str = ""  # where the person must give the endpoint: how help shows it
    streams: bool = False
    fallback: str = ""  # the word to try when this backend is off or does not know the id
    guessable: bool = True  # false for a backend that would claim any bare id as its own

    def example(self, endpoint: str = "", job_id: str = "<id>") -> str:
        """A command that watches a job here, for a person to copy."""
        endpoint = self.placeholder and (endpoint or self.placeholder)
        return " ".join(filter(None, [self.word, endpoint, job_id]))


class Catalog(Protocol):
    """What the parser needs to know about backends."""

    @property
    def aliases(self) -> Sequence[BackendAlias]:
        """Every alias, whether its backend is on or off."""

    @property
    def endpoint_names(self) -> EndpointNames:
        """The names that may be typed in place of endpoints' ids."""

    def missing_variable(self, backend: str) -> str | None:
        """The variable that would turn this backend on, or None if it is on."""

    def key(self, backend: str, endpoint: str, job_id: str) -> JobKey:
        """The job's key in its canonical form. Raises Mistake for a malformed part."""

    def on_each_account(self, job: JobKey) -> tuple[JobKey, ...]:
        """The job's key, then its keys on the other accounts at the same base URL."""

    def key_in_url(self, url: str) -> JobKey | None:
        """The job that a pasted URL names, whether its backend is on or off."""


@dataclass(frozen=True)
class Candidates:
    """The keys that one id may stand for, on backends that are on. Never empty."""

    keys: tuple[JobKey, ...]
    named: bool = True  # keys are in order of preference; for a bare id, all are as likely

    @property
    def id(self) -> str:
        return self.keys[0].id


class Action(StrEnum):
    """What a backend can be asked to do to a job."""

    CANCEL = "cancel"
    RETRY = "retry"


class Event(StrEnum):
    """What a subscription can ask to hear of."""

    FAILED = "failed"
    SUCCEEDED = "succeeded"
    STUCK = "stuck"


@dataclass(frozen=True)
class Filter:
    """Which jobs a channel means. An empty string matches anything."""

    backend: str = ""
    endpoint: str = ""
    label: str = ""
    events: frozenset[Event] = frozenset()  # empty when none was typed


@dataclass(frozen=True)
class Help:
    """Show the commands."""


@dataclass(frozen=True)
class WatchJobs:
    """Start a watch."""

    jobs: tuple[Candidates, ...]  # distinct, in the order given; 1 to MOST_JOBS
    label: str = ""
    streaming: bool = False
    warning: str = ""  # from a pasted reply; no poll would tell of it


@dataclass(frozen=True)
class WatchParent:
    """Watch the jobs that the first message of this thread names."""

    label: str = ""


@dataclass(frozen=True)
class Unwatch:
    """Stop watching a job."""

    id: str  # whole, or the start of one


@dataclass(frozen=True)
class Act:
    """Cancel or retry a job."""

    action: Action
    id: str  # whole, or the start of one


@dataclass(frozen=True)
class ListJobs:
    """Show the jobs that match."""

    states: frozenset[State] = frozenset()  # empty for any
    search: str = ""
    stuck: bool = False
    mine: bool = False
    people: tuple[str, ...] = ()  # users' ids
    today: bool = False


@dataclass(frozen=True)
class Subscribe:
    """Alert the channel to the jobs that match."""

    filter: Filter
    mention: str = ""  # a user's id (U…, W…), a group's id (S…), "here" or "channel"


@dataclass(frozen=True)
class Unsubscribe:
    """Remove the subscriptions that match."""

    filter: Filter
    mention: str = ""  # empty for any


@dataclass(frozen=True)
class ListSubscriptions:
    """Show the channel's subscriptions."""


@dataclass(frozen=True)
class Mute:
    """Hold the channel's alerts back for a time."""

    seconds: float


@dataclass(frozen=True)
class Unmute:
    """Resume the channel's alerts."""


@dataclass(frozen=True)
class Digest:
    """Post a summary every day."""

    at: time | None  # None turns it off


@dataclass(frozen=True)
class Stats:
    """Show a summary of the last `seconds`."""

    filter: Filter
    seconds: float = 86_400


@dataclass(frozen=True)
class StartFeed:
    """Have the channel watch every job that a source lists."""

    source: Source  # its backend has yet to check the scope


@dataclass(frozen=True)
class StopFeeds:
    """Stop the channel's feeds that match."""

    source: Source  # an empty part matches any


@dataclass(frozen=True)
class ListFeeds:
    """Show the channel's feeds."""


@dataclass(frozen=True)
class ShowQueue:
    """Show what is running and waiting at a backend."""

    source: Source  # with no backend, the usual ones


FeedCommand = StartFeed | StopFeeds | ListFeeds | ShowQueue
JobCommand = WatchJobs | Unwatch | Act
ChannelCommand = Subscribe | Unsubscribe | ListSubscriptions | Mute | Unmute | Digest | Stats
Command = Help | ListJobs | WatchParent | JobCommand | ChannelCommand | FeedCommand
