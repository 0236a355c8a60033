"""Mean delay against requests for each job, one panel to a workload."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.pacing.simulator import back_off, on_schedule, sdk_loop
from bench.pacing.trials import Trials
from bench.pacing.workloads import WORKLOADS, Workload

FIXED_GAPS = (0.6, 1, 2, 3, 4, 6, 8, 11, 15, 20)


def draw(trials: Trials, path: Path) -> None:
    figure = Figure(figsize=(13, 3.8), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(WORKLOADS), sharey=True)
    for panel, workload in zip(panels, WORKLOADS, strict=True):
        _draw_panel(panel, trials, workload)
    panels[0].set_ylabel("mean delay (s)")
    figure.supxlabel("requests for each job (simulated; lower left is better)", size="medium")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(path)


def _draw_panel(panel: Axes, trials: Trials, workload: Workload) -> None:
    fates = trials.fates(workload)
    requests, delays = zip(*(on_schedule(fates, gap) for gap in FIXED_GAPS), strict=True)
    panel.loglog(requests, delays, color="0.6", label="any fixed gap")
    panel.plot(*sdk_loop(fates), "s", color="#0072b2", label="RunPod SDK's loop (1 s)")
    panel.plot(*back_off(fates), "^", color="#009e73", label="back-off (2, 4, 8, 15 s)")
    panel.plot(*trials.steady(workload).jobbot, "o", color="#d55e00", label="jobbot")

    panel.set_title(f"{workload.name} (median run {workload.median:,.0f} s)", size="medium")
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(color="0.92")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
