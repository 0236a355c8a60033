"""A request to follow jobs in one thread, who made it, and what commands about it give."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Annotated

from pydantic import Field

from jobbot.core.commands import Action
from jobbot.core.job import Job
from jobbot.core.rerun import RerunOf
from jobbot.core.snapshot import JobKey, State

MOST_MENTIONS = 50  # in one message

# A watch's jobs by their numbers, from 1, which label its contact sheets and files.
Numbered = Mapping[int, Job]


@dataclass(frozen=True)
class Asker:
    """Who asked, and where. A script may give neither."""

    user: str = ""
    channel: str = ""
    thread: str = ""  # the thread in which it was said
    response_url: str = field(default="", repr=False)


@dataclass(frozen=True)
class Watch:
    """One request, its thread and the state of its current round. watch_rules.py changes it."""

    id: str
    created_at: Annotated[float, Field(ge=0, lt=1e11)]  # one that a list can show as a date
    first: JobKey  # stands for the watch in lists
    owner: str = ""
    mentions: tuple[str, ...] = ()  # the owner and followers, until they stop watching
    # The numbers of the jobs that a person wants, for those who do not want them all.
    wants_only: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    label: str = ""
    streaming: bool = False
    warning: str = ""  # from a pasted reply, for the ending
    from_feed: bool = False
    rerun_of: RerunOf | None = None
    reruns: int = 0  # the presses of its Run again buttons that were taken

    asked_in: str = ""
    channel: str = ""  # where its thread is: `asked_in`, unless we could not post there
    thread: str = ""  # someone else's thread that it lives in
    card_ts: str = ""
    public: bool | None = None  # None until Slack has told us
    response_url: str = field(default="", repr=False)  # kept only until the card is posted
    addressed_to: Asker | None = None  # an unrouted job's names, until they are found

    # For ids whose backend is not certain.
    fallbacks: Mapping[int, JobKey] = field(default_factory=dict)  # to try if the named one fails
    bare: bool = False  # no backend was named, so two may both know the id

    round: int = 1  # a retry after the ending begins the next
    mixed: bool = False  # its jobs are on more than one backend
    tally: Mapping[State, int] = field(default_factory=dict)  # its jobs in each state
    saw_queue: bool = False  # its job was seen queued, so its start is worth a reply
    reported: Mapping[int, int] = field(default_factory=dict)  # attempts, as of the last ending
    forgotten: tuple[JobKey, ...] = ()  # jobs that a retry found gone, so Retry is not offered
    accepts_jobs_until: float | None = None  # until then, the API may add jobs
    ended_at: float | None = None
    stopped: bool = False
    stopped_by: str = ""

    original: str = field(default="", repr=False)  # the unusable record that this one replaced

    @property
    def open(self) -> bool:
        return self.ended_at is None and not self.stopped

    @property
    def size(self) -> int:
        return sum(self.tally.values())

    @property
    def lost(self) -> bool:
        """It has closed without learning how any of its jobs ended."""
        return all(state.lost or state is State.UNSEEN for state in self.tally) and not self.open

    @property
    def card_key(self) -> str:
        return f"{self.id}:card"

    @property
    def ending_key(self) -> str:
        return self.key_for("ending")

    def key_for(self, what: str) -> str:
        """The key of a message that is posted once a round."""
        return f"{self.id}:{self.round}:{what}"

    def wants(self, user: str, number: int) -> bool:
        """Whether the person is to hear of this job."""
        return user in self.mentions and number in self.wants_only.get(user, (number,))

    def about(self, numbers: Collection[int]) -> "Watch":
        """The watch, mentioning only those who want one of these jobs."""
        people = (user for user in self.mentions if any(self.wants(user, n) for n in numbers))
        return replace(self, mentions=tuple(people))

    def visible_to(self, asker: Asker) -> bool:
        is_here = bool(self.channel) and self.channel == asker.channel
        return bool(self.public) or is_here or asker.user in (self.owner, *self.mentions)


class UnwatchOutcome(Enum):
    """What unwatching did to a watch."""

    STOPPED = auto()
    LEFT = auto()  # others still follow it
    DROPPED_JOB = auto()  # the rest of the batch goes on
    LEFT_JOB = auto()  # the job stays for others, and the person follows the rest
    REFUSED = auto()


@dataclass(frozen=True)
class Unwatched:
    """A watch after someone unwatched it."""

    watch: Watch
    how: UnwatchOutcome


class WhyLeft(Enum):
    """Why a job was left out of a cancel or a retry."""

    NOT_THEIRS = auto()
    NO_OWNER = auto()
    UNSUPPORTED = auto()  # by its backend
    UNCONFIRMED = auto()  # its backend has not yet said that it knows the job


@dataclass(frozen=True)
class Left:
    """A job that was left out of a cancel or a retry."""

    job: JobKey
    why: WhyLeft
    owner: str = ""  # empty if only a private watch would tell


@dataclass(frozen=True)
class Acted:
    """What came of a request to cancel or retry."""

    action: Action
    jobs: list[Job]  # those that the backend will be asked about
    left: list[Left]
    threads: list[Watch]  # where the asker will be mentioned
