"""Which job each of a watch's ids means, and which messages the watch wants as its jobs stand."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from jobbot.core.job import Job
from jobbot.core.message import (
    AmbiguousId,
    Card,
    Content,
    Results,
    Started,
    StreamText,
    Stuck,
    Urgency,
    WantedMessage,
)
from jobbot.core.snapshot import JobKey, State
from jobbot.core.watch import Numbered, Watch

FIRST_POLL_WAIT = 1.0  # a card that waits for the first poll saves one of Slack's scarce edits
COPY_WAIT = 20.0  # the longest that results wait for their files
PARTIAL_RESULTS_WAIT = 45.0
ESTIMATE_LASTS = 50.0  # with more time left than this, the card's estimate is refreshed halfway
ACCEPTS_JOBS_FOR = 60.0  # for this long after the API adds a job, another may join
BARE_ID_WAIT = 4.0  # seconds for which a slow backend may still claim a bare id


@dataclass(frozen=True)
class Decision:
    """The watch as it should now be stored, and the messages that it wants."""

    watch: Watch
    wants: list[WantedMessage] = field(default_factory=list)
    reconcile_at: float | None = None  # when time alone may change the decision


def reconcile(watch: Watch, jobs: Numbered, now: float, *, copying: bool) -> Decision:
    """Decide a watch's state and messages. Each message has a fixed key, so repeats are safe."""
    if _has_new_attempt(watch, jobs):
        watch = replace(watch, round=watch.round + 1, ended_at=None, saw_queue=False)
    if not watch.open:
        return Decision(watch)

    tally = Counter(job.state for job in jobs.values())
    first = next(iter(jobs.values()))
    mixed = any(job.key.backend != first.key.backend for job in jobs.values())
    watch = replace(watch, first=first.key, tally=dict(tally), mixed=mixed)
    wants = _stream_text(watch, jobs)
    accepting = (
        watch.accepts_jobs_until is not None
        and 0 < watch.accepts_jobs_until - now <= ACCEPTS_JOBS_FOR + 1
    )

    if all(job.settled for job in jobs.values()) and not accepting:
        wants.append(_results(watch, jobs, now, final=True, copying=copying))
        attempts = {number: job.attempt for number, job in jobs.items()}
        watch = replace(watch, ended_at=now, reported=attempts, accepts_jobs_until=None)
        return Decision(watch, [card(watch), *wants])

    if stuck := {n: job for n, job in jobs.items() if job.stuck and not job.state.ended}:
        wants.append(reply(watch, "stuck", Stuck(tuple(stuck.values()), tuple(stuck))))
    if len(jobs) == 1 and State.QUEUED in tally and not accepting:
        watch = replace(watch, saw_queue=True)
    if len(jobs) == 1 and State.RUNNING in tally and watch.saw_queue:
        wants.append(reply(watch, "started", Started(first)))

    reconcile_at = watch.accepts_jobs_until if accepting else _partial_results_at(watch, jobs)
    if reconcile_at is not None and now >= reconcile_at:
        wants.append(_results(watch, jobs, now, final=False, copying=copying))
        reconcile_at = None
    if len(jobs) == 1 and first.expected_end and first.expected_end - now > ESTIMATE_LASTS:
        reconcile_at = reconcile_at or (now + first.expected_end) / 2  # to refresh the time left

    unanswered = not any(job.found or job.missing or job.poll_error for job in jobs.values())
    not_before = watch.created_at + FIRST_POLL_WAIT if unanswered else 0
    return Decision(watch, [card(watch, not_before), *wants], reconcile_at)


def ambiguous(watch: Watch, matches: tuple[JobKey, ...], now: float) -> Decision:
    """End a watch whose bare id is known to several backends."""
    watch = replace(watch, ended_at=now, tally={State.UNSEEN: 1})
    return Decision(
        watch, [card(watch), reply(watch, "ending", AmbiguousId(matches), Urgency.ENDING)]
    )


def to_run_again(watch: Watch, job: Job) -> tuple[JobKey, bool] | None:
    """The job whose input Run again would submit, and whether with a new seed. None for no button.

    A batch has none, since one press would multiply its cost.
    """
    if watch.size != 1 or watch.stopped or not job.state.ended:
        return None
    if job.state is State.NOT_FOUND and watch.rerun_of:  # it never arrived, so repeat that press
        return watch.rerun_of.job, watch.rerun_of.new_seed
    if job.state.lost and not (job.state is State.EXPIRED and job.input_kept):
        return None
    if job.state is State.SUCCEEDED and job.snapshot.is_fixed:
        return None
    return job.key, job.state is State.SUCCEEDED


def card(watch: Watch, not_before: float = 0) -> WantedMessage:
    return WantedMessage(
        watch.card_key,
        watch.channel,
        Card(),
        watch.id,
        urgency=Urgency.CARD if watch.open else Urgency.ENDING,
        not_before=not_before,
        edits=True,
    )


def reply(
    watch: Watch, what: str, content: Content, urgency: Urgency = Urgency.ROUTINE
) -> WantedMessage:
    return WantedMessage(
        watch.key_for(what), watch.channel, content, watch.id, watch.card_key, urgency
    )


def _has_new_attempt(watch: Watch, jobs: Numbered) -> bool:
    if watch.ended_at is None or watch.stopped:
        return False
    return any(job.attempt > watch.reported.get(n, job.attempt) for n, job in jobs.items())


def _stream_text(watch: Watch, jobs: Numbered) -> list[WantedMessage]:
    # Once the job ends, the text is as urgent as the ending, so that it is still posted first.
    return [
        replace(
            reply(watch, "stream", StreamText(job.key, job.attempt)),
            urgency=Urgency.ENDING if job.state.ended else Urgency.ROUTINE,
            edits=True,
        )
        for job in jobs.values()
        if watch.streaming and job.stream.length
    ]


def _results(
    watch: Watch, jobs: Numbered, now: float, *, final: bool, copying: bool
) -> WantedMessage:
    fresh = tuple(
        number
        for number, job in jobs.items()
        if job.state.ended and job.attempt > watch.reported.get(number, 0)
    )
    results = Results(dict(jobs), fresh, final)
    copies = len(jobs) > 1 or (copying and bool(results.outputs))  # a batch always has its list
    return replace(
        reply(watch, "ending" if final else "meanwhile", results),
        urgency=Urgency.ENDING if final else Urgency.ROUTINE,
        not_before=now + COPY_WAIT if copies else 0,
        copies=copies,
        foldable=final and len(jobs) == 1,
    )


def _partial_results_at(watch: Watch, jobs: Numbered) -> float | None:
    """When to show a batch's results so far, if only a few slow jobs remain."""
    remaining = sum(not job.settled for job in jobs.values())
    succeeded = any(job.state is State.SUCCEEDED for job in jobs.values())
    if watch.round > 1 or not succeeded or remaining > max(min(3, len(jobs) / 2), len(jobs) / 4):
        return None
    return (
        max(watch.created_at, *(job.ended_at or 0 for job in jobs.values())) + PARTIAL_RESULTS_WAIT
    )


def narrow(candidates: Sequence[Job], *, wait_for_all: bool) -> Sequence[Job]:
    """Keep an id's candidates that were found, or all if none was. Several found are ambiguous.

    With `wait_for_all`, keep all until each backend has answered.
    """
    found = [job for job in candidates if job.found]
    silent = [job for job in candidates if not (job.found or job.missing or job.poll_error)]
    return candidates if not found or (wait_for_all and silent) else found


def representative(candidates: Sequence[Job]) -> Job:
    """The candidate whose state is shown for the id. It is one still being sought, if any is."""
    unseen = [job for job in candidates if job.state is State.UNSEEN]
    return next((job for job in unseen if job.poll_error), (unseen or candidates)[0])
