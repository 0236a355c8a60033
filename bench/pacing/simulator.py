"""Follows simulated jobs with the product's pacing, or on a rival's fixed schedule."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate
from math import ceil, inf
from statistics import fmean
from typing import NamedTuple

from bench.pacing.workloads import Fate
from jobbot.backends.base import Limits
from jobbot.backends.vendors.runpod import RunPod
from jobbot.core.pacing import Wait, on_tick, spare_rate
from jobbot.core.run_times import RunTimes, Timing
from jobbot.core.snapshot import Snapshot, State

WEBHOOK_TAKES = 0.2
STRIDE = 2**0.5  # its multiples fall evenly between ticks of any length


class Cost(NamedTuple):
    """Of one job, or the mean of many."""

    requests: float
    delay: float  # from its end to the poll that sees it


def mean(costs: Sequence[Cost]) -> Cost:
    return Cost(fmean(cost.requests for cost in costs), fmean(cost.delay for cost in costs))


class Tells(Enum):
    """What a backend's replies reveal, beyond whether the job has ended."""

    TIMES = auto()  # as RunPod: the state, the time queued once it runs, the time run once it ends
    STATES = auto()
    NOTHING = auto()  # as AceData: a queued job looks like a running one


@dataclass(frozen=True)
class Endpoint:
    run_times: RunTimes
    tells: Tells = Tells.TIMES
    learns: bool = True
    limits: Limits = RunPod.limits

    def follow(self, fates: Sequence[Fate]) -> list[Cost]:
        """One job after another, arriving at every offset from the tick."""
        alone = (self.follow_together([fate], at=n * STRIDE) for n, fate in enumerate(fates))
        return [cost for (cost,) in alone]

    def follow_together(self, fates: Sequence[Fate], apart: float = 0, at: float = 0) -> list[Cost]:
        """Jobs that arrive `apart` seconds from each other, and share their run times."""
        costs: list[Cost] = []
        due = [(at + n * apart, n) for n in range(len(fates))]
        rate = spare_rate(self.limits.per_second, self.limits.at_once)
        jobs = [self._polls(fates[n], at, costs, lambda: rate / len(due)) for at, n in due]
        while due:
            n = due[0][1]
            if (next_poll := next(jobs[n], None)) is None:
                heapq.heappop(due)
            else:
                heapq.heapreplace(due, (next_poll, n))
        return costs

    def _polls(
        self, fate: Fate, heard_at: float, costs: list[Cost], spare: Callable[[], float]
    ) -> Iterator[float]:
        """Polls at once, then yields the time of each further poll and makes it when resumed."""
        queued, running, ended = self._replies(fate)
        ends_at = heard_at + fate.lasts
        starts_at = ends_at - fate.runs_for if fate.queues_for else -inf
        webhook_at = ends_at + WEBHOOK_TAKES if fate.sends_webhook else inf

        wait, now, requests = Wait(heard_at), heard_at, 1
        while now < ends_at:
            wait.saw(queued if now < starts_at else running, now)
            now = on_tick(now, self.run_times.gap(wait, now, spare()))
            if webhook_at <= now:
                now = wait.webhook_at = webhook_at
            yield now
            requests += 1

        costs.append(Cost(requests, now - ends_at))
        if fate.succeeds and self.learns:
            ran_for = ended.ran_for or now - heard_at
            took = ran_for + (ended.queued_for or 0)
            self.run_times.add(Timing(took, ran_for, *wait.ending(ended, now)))

    def _replies(self, fate: Fate) -> tuple[Snapshot, Snapshot, Snapshot]:
        timed = self.tells is Tells.TIMES
        queued_for, ran_for = (fate.queues_for, fate.runs_for) if timed else (None, None)
        end = State.SUCCEEDED if fate.succeeds else State.FAILED
        return (
            Snapshot(state=State.RUNNING if self.tells is Tells.NOTHING else State.QUEUED),
            Snapshot(state=State.RUNNING, queued_for=queued_for),
            Snapshot(state=end, queued_for=queued_for, ran_for=ran_for),
        )


def on_schedule(fates: Sequence[Fate], *gaps: float) -> Cost:
    """The last gap repeats. Unlike jobbot, a rival is spared the poll at the very start."""
    polls = list(accumulate(gaps))

    def cost(lasts: float) -> Cost:
        for requests, at in enumerate(polls, 1):
            if at >= lasts:
                return Cost(requests, at - lasts)
        more = ceil((lasts - polls[-1]) / gaps[-1])
        return Cost(len(polls) + more, polls[-1] + more * gaps[-1] - lasts)

    return mean([cost(fate.lasts) for fate in fates])


def sdk_loop(fates: Sequence[Fate]) -> Cost:
    return on_schedule(fates, 1)


def back_off(fates: Sequence[Fate]) -> Cost:
    return on_schedule(fates, 2, 4, 8, 15)


def best_fixed_gap(fates: Sequence[Fate], requests: float) -> Cost:
    """The shortest fixed gap that spends no more than `requests` on a job, tuned on these jobs."""
    lasts = [fate.lasts for fate in fates]
    too_short, enough = 0.0, max(lasts)
    while enough - too_short > 0.001:
        gap = (too_short + enough) / 2
        if fmean(ceil(seconds / gap) for seconds in lasts) > requests:
            too_short = gap
        else:
            enough = gap
    return on_schedule(fates, enough)
