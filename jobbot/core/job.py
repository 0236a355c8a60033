"""A job as we know it: the backend's latest snapshot, and what we have worked out from it."""

from dataclasses import dataclass, field

from jobbot.core.commands import Action
from jobbot.core.snapshot import JobKey, Output, Snapshot, State, Stream

NO_SNAPSHOT = Snapshot(state=State.UNSEEN)


@dataclass(frozen=True)
class Missing:
    """The backend answered that it does not know the job."""

    final: bool = False  # it has said so for the whole grace period
    while_away: bool = False  # and it has said nothing else since the bot was last started


@dataclass(frozen=True)
class PollError:
    """A poll gave no usable answer, so the job's state is unknown."""

    reason: str
    needs_admin: bool = False
    unreadable: bool = False  # the backend does answer, but we cannot use its reply


Observation = Snapshot | Missing | PollError


@dataclass(frozen=True)
class ActionRequest:
    """A person's request to cancel or retry, which the poller sends to the backend."""

    action: Action
    user: str
    at: float
    sent: bool = False  # it may have reached the backend, whether or not an answer came


@dataclass(frozen=True)
class Job:
    """The latest attempt of one piece of work on a backend. job_rules.py changes it."""

    key: JobKey
    created_at: float  # when we first heard of this attempt
    asked_at: float  # when it was last asked for
    attempt: int = 1
    owner: str = ""
    claimed: bool = False  # its owner only asked for it after a feed had shown it

    state: State = State.UNSEEN
    snapshot: Snapshot = NO_SNAPSHOT
    seen_at: float | None = None
    changed_at: float | None = None
    started_at: float | None = None  # known only if we saw it leave the queue
    ended_at: float | None = None
    seen_unfinished: bool = False  # we saw it before it ended

    missing: Missing | None = None
    poll_error: PollError | None = None
    wait_reason: str = ""  # why it is still queued
    usual_run: float | None = None  # seconds; dropped once it has run for longer
    stuck: bool = False  # it has not changed for too long
    stream: Stream = field(default_factory=Stream)
    pushed_progress: float | None = None  # from the backend's socket, where polls give none
    input_kept: bool | None = None  # for Run again after a lost queue; None until we have asked

    rechecking: bool = False  # it had ended, but may since have been retried elsewhere
    listed: bool = False  # a feed found it, so it is recent
    webhook_at: float | None = None  # when a webhook last named it
    pending_action: ActionRequest | None = None
    accepted_action: ActionRequest | None = None
    previous_failure: tuple[State, str] | None = None  # how the attempt that we retried had ended

    # What its watches need of it.
    watched: bool = True
    has_thread: bool = False  # one of them has a thread
    streaming: bool = False
    public: bool = False

    original: str = field(default="", repr=False)  # the unusable record that this one replaced

    @property
    def found(self) -> bool:
        return self.snapshot.state is not State.UNSEEN

    @property
    def settled(self) -> bool:
        """It has ended, and nothing under way could undo that."""
        return self.state.ended and not self.rechecking and self.pending_action is None

    @property
    def polled(self) -> bool:
        """The poller should be asking about it."""
        return (
            not self.settled
            if self.state.ended
            else self.watched or self.pending_action is not None
        )

    @property
    def draining(self) -> bool:
        """Its stream is still to be read."""
        return self.streaming and not self.stream.full and not self.settled

    @property
    def progress(self) -> float | None:
        polled = self.snapshot.progress
        return self.pushed_progress if polled is None and self.state is State.RUNNING else polled

    @property
    def outputs(self) -> tuple[Output, ...]:
        return self.snapshot.outputs

    @property
    def took(self) -> float | None:
        """Seconds from submission to end: by the backend's account, or else as far as we saw."""
        if self.snapshot.ran_for is not None:
            return self.snapshot.ran_for + (self.snapshot.queued_for or 0)
        if self.seen_unfinished and self.ended_at is not None and not self.state.lost:
            return max(self.ended_at - self.created_at, 0)
        return None

    @property
    def expected_end(self) -> float | None:
        if self.state is not State.RUNNING or self.usual_run is None:
            return None
        return (self.started_at or self.created_at) + self.usual_run

    @property
    def cancelled_by(self) -> str:
        """Who cancelled it, if someone did so through us."""
        request = self.accepted_action
        if self.state is State.CANCELLED and request and request.action is Action.CANCEL:
            return request.user
        return ""

    def allows(self, action: Action) -> bool:
        if self.pending_action is not None:
            return False
        if action is Action.RETRY:
            return self.state.failure
        return self.found and not self.state.ended
