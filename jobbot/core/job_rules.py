"""How a job changes when it is asked for, seen, or acted on."""

from dataclasses import replace

from jobbot.core.clock import DAY, HOUR
from jobbot.core.commands import Action
from jobbot.core.job import Job, Missing, Observation, PollError
from jobbot.core.run_times import Expectations
from jobbot.core.snapshot import JobKey, Snapshot, State

WATCH_LIMIT = 7 * DAY  # the longest that RunPod lets a job live
# Polls that change nothing are not written, so `seen_at` may lag by this much after a restart.
LONGEST_UNSAVED = HOUR
STALE_FAILURE_WINDOW = 8.0  # after a retry, how long the same failure is taken for the old one


def asked_for(key: JobKey, known: Job | None, user: str, now: float) -> Job:
    """The job after someone asks for it. A lost job is sought again, and an ended one rechecked."""
    if known is None or known.state is State.NOT_FOUND:
        return Job(key, created_at=now, asked_at=now, owner=user)
    job = replace(known, asked_at=now, watched=True, owner=known.owner or user)
    job = replace(job, created_at=job.created_at or now)  # a rebuilt job may not know it
    if job.state.lost:
        return replace(job, state=job.snapshot.state, ended_at=None, missing=None, poll_error=None)
    return replace(job, rechecking=job.state.ended)


def observe(job: Job, seen: Observation, expectations: Expectations, now: float) -> Job:
    """The job after one poll. An ended job changes only if it turns out to have been retried."""
    if job.state.ended:
        if not (isinstance(seen, Snapshot) and _was_retried(job, seen)):
            return _confirmed(job, seen)
        job = _next_attempt(job, now)

    # An answer that we could not read still shows that the job was there.
    unread = job.poll_error if job.poll_error and job.poll_error.unreadable else None
    match seen:
        case Snapshot() if _is_previous_failure(job, seen, now):
            return job
        case Snapshot():
            job = _advanced(job, seen, expectations, now)
        case Missing(final=True, while_away=False) if _cancel_was_accepted(job):
            # Some backends cancel a waiting job by forgetting it.
            job = _advanced(job, Snapshot(state=State.CANCELLED), expectations, now)
        case Missing(final=True):
            state = State.EXPIRED if job.found or unread else State.NOT_FOUND
            job = replace(job, state=state, ended_at=now, missing=seen, poll_error=unread)
        case Missing():
            job = replace(job, missing=seen, poll_error=unread)
        case PollError():
            job = replace(job, poll_error=seen)

    if not job.state.ended and now >= job.asked_at + WATCH_LIMIT:
        return replace(job, state=State.ABANDONED, ended_at=now)
    return job


def progress_pushed(job: Job, progress: float, now: float) -> Job:
    """The job after its backend's socket gave its progress. Only a poll changes its state."""
    if job.state is not State.RUNNING or progress == job.pushed_progress:
        return job
    return replace(job, pushed_progress=progress, changed_at=now, stuck=False)


def next_timed_change(job: Job, expectations: Expectations, now: float) -> float:
    """The next moment at which time alone could change the job, so `observe` must run again."""
    moments = [job.asked_at + WATCH_LIMIT, now + LONGEST_UNSAVED]
    if job.changed_at is not None and not (job.stuck or job.poll_error or job.missing):
        moments.append(job.changed_at + expectations.stuck_after)
    if job.expected_end is not None and job.expected_end > now:
        moments.append(job.expected_end)
    return min(moments)


def action_accepted(job: Job, now: float) -> Job:
    """The job after the backend accepted its pending action. A retry begins the next attempt."""
    action = job.pending_action
    if action is not None and action.action is Action.RETRY and job.state.ended:
        queued = _advanced(
            _next_attempt(job, now), Snapshot(state=State.QUEUED), Expectations(), now
        )
        job = replace(queued, previous_failure=(job.state, job.snapshot.error))
    return replace(job, pending_action=None, accepted_action=action)


def is_news(before: Job, after: Job) -> bool:
    """Whether the job changed in a way that a person could see."""
    stream = replace(after.stream, reading=before.stream.reading)
    return replace(after, seen_at=before.seen_at, stream=stream) != before


def gist(snapshot: Snapshot) -> tuple[State, float | None, str]:
    """The part of a snapshot that counts as a change. Its timers, which always rise, do not."""
    return snapshot.state, snapshot.progress, snapshot.note


def _cancel_was_accepted(job: Job) -> bool:
    return job.accepted_action is not None and job.accepted_action.action is Action.CANCEL


def _was_retried(job: Job, seen: Snapshot) -> bool:
    """Whether an ended job is on a new attempt. No backend retries a success."""
    may_be_retried = job.rechecking or job.pending_action is not None
    return may_be_retried and job.state not in (State.SUCCEEDED, seen.state)


def _is_previous_failure(job: Job, seen: Snapshot, now: float) -> bool:
    """Whether the backend is still answering with the failure that we have just retried."""
    return (
        job.previous_failure == (seen.state, seen.error)
        and 0 <= now - job.created_at < STALE_FAILURE_WINDOW
    )


def _confirmed(job: Job, seen: Observation) -> Job:
    """End a recheck. The ending stands even if the backend has forgotten it, or is down."""
    again = seen if isinstance(seen, Snapshot) and seen.state is job.state else None
    if job.rechecking and again and (again.outputs or again.text):
        job = replace(job, snapshot=again)  # its links may be freshly signed
    return replace(job, rechecking=False)


def _next_attempt(job: Job, now: float) -> Job:
    return Job(
        job.key,
        created_at=now,
        asked_at=now,
        attempt=job.attempt + 1,
        owner=job.owner,
        accepted_action=job.pending_action,  # a retry whose reply was lost is known by its effect
        has_thread=job.has_thread,
        streaming=job.streaming,
        public=job.public,
        original=job.original,
    )


def _advanced(job: Job, seen: Snapshot, expectations: Expectations, now: float) -> Job:
    """Apply a snapshot to a job that has not ended."""
    if job.state is State.RUNNING and seen.state is State.QUEUED:
        seen = job.snapshot  # a stale answer: jobs do not go backwards
    changed = gist(seen) != gist(job.snapshot)
    changed_at = now if changed or job.changed_at is None else job.changed_at
    starts = job.state is State.QUEUED and seen.state is State.RUNNING
    job = replace(
        job,
        state=seen.state,
        snapshot=seen,
        seen_at=now,
        changed_at=changed_at,
        started_at=now if starts else job.started_at,
        ended_at=now if seen.state.ended else None,
        seen_unfinished=job.seen_unfinished or not seen.state.ended,
        previous_failure=job.previous_failure if seen.state is State.QUEUED else None,
        missing=None,
        poll_error=None,
        wait_reason=job.wait_reason if seen.state is State.QUEUED else "",
        usual_run=expectations.usual_run,
        stuck=now - changed_at >= expectations.stuck_after,
    )
    overdue = job.expected_end is not None and now >= job.expected_end
    return replace(job, usual_run=None) if overdue else job
