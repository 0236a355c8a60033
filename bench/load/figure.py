"""One line of the table."""

from collections.abc import Collection
from typing import NamedTuple

HEADING = "| measured | target | figure | holds |\n|---|---|---|---|"


class Figure(NamedTuple):
    measured: str
    figure: str
    target: str = ""
    holds: bool | None = None  # None where there is no target

    def __str__(self) -> str:
        holds = {True: "yes", False: "NO", None: ""}[self.holds]
        return f"| {self.measured} | {self.target} | {self.figure} | {holds} |"


def percentile(values: Collection[float], rank: int) -> float:
    return sorted(values)[len(values) * rank // 100]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"
