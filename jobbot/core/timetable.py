"""Spreads polls over a job's run, most densely where other jobs have ended.

If a job that is still running ends within the next second with chance `hazard`, a gap of g seconds
costs 1/g requests and hazard * g/2 of delay for each second. With a request priced in seconds of
delay, the sum is least at sqrt(hazard / (2 * price)) polls a second.
"""

from bisect import bisect_right
from collections.abc import Collection
from itertools import accumulate, pairwise
from math import hypot, sqrt

REQUEST_PRICE = 0.072  # the seconds of delay that a request must save
# At that price, jobs of about this length save little over a poll each second, so theirs is double.
# It is back to normal at half the length, where polls are few anyway, and at twice the length.
DEAREST_RUN = 20.0
FEW_RUNS = 30
# In a burst, the latest endings are as old as the jobs still running, which all look about to end.
HIGHEST_CHANCE = 0.25  # of ending within one bin

# Ages from nothing to twelve days, in bins that widen by 6% each.
_EDGES = [2 ** (step / 12) - 1 for step in range(20 * 12 + 1)]
_WIDTHS = [end - start for start, end in pairwise(_EDGES)]
# How much of one imagined job, which might take any time, ends in each bin. It makes polls thin out
# gradually once a job has outlasted all the real ones.
_PRIOR = [(1 + start) ** -0.25 - (1 + end) ** -0.25 for start, end in pairwise(_EDGES)]


class Timetable:
    """How many polls a job should have had by each age."""

    def __init__(self, runs: Collection[float], longest_gap: float) -> None:
        endings = [real + prior for real, prior in zip(_spread(runs), _PRIOR, strict=True)]
        running = list(accumulate(reversed(endings)))[::-1]  # as each bin begins
        median = _EDGES[sum(left > running[0] / 2 for left in running)]
        price = REQUEST_PRICE * max(1, 2 * min(median / DEAREST_RUN, DEAREST_RUN / median))
        chances = (
            min(ended / (left - ended / 2), HIGHEST_CHANCE)
            for ended, left in zip(endings, running, strict=True)
        )
        # A steady hazard of surprises joins the learned one, and hazards add as rates squared.
        polls = (
            hypot(width / longest_gap, sqrt(width * chance / (2 * price)))
            for width, chance in zip(_WIDTHS, chances, strict=True)
        )
        self._polls_by_age = [0.0, *accumulate(polls)]

    def gap(self, age: float, polls: float = 1) -> float:
        """Seconds until a job that has run for `age` is due so many more polls."""
        earned = _interpolate(age, _EDGES, self._polls_by_age)
        return _interpolate(earned + polls, self._polls_by_age, _EDGES) - age


def _spread(runs: Collection[float]) -> list[float]:
    """Endings in each bin, blurred: the next job will be like these, but not the same."""
    counts = [0.0] * len(_WIDTHS)
    for run in runs:
        counts[_bin(run, _EDGES)] += 1
    reach = 4 if len(runs) < FEW_RUNS else 2
    return _blur(_blur(counts, reach), reach)


def _blur(counts: list[float], reach: int) -> list[float]:
    """A moving average, mirrored at the ends so that nothing spills."""
    totals = [0.0, *accumulate(counts[reach - 1 :: -1] + counts + counts[: -reach - 1 : -1])]
    span = 2 * reach + 1
    return [(end - start) / span for start, end in zip(totals, totals[span:], strict=False)]


def _bin(value: float, edges: list[float]) -> int:
    """The first and last bins take whatever lies beyond them."""
    return bisect_right(edges, value, 1, len(edges) - 1) - 1


def _interpolate(x: float, xs: list[float], ys: list[float]) -> float:
    i = _bin(x, xs)
    return ys[i] + (ys[i + 1] - ys[i]) * (x - xs[i]) / (xs[i + 1] - xs[i])
