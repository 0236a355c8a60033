"""A rerun: one press of Run again, which submits a new job like one that has ended."""

from dataclasses import dataclass
from enum import StrEnum

from jobbot.core.snapshot import JobKey


class RerunState(StrEnum):
    """How far a press has come. Only a wanted one is ever sent."""

    WANTED = "wanted"
    SENDING = "sending"  # committed before the request, so a crash cannot cause a second
    STARTED = "started"  # the new job is being watched
    REFUSED = "refused"  # no job was made
    IMPOSSIBLE = "impossible"  # nor would another press make one, as when the input is gone
    UNKNOWN = "unknown"  # a job may have been made, and we cannot tell


@dataclass(frozen=True)
class Rerun:
    """One press. Its button holds its key, so a repeat of the press finds it stored."""

    watch_id: str
    number: int  # 0 for the ending's button; each press that comes to nothing offers the next
    job: JobKey
    user: str
    at: float
    new_seed: bool
    state: RerunState = RerunState.WANTED
    new_id: str = ""  # the id that we gave the new job, where the backend lets us
    new_watch_id: str = ""

    @property
    def key(self) -> str:
        return rerun_key(self.watch_id, self.number)


@dataclass(frozen=True)
class RerunOf:
    """What a watch that Run again began says of where its job came from."""

    job: JobKey
    new_seed: bool
    confirmed: bool  # the backend answered that it took the job


def rerun_key(watch_id: str, number: int) -> str:
    return f"{watch_id}:{number}"
