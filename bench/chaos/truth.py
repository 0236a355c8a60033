"""What people asked for, and what the backends really did."""

import math
from dataclasses import dataclass, field
from enum import Enum

from jobbot.core.clock import HOUR, MINUTE
from jobbot.core.snapshot import State
from jobbot.testing.backends import StandInJob

RUNPOD_REMEMBERS = 30 * MINUTE
REPLICATE_KEEPS_RESULTS = HOUR


@dataclass(frozen=True)
class Attempt:
    state: State
    ended_at: float


@dataclass(frozen=True)
class Picture:
    number: int  # which gives it its colour
    data: bytes = field(repr=False)
    link: str  # empty if it comes inline


@dataclass(eq=False)
class Job:
    at_backend: StandInJob
    exists: bool = True  # or its id is a slip of the keyboard
    error: str = ""
    pictures: list[Picture] = field(default_factory=list)  # if it succeeds
    requests: list["Request"] = field(default_factory=list)
    retried_attempt: Attempt | None = None  # the stand-in itself keeps only the latest

    @property
    def name(self) -> str:
        return self.at_backend.id[:8]

    @property
    def attempts(self) -> list[Attempt]:
        latest = Attempt(self.at_backend.state, self.at_backend.ended_at)
        first = self.retried_attempt
        return [first, latest] if first and first.ended_at != latest.ended_at else [latest]

    def was_missing_by(self, moment: float) -> bool:
        """Whether the backend had forgotten it, and had been asked about it since."""
        forgotten_at = math.inf if self.exists else -math.inf
        if self.exists and self.at_backend.key.backend == "runpod":
            forgotten_at = self.at_backend.ended_at + RUNPOD_REMEMBERS
        return any(forgotten_at <= poll <= moment for poll in self.at_backend.polls)

    def true_endings(self, moment: float, attempt: int) -> set[State]:
        """All that could truly be said at that moment of how that attempt, from 0, had ended."""
        attempts = self.attempts
        ending = attempts[min(attempt, len(attempts) - 1)]
        states = {ending.state} if self.exists and ending.ended_at <= moment else set()
        if self.was_missing_by(moment):
            states |= {State.NOT_FOUND, State.EXPIRED} if self.exists else {State.NOT_FOUND}
        return states

    @property
    def result_was_removed(self) -> bool:
        job = self.at_backend
        removed_at = job.ended_at + REPLICATE_KEEPS_RESULTS
        return job.key.backend == "replicate" and max(job.polls, default=0) >= removed_at


class Way(Enum):
    COMMAND = "command"
    MENTION = "mention"
    API = "API"


@dataclass(eq=False)
class Request:
    jobs: list[Job]
    way: Way
    user: str
    channel: str  # empty if only subscriptions are to hear
    label: str = ""  # a batch's name
    times_asked: int = 0
    acknowledged: bool = False
    retry_acknowledged: bool = False

    def __post_init__(self) -> None:
        for job in self.jobs:
            job.requests.append(self)

    @property
    def name(self) -> str:
        """What the bot's messages call it."""
        return self.label or self.jobs[0].name

    @property
    def rounds(self) -> int:
        return max(len(job.attempts) for job in self.jobs)


@dataclass(frozen=True)
class Subscription:
    channel: str
    backend: str = ""  # empty for all
    to_successes: bool = False

    @property
    def command(self) -> str:
        return f"subscribe {self.backend} {'succeeded' if self.to_successes else 'failed'}"


@dataclass
class Truth:
    requests: list[Request] = field(default_factory=list)
    subscriptions: list[Subscription] = field(default_factory=list)
    key_refusals: int = 0  # by RunPod

    @property
    def jobs(self) -> list[Job]:
        return list(dict.fromkeys(job for request in self.requests for job in request.jobs))
