"""The experiments on pacing, and the target that each must meet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from bench.pacing import workloads
from bench.pacing.simulator import (
    STRIDE,
    Cost,
    Endpoint,
    Tells,
    back_off,
    best_fixed_gap,
    mean,
    sdk_loop,
)
from bench.pacing.workloads import FAST, IMAGE, SHORT, VIDEO, Fate, Twist, Workload
from jobbot.backends.vendors.comfyui import ComfyUI
from jobbot.core.run_times import REMEMBERED, RunTimes

COLD_STARTS = 100
BURST = 1000


@dataclass(frozen=True)
class Row:
    case: str
    jobbot: Cost
    back_off: Cost
    target: str = ""
    holds: bool = True


@dataclass(frozen=True)
class Trials:
    jobs: int
    seed: int

    def with_targets(self, workload: Workload) -> Iterator[Row]:
        yield self.steady(workload)
        yield self.surprise(workload, "failing in the first 9 s", workloads.failing_at_once)
        yield self.surprise(workload, "first watched at a random age", workloads.at_a_random_age)
        yield self.surprise(workload, "suddenly 3× faster", workloads.three_times_faster)
        if workload is not workloads.LONG:
            row = self.no_history(workload, "no history", Endpoint(RunTimes(), learns=False))
            yield replace(row, target="≤ 1.5 s", holds=row.jobbot.delay <= 1.5)
        if workload is IMAGE:
            row = self.webhooks(workload, 1)
            holds = row.jobbot.delay <= 0.5 and row.jobbot.requests <= 3
            yield replace(row, target="≤ 0.5 s, ≤ 3 requests", holds=holds)

    def without_targets(self) -> Iterator[Row]:
        new = Endpoint(RunTimes(), learns=False)
        yield self.no_history(workloads.LONG, "no history", new)
        yield self.no_history(IMAGE, "no history, ComfyUI", replace(new, limits=ComfyUI.limits))
        for together in 10, 30, 100:
            yield self.no_history(IMAGE, f"no history, {together} at a time", new, together)
        for first, last in ((6, 20), (21, 50)):
            yield self.cold_start(IMAGE, first, last)
        for workload in (FAST, VIDEO, workloads.LONG):
            yield self.cold_start(workload, 1, 20)
        yield self.bursts(IMAGE)
        yield replace(Trials(BURST, self.seed).bursts(IMAGE), case="image, the first such burst")
        yield self.learned(IMAGE, "all first watched at a random age", workloads.at_a_random_age)
        yield self.learned(IMAGE, "no times in replies", tells=Tells.STATES)
        yield self.learned(FAST, "no times in replies", tells=Tells.STATES)
        yield self.learned(VIDEO, "no times, queue not shown", tells=Tells.NOTHING)
        yield self.learned(replace(FAST, queued_share=0.5, mean_queue=20), "half queue for 20 s")
        yield self.webhooks(IMAGE, 0.95)
        yield self.webhooks(IMAGE, 0.5)
        for workload in (FAST, VIDEO, workloads.LONG):
            yield self.webhooks(workload, 1)
        yield self.webhooks_stop(IMAGE)

    def steady(self, workload: Workload) -> Row:
        row = self.learned(workload, "steady")
        requests, delay = row.jobbot
        if workload is IMAGE:
            return replace(
                row, target="≤ 1.0 s, ≤ 19 requests", holds=delay <= 1 and requests <= 19
            )
        if workload is SHORT:
            half = sdk_loop(self.fates(workload)).requests / 2
            target = f"≤ 1.2 s, ≤ half the SDK's requests ({half:.1f})"
            return replace(row, target=target, holds=delay <= 1.2 and requests <= half)
        fixed = best_fixed_gap(self.fates(workload), requests).delay
        target = f"< back-off, < fixed gap ({fixed:.2f} s)"
        return replace(row, target=target, holds=delay < min(fixed, row.back_off.delay))

    def no_history(self, workload: Workload, case: str, new: Endpoint, together: int = 1) -> Row:
        """Jobs that people wait for, on an endpoint that knows no run times."""
        fates, costs = self.fates(workload)[:BURST], []
        for start in range(0, len(fates), together):
            costs += new.follow_together(fates[start : start + together], at=start * STRIDE)
        return _row(workload, case, costs, fates)

    def surprise(self, workload: Workload, case: str, twist: Twist) -> Row:
        """Unusual jobs on an endpoint that knows only ordinary ones, and does not learn."""
        endpoint = replace(self._warmed(workload), learns=False)
        fates = self.fates(workload, twist)
        row = _row(workload, case, endpoint.follow(fates), fates)
        return replace(row, target="≤ back-off", holds=row.jobbot.delay <= row.back_off.delay)

    def learned(
        self,
        workload: Workload,
        case: str,
        twist: Twist = workloads.unchanged,
        tells: Tells = Tells.TIMES,
    ) -> Row:
        fates = self.fates(workload, twist)
        return _row(workload, case, self._warmed(workload, twist, tells).follow(fates), fates)

    def webhooks(self, workload: Workload, share: float) -> Row:
        return self.learned(workload, f"{share:.0%} of webhooks", workloads.with_webhooks(share))

    def webhooks_stop(self, workload: Workload, jobs: int = 10) -> Row:
        rng = Random(self.seed)
        endpoint, costs, fates = Endpoint(RunTimes()), [], []
        for _ in range(COLD_STARTS):
            endpoint.follow([fate._replace(sends_webhook=True) for fate in workload.draw(50, rng)])
            fates += workload.draw(jobs, rng)
            costs += endpoint.follow(fates[-jobs:])
        return _row(workload, f"first {jobs} after webhooks stop", costs, fates)

    def cold_start(self, workload: Workload, first: int, last: int) -> Row:
        rng = Random(self.seed)
        costs, fates = [], []
        for _ in range(COLD_STARTS):
            jobs = workload.draw(last, rng)
            costs += Endpoint(RunTimes()).follow(jobs)[first - 1 :]
            fates += jobs[first - 1 :]
        return _row(workload, f"cold start, jobs {first}–{last}", costs, fates)

    def bursts(self, workload: Workload) -> Row:
        """Bursts from a cold start. Only the slowest runs of the last burst are remembered."""
        endpoint, fates, costs = Endpoint(RunTimes()), self.fates(workload), []
        for start in range(0, len(fates), BURST):
            costs += endpoint.follow_together(fates[start : start + BURST])
        return _row(workload, f"{BURST:,} at a time", costs, fates)

    def fates(self, workload: Workload, twist: Twist = workloads.unchanged) -> list[Fate]:
        rng = Random(self.seed)
        return [twist(fate, rng) for fate in workload.draw(self.jobs, rng)]

    def _warmed(
        self, workload: Workload, twist: Twist = workloads.unchanged, tells: Tells = Tells.TIMES
    ) -> Endpoint:
        """An endpoint that has learned its run times by following other jobs."""
        endpoint = Endpoint(RunTimes(), tells)
        endpoint.follow(Trials(REMEMBERED, self.seed + 1).fates(workload, twist))
        return endpoint


def _row(workload: Workload, case: str, costs: list[Cost], fates: list[Fate]) -> Row:
    return Row(f"{workload.name}, {case}", mean(costs), back_off(fates))
