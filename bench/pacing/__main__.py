"""Measures pacing on simulated jobs: python -m bench.pacing [--all] [--plot]"""

import argparse
import sys
from pathlib import Path
from random import Random
from time import process_time

from bench.pacing.trials import Row, Trials
from bench.pacing.workloads import IMAGE, WORKLOADS
from jobbot.core.pacing import Wait
from jobbot.core.run_times import REMEMBERED, RunTimes, Timing

PLOT = Path(__file__).parents[2] / "docs" / "pacing.png"
COLUMNS = "| jobs | requests | delay (s) | back-off: requests | back-off: delay (s) |"
# The rows in docs/pacing.md. The other targets are checked too, and shown if missed.
SHOWN = (
    *(f"{workload.name}, steady" for workload in WORKLOADS),
    "image, no history",
    "video, no history",
    "image, suddenly 3× faster",
    "image, 100% of webhooks",
)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure pacing on simulated jobs.")
    parser.add_argument("--jobs", type=int, default=10_000, help="for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="show every case")
    parser.add_argument("--plot", action="store_true", help="redraw docs/pacing.png")
    options = parser.parse_args()
    trials = Trials(options.jobs, options.seed)

    print(f"{COLUMNS} target | holds |\n|---|--:|--:|--:|--:|---|---|")
    missed = False
    for workload in WORKLOADS:
        for row in trials.with_targets(workload):
            if options.all or row.case in SHOWN or not row.holds:
                print(f"{_cells(row)} {row.target} | {'yes' if row.holds else 'NO'} |", flush=True)
            missed |= not row.holds

    if options.all:
        print(f"\n{COLUMNS}\n|---|--:|--:|--:|--:|")
        for row in trials.without_targets():
            print(_cells(row), flush=True)

    print(f"\n{_cpu_cost(options.seed)}")
    if options.plot:
        from bench.pacing.plot import draw  # only this needs matplotlib

        draw(trials, PLOT)
    return int(missed)


def _cells(row: Row) -> str:
    costs = (f"{requests:.1f} | {delay:.2f}" for requests, delay in (row.jobbot, row.back_off))
    return f"| {row.case} | {' | '.join(costs)} |"


def _cpu_cost(seed: int, calls: int = 20_000) -> str:
    runs = [fate.runs_for for fate in IMAGE.draw(calls, Random(seed))]
    run_times, wait = RunTimes(Timing(run, run) for run in runs[:REMEMBERED]), Wait(0, started_at=0)
    began = process_time()
    for run in runs:
        run_times.add(Timing(run, run, run))
    added = process_time()
    for run in runs:
        run_times.gap(wait, run)
    gap, add = (process_time() - added) / calls, (added - began) / calls
    return f"CPU: {gap * 1e6:.1f} µs to choose a gap, {add * 1e6:.0f} µs to learn from an ending."


if __name__ == "__main__":
    sys.exit(main())
