"""Finds the background work that keeps failing, as opposed to failing once or twice."""

from dataclasses import dataclass

FEWEST_FAILURES = 3
SHORTEST_STREAK = 10.0
LONGEST_GAP = 90.0  # failures further apart than this are not one streak
LATENESS = 5.0  # how overdue the next failure may be


@dataclass(frozen=True)
class _Streak:
    cause: str
    began_at: float
    last_at: float
    gap: float = 0  # between the last two failures
    count: int = 1

    def is_lasting(self, now: float) -> bool:
        # Some work never returns while it goes well, so a failure that is overdue ends the streak.
        return (
            self.count >= FEWEST_FAILURES
            and self.last_at - self.began_at >= SHORTEST_STREAK
            and now <= self.last_at + self.gap + LATENESS
        )


class Failures:
    """For each kind of work, its failures since it last succeeded."""

    def __init__(self) -> None:
        self._streaks: dict[str, _Streak] = {}

    def succeeded(self, work: str) -> None:
        self._streaks.pop(work, None)

    def failed(self, work: str, cause: str, now: float) -> None:
        before = self._streaks.get(work)
        if before and (gap := now - before.last_at) <= LONGEST_GAP:
            self._streaks[work] = _Streak(cause, before.began_at, now, gap, before.count + 1)
        else:
            self._streaks[work] = _Streak(cause, now, now)

    def lasting(self, now: float) -> dict[str, str]:
        """The work that keeps failing, each with its latest cause."""
        return {work: s.cause for work, s in self._streaks.items() if s.is_lasting(now)}
