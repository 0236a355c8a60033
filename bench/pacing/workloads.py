"""The simulated jobs. Only the simulator knows their true times."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from random import Random
from typing import NamedTuple


class Fate(NamedTuple):
    """What will happen to one job, in seconds."""

    queues_for: float
    runs_for: float
    succeeds: bool = True
    heard_after: float = 0  # its age when the bot is told of it
    sends_webhook: bool = False

    @property
    def lasts(self) -> float:
        """From when the bot is told of it until it ends."""
        return self.queues_for + self.runs_for - self.heard_after


@dataclass(frozen=True)
class Workload:
    """Lognormal run times. A share of the jobs first queue for an exponential time."""

    name: str
    median: float
    sigma: float
    queued_share: float = 0
    mean_queue: float = 0

    def draw(self, count: int, rng: Random) -> list[Fate]:
        return [
            Fate(
                rng.expovariate(1 / self.mean_queue) if rng.random() < self.queued_share else 0,
                rng.lognormvariate(log(self.median), self.sigma),
            )
            for _ in range(count)
        ]


IMAGE = Workload("image", 45, 0.35)
FAST = Workload("fast", 6, 0.4)
SHORT = Workload("short", 20, 0.35)
VIDEO = Workload("video", 120, 0.3, queued_share=0.3, mean_queue=300)
LONG = Workload("long", 3600, 0.5)
WORKLOADS = (IMAGE, FAST, SHORT, VIDEO, LONG)

Twist = Callable[[Fate, Random], Fate]


def unchanged(fate: Fate, rng: Random) -> Fate:
    return fate


def failing_at_once(fate: Fate, rng: Random) -> Fate:
    return Fate(0, rng.uniform(0, 9), succeeds=False)


def at_a_random_age(fate: Fate, rng: Random) -> Fate:
    return fate._replace(heard_after=rng.uniform(0, fate.lasts))


def three_times_faster(fate: Fate, rng: Random) -> Fate:
    return Fate(fate.queues_for / 3, fate.runs_for / 3)


def with_webhooks(share: float) -> Twist:
    return lambda fate, rng: fate._replace(sends_webhook=rng.random() < share)
