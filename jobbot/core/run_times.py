"""Learns from an endpoint's recent jobs how long the next will run, and when to poll it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from jobbot.core import pacing
from jobbot.core.clock import MINUTE
from jobbot.core.timetable import Timetable

REMEMBERED = 200
ENOUGH = 5
REBUILD_SHARE = 1 / 25  # a timetable is costly, so it is rebuilt once this share of runs is new

# An ending that a webhook announced adds one credit, and any other costs four. So we rely on
# webhooks only where more than four endings in five have one.
CREDIT_TO_TRUST = 10
MOST_CREDIT = 20
COST_OF_SILENCE = 4


class Timing(NamedTuple):
    """One successful job, in seconds."""

    took: float
    ran_for: float
    waited: float | None = None  # the part of its run that we followed, if we saw it under way
    had_webhook: bool = False  # a webhook announced its end


@dataclass(frozen=True)
class Expectations:
    """How long an endpoint's jobs usually run, and when one without change counts as stuck."""

    usual_run: float | None = None
    stuck_after: float = 15 * MINUTE


class RunTimes:
    """The timings of one endpoint's latest successes."""

    def __init__(self, oldest_first: Iterable[Timing] = ()) -> None:
        self._timings = deque[Timing](maxlen=REMEMBERED)
        self._credit = 0
        self._timetable: Timetable | None = None
        self._new_runs = 0
        for timing in oldest_first:
            self._remember(timing)
        self._learn()

    @property
    def expects_webhooks(self) -> bool:
        return self._credit >= CREDIT_TO_TRUST

    def add(self, timing: Timing) -> None:
        self._remember(timing)
        self._learn()

    def gap(self, wait: pacing.Wait, now: float, spare: float = 0) -> float:
        """Seconds until the next poll of one of this endpoint's jobs."""
        return pacing.gap(wait, now, self._timetable, self.expects_webhooks, spare)

    def _remember(self, timing: Timing) -> None:
        self._timings.append(timing)
        self._new_runs += 1
        if timing.had_webhook:
            self._credit = min(self._credit + 1, MOST_CREDIT)
        elif timing.waited is not None:  # else it ended before any webhook could have helped
            self._credit = max(self._credit - COST_OF_SILENCE, 0)

    def _learn(self) -> None:
        self.expectations = self._expectations()
        if len(self._timings) >= ENOUGH and self._new_runs >= REBUILD_SHARE * len(self._timings):
            runs = [job.ran_for if job.waited is None else job.waited for job in self._timings]
            self._timetable, self._new_runs = Timetable(runs, pacing.LONGEST_GAP), 0

    def _expectations(self) -> Expectations:
        if len(self._timings) < ENOUGH:
            return Expectations()
        totals = sorted(timing.took for timing in self._timings)
        p95 = totals[int(0.95 * len(totals))]
        return Expectations(
            usual_run=median(timing.ran_for for timing in self._timings),
            stuck_after=max(3 * p95, 5 * MINUTE),
        )
