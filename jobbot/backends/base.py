"""What every backend does, and the abilities that some add."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from jobbot.backends.wire import Exchange
from jobbot.core.snapshot import JobKey, Snapshot, StreamRead


@dataclass(frozen=True)
class Limits:
    """What we may ask of one endpoint."""

    per_second: float = 10
    at_once: int = 8


class Backend(ABC):
    """Exchanges raise TryLater or NeedsAdmin when a reply says nothing about the job."""

    name: str  # in job keys
    title: str  # in messages
    key_variable: str  # the variable that turns it on
    limits = Limits()
    retention = ""  # one sentence on when it forgets a job, if that is known

    @abstractmethod
    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        """The job as it is now, or None if the backend does not know it."""


@runtime_checkable
class PollsMany(Protocol):
    batch_size: int

    def poll_many(self, jobs: Sequence[JobKey]) -> Exchange[Mapping[JobKey, Snapshot | None]]:
        """A job whose own entry was unreadable is left out, so that it spoils no other."""


@runtime_checkable
class Streams(Protocol):
    def read_stream(self, job: JobKey) -> Exchange[StreamRead]:
        """Takes chunks from the backend for good, so nothing may fail once it has some."""


@runtime_checkable
class Cancels(Protocol):
    def cancel(self, job: JobKey) -> Exchange[None]:
        """Raises GiveUp if the backend declines."""


@runtime_checkable
class Retries(Protocol):
    def retry(self, job: JobKey) -> Exchange[None]:
        """Queues a failed job again under the same id. Raises GiveUp if the backend declines."""


@runtime_checkable
class ExplainsWaits(Protocol):
    def explain_wait(self, endpoint: str) -> Exchange[str]:
        """One sentence on why this endpoint's jobs sit in the queue; empty if it cannot tell."""


@runtime_checkable
class HostsOutputs(Protocol):
    def download_headers(self, url: str) -> Mapping[str, str] | None:
        """Headers for a result on the backend's own origin, which may be private; else None."""
