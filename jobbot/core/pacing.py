"""Chooses the gap before a job's next poll, or before another try. See docs/pacing.md."""

from dataclasses import dataclass

from jobbot.core.snapshot import Snapshot, State
from jobbot.core.timetable import Timetable

GRACE = 15.0  # a new id may be unknown to its backend for a moment
MISSES_TO_BE_SURE = 3
SHORTEST_GAP = 0.5
LONGEST_GAP = 15.0
FIRST_GAP = 1.9  # then doubling, for jobs that fail at once or were half done when we heard of them
TICK = 0.85  # a longer one saves more CPU, but changes the gaps enough to add delay

# With no run times to go by, a job that a person waits for is polled with requests that are spare.
EAGER_GAP = 1.0
EAGER_SHARE_OF_AGE = 0.01

# Where webhooks arrive, a poll only has to catch the odd one that is lost.
LONGEST_FALLBACK = 60.0
POLLS_PER_FALLBACK = 12

WEBHOOK_LEAD = 5.0  # a backend's status may trail its own webhook


@dataclass(slots=True)
class Wait:
    """Estimates when one job started and ended, from the polls and webhooks around those moments.

    Times are on our clock. The job may have been running before we heard of it.
    """

    heard_at: float
    started_at: float | None = None  # never much before `heard_at`
    webhook_at: float | None = None  # when a webhook last named it
    polled_at: float | None = None  # when it was last seen not to have ended

    def saw(self, snapshot: Snapshot, now: float) -> None:
        """Note a poll's answer, unless it is an ending, which goes to `ending`."""
        if snapshot.state is State.RUNNING and self.started_at is None:
            self.started_at = self._start(snapshot, now)
        if not snapshot.state.ended:
            self.polled_at = now

    def ending(self, snapshot: Snapshot, now: float) -> tuple[float | None, bool]:
        """How long we followed the job's run, if known, and whether a webhook told its end."""
        if self.polled_at is None:
            return None, False
        started_at = self._start(snapshot, now) if self.started_at is None else self.started_at
        if self.webhook_at is not None and (
            self.webhook_at > self.polled_at or self.had_recent_webhook(now)
        ):
            return max(self.webhook_at - started_at, 0), True
        claimed = None if snapshot.ran_for is None else started_at + snapshot.ran_for
        ended_at = _between(max(self.polled_at, started_at), now, claimed)
        return max(ended_at - started_at, 0), False

    def had_recent_webhook(self, now: float) -> bool:
        return self.webhook_at is not None and 0 <= now - self.webhook_at <= WEBHOOK_LEAD

    def _start(self, snapshot: Snapshot, now: float) -> float:
        claimed = None if snapshot.queued_for is None else self.heard_at + snapshot.queued_for
        if self.polled_at is not None:
            return _between(self.polled_at, now, claimed)
        return self.heard_at if claimed is None else min(claimed, now)


def _between(earliest: float, latest: float, claimed: float | None) -> float:
    """The backend's claimed time if it lies between two polls, or else their midpoint.

    A backend counts from submission, so its times fit ours only if we heard of the job then.
    """
    if claimed is not None and earliest <= claimed <= latest:
        return claimed
    return (earliest + latest) / 2


def back_off(age: float) -> float:
    """Seconds until the next poll of a job that we have followed for `age` seconds."""
    return min(max(0.4 * age, 1), LONGEST_GAP)


def spare_rate(per_second: float, at_once: int) -> float:
    """Polls a second that an endpoint with these limits will hardly notice.

    A server that takes few requests at once is small, whatever rate it allows.
    """
    return min(per_second / 10, at_once / 4)


def eager_gap(age: float, spare: float) -> float:
    """The gap without run times, for a job that may have `spare` polls a second."""
    if not spare:
        return back_off(age)
    return min(max(EAGER_GAP, EAGER_SHARE_OF_AGE * age, 1 / spare), back_off(age))


def after_failures(failures: int, longest: float = LONGEST_GAP) -> float:
    """Seconds until the next try: 1, 2, 4 and so on, up to `longest`."""
    return min(2.0 ** min(failures - 1, 20), longest)


def is_gone(misses: int, first_miss_at: float, asked_at: float) -> bool:
    """Whether the backend has failed to find a job for long enough to be believed.

    Time counts to when the last poll was sent, since a slow answer may be out of date.
    """
    return misses >= MISSES_TO_BE_SURE and asked_at - first_miss_at >= GRACE


def on_tick(now: float, gap: float) -> float:
    """The tick nearest to `gap` from now. Polls that go out together cost less CPU."""
    tick = TICK if gap >= TICK else SHORTEST_GAP
    return round((now + gap) / tick) * tick


def gap(
    wait: Wait, now: float, timetable: Timetable | None, expect_webhook: bool, spare: float = 0
) -> float:
    """Seconds until the next poll of a job that has just been seen not to have ended.

    `spare` is the job's share of its endpoint's `spare_rate`, or 0 if nobody is waiting for it.
    """
    age = max(now - wait.heard_at, 0)
    if timetable is None:
        return eager_gap(age, spare)

    polls = POLLS_PER_FALLBACK if expect_webhook else 1
    if wait.started_at is None:
        # It may start at once, but the longer it has queued, the less likely that is.
        learned = max(timetable.gap(0, polls), back_off(age) * polls)
    else:
        learned = timetable.gap(max(now - wait.started_at, 0), polls)

    if wait.had_recent_webhook(now):
        longest = FIRST_GAP  # the webhook has come, and the status has yet to agree
    elif expect_webhook:
        longest = LONGEST_FALLBACK
    else:
        longest = min(FIRST_GAP + age, LONGEST_GAP)
    return max(min(learned, longest), SHORTEST_GAP)
