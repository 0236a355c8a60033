"""What an endpoint's recent jobs tell us about its next one."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from jobbot.core.clock import MINUTE

REMEMBERED = 200
ENOUGH = 5


class Timing(NamedTuple):
    """One successful job, in seconds."""

    took: float
    ran_for: float


@dataclass(frozen=True)
class Outlook:
    usual_run: float | None = None
    stuck_after: float = 15 * MINUTE


class History:
    def __init__(self, oldest_first: Iterable[Timing] = ()) -> None:
        self._timings = deque(oldest_first, maxlen=REMEMBERED)
        self.outlook = self._look()

    def add(self, timing: Timing) -> None:
        self._timings.append(timing)
        self.outlook = self._look()

    def _look(self) -> Outlook:
        if len(self._timings) < ENOUGH:
            return Outlook()
        totals = sorted(timing.took for timing in self._timings)
        p95 = totals[int(0.95 * len(totals))]
        return Outlook(
            usual_run=median(timing.ran_for for timing in self._timings),
            stuck_after=max(3 * p95, 5 * MINUTE),
        )
