"""Choose among an id's candidates: the jobs that it may mean, on different backends."""

from collections.abc import Sequence

from jobbot.core.job import Job
from jobbot.core.snapshot import State

BARE_ID_WAIT = 4.0  # seconds for which a slow backend may still claim a bare id


def narrow(candidates: Sequence[Job], *, wait_for_all: bool) -> Sequence[Job]:
    """Keep the candidates that were found, or all if none was. Several found are ambiguous.

    With `wait_for_all`, keep all until each backend has answered.
    """
    found = [job for job in candidates if job.found]
    silent = [job for job in candidates if not (job.found or job.missing or job.poll_error)]
    return candidates if not found or (wait_for_all and silent) else found


def representative(candidates: Sequence[Job]) -> Job:
    """The candidate whose state is shown for the id. It is one still being sought, if any is."""
    unseen = [job for job in candidates if job.state is State.UNSEEN]
    return next((job for job in unseen if job.poll_error), (unseen or candidates)[0])
