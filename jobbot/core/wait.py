"""Estimates when a job started and ended, from the polls and webhooks around those moments."""

from dataclasses import dataclass

from jobbot.core.snapshot import Snapshot, State

WEBHOOK_LEAD = 5.0  # a backend's status may trail its own webhook


@dataclass(slots=True)
class Wait:
    """One job's times, on our clock. It may have been running before we heard of it."""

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
