"""Which backend an id belongs to, when that was not certain at the time of asking."""

from collections.abc import Sequence

from jobbot.core.job import Job
from jobbot.core.snapshot import State

PATIENCE = 4.0  # seconds for which a slow backend may still claim a bare id


def narrow(candidates: Sequence[Job], *, wait_for_all: bool) -> Sequence[Job]:
    """The candidates that remain. Several that are all `found` mean real doubt."""
    found = [job for job in candidates if job.found]
    silent = [job for job in candidates if not (job.found or job.missing or job.poll_error)]
    return candidates if not found or (wait_for_all and silent) else found


def representative(candidates: Sequence[Job]) -> Job:
    """The candidate that speaks for the id. It has ended only if they all have."""
    unseen = [job for job in candidates if job.state is State.UNSEEN]
    return next((job for job in unseen if job.poll_error), (unseen or candidates)[0])
