"""What the poller remembers of a job between polls. Losing it costs one poll."""

from dataclasses import dataclass

from jobbot.core import job_rules
from jobbot.core.errors import NeedsAdmin, TryLater, Unreadable
from jobbot.core.job import ActionRequest, Job, Missing, Observation, PollError
from jobbot.core.pacing import Wait, is_gone
from jobbot.core.run_times import Expectations
from jobbot.core.snapshot import Snapshot, State
from jobbot.runtime.tasks import steady_time

Answer = Snapshot | None | TryLater | NeedsAdmin  # None: the backend does not know the job

FAILURES_TO_RECORD = 3
REVIVALS_TO_BE_SURE = 3  # a lagging server may call a job running just after its end


@dataclass(slots=True, eq=False)
class PollState:
    """One job, as its endpoint's worker knows it."""

    id: str
    wait: Wait
    entry: int = 0  # the number of its entry in the schedule, or 0
    busy: bool = False  # it is being polled
    refresh: Job | None = None  # a change to the stored job that came while it was busy
    released: bool = False  # it needs no more polls

    # From the stored job.
    state: State = State.UNSEEN
    has_thread: bool = False
    draining: bool = False
    needs_input: bool = False
    pending_action: ActionRequest | None = None
    recorded: int = 0  # a hash of the last recorded observation
    record_at: float = 0  # from then on, even an unchanged answer is recorded

    # From the latest polls.
    seen_at: float | None = None
    failures: int = 0
    failing_since: float = 0
    bugs: int = 0  # polls in a row on which our own code raised
    misses: int = 0
    missing_since: float = 0  # steady time, so that a jump of the clock cannot cut the grace short
    revivals: int = 0  # answers in a row, not yet believed, that an ended job is under way
    action_tries: int = 0  # of the pending action
    unseen_since_restart: bool = False

    def update(self, job: Job, expectations: Expectations, now: float) -> None:
        """Copy what polling needs from the stored job."""
        self.action_tries = self.action_tries if job.pending_action else 0
        self.released, self.state, self.pending_action = False, job.state, job.pending_action
        self.has_thread, self.draining = job.has_thread, job.draining
        self.needs_input = job.has_thread and job.input_kept is None
        if job.created_at != self.wait.heard_at:  # a new attempt
            self.wait = Wait(job.created_at, job.started_at)
        self.wait.webhook_at = job.webhook_at
        self.recorded = _digest(job.poll_error or job.missing or job.snapshot, job.wait_reason)
        self.record_at = (
            0 if job.state.ended else job_rules.next_timed_change(job, expectations, now)
        )

    def release(self) -> None:
        self.released, self.draining, self.pending_action = True, False, None

    def observation(self, answer: Answer, now: float, asked_at: float) -> Observation | None:
        """Interpret an answer, given the earlier ones. None if it is too early to say."""
        if isinstance(answer, TryLater | NeedsAdmin):
            self.failing_since = self.failing_since if self.failures else steady_time()
            self.failures += 1
            if isinstance(answer, NeedsAdmin):
                return PollError(str(answer), needs_admin=True)
            if isinstance(answer, Unreadable):
                return PollError(str(answer), unreadable=True)
            return PollError(str(answer)) if self.failures >= FAILURES_TO_RECORD else None
        self.failures = 0
        is_revived = answer is not None and self.state.ended and not answer.state.ended
        self.revivals = (self.revivals + 1) % REVIVALS_TO_BE_SURE if is_revived else 0
        if self.revivals:
            return None
        if answer is not None:
            self.seen_at, self.misses, self.unseen_since_restart = now, 0, False
            self.wait.saw(answer, now)
            return answer
        if not self.misses:
            self.missing_since = steady_time()
        self.misses += 1
        sure = is_gone(self.misses, self.missing_since, asked_at)
        return Missing(final=sure, while_away=self.unseen_since_restart)

    def is_worth_recording(self, seen: Observation, wait_reason: str, now: float) -> bool:
        return now >= self.record_at or _digest(seen, wait_reason) != self.recorded


def _digest(seen: Observation, wait_reason: str) -> int:
    match seen:
        case Snapshot():
            return hash((job_rules.gist(seen), wait_reason))
        case PollError():
            # An outage's changing symptoms are not news.
            return hash((seen.needs_admin, seen.unreadable))
        case Missing():
            return hash(seen)
