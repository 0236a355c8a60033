"""One run: jobs arrive, mishaps are dealt in among them, and all is left to settle."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench.chaos.audit import audit
from bench.chaos.findings import Findings
from bench.chaos.mishaps import Mishaps
from bench.chaos.scaled_time import ScaledLoop, ScaledTime
from bench.chaos.workload import BURST_SIZE, Errand
from bench.chaos.world import Setup, World, open_world
from jobbot.core.clock import HOUR, MINUTE

JOBS_A_SECOND = 1.2
MOST_WAITING = 80  # or on a slow machine, asking again would crowd out all else
QUIET = 3 * MINUTE  # longer than any back-off, so nothing more is coming
QUIET_AFTER_OUTAGES = 16 * MINUTE  # a download may then be 5 minutes from each of its next tries
LONGEST_SETTLING = 3 * HOUR

Step = Callable[[], Errand]


@dataclass(frozen=True)
class Outcome:
    world: World
    findings: Findings
    kills: int
    mishaps: Counter[str]
    wall_time: float


def run(setup: Setup) -> Outcome:
    scaled, began = ScaledTime(seats=setup.replicas + 1), time.monotonic()

    async def play() -> Outcome:
        async with open_world(setup, scaled) as world:
            mishaps = Mishaps(world, setup.dice("mishaps"))
            await world.workload.subscribe()
            world.slack.odds.share = world.backends.odds.share = setup.fault_share
            async with asyncio.TaskGroup() as tasks:
                await _Day(world, mishaps, tasks).play()
            await _settle(world)
        findings = audit(world.slack, world.workload.truth)
        return Outcome(world, findings, mishaps.kills, mishaps.tally, time.monotonic() - began)

    with asyncio.Runner(loop_factory=partial(ScaledLoop, scaled)) as runner:
        return runner.run(play())


class _Day:
    def __init__(self, world: World, mishaps: Mishaps, tasks: asyncio.TaskGroup) -> None:
        self._setup, self._workload, self._mishaps = world.setup, world.workload, mishaps
        self._tasks, self._dice = tasks, world.setup.dice("schedule")
        self._people = world.people
        self._under_way: list[asyncio.Task[None]] = []

    async def play(self) -> None:
        workload, total = self._workload, self._setup.jobs
        schedule = self._schedule()
        while workload.jobs_made < total or schedule:
            before = workload.jobs_made
            if schedule and schedule[-1][0] * total <= before:
                await schedule.pop()[1]()
            elif self._people.waiting > MOST_WAITING:
                await asyncio.sleep(1)
            else:
                self._tasks.create_task(workload.next_errand(total - before))
                jobs = workload.jobs_made - before
                await asyncio.sleep(jobs * self._dice.uniform(0, 2) / JOBS_A_SECOND)
        await asyncio.gather(*self._under_way)
        await asyncio.gather(*workload.one_on_each_backend())

    def _schedule(self) -> list[tuple[float, Step]]:
        """Each step, after the share of the jobs that come before it. The last is first."""
        setup = self._setup
        mishaps: list[Step] = [self._mishaps.kill] * setup.kills
        if setup.mishaps:
            for mishap, jobs in self._jobs_for_each_mishap().items():
                mishaps += [mishap] * math.ceil(setup.jobs / jobs)
        steps: list[Step] = [partial(self._begin, mishap) for mishap in mishaps]
        steps += [self._burst] * math.ceil(setup.jobs / 2000)
        latest = max(0.5, 1 - 2 * BURST_SIZE / setup.jobs)  # so that bursts do not overshoot
        schedule = [(self._dice.uniform(0.02, latest), step) for step in steps]
        if setup.mishaps:
            schedule += [(0.35, self._outage), (0.7, self._absence)]
        return sorted(schedule, key=lambda step: -step[0])

    def _jobs_for_each_mishap(self) -> dict[Step, int]:
        mishaps = self._mishaps
        anywhere: dict[Step, int] = {
            mishaps.locked_database: 1000,
            mishaps.clock_jump: 300,
            mishaps.dropped_sockets: 300,
            mishaps.deleted_card: 100,
            mishaps.archived_channel: 1000,
            mishaps.removed_bot: 1000,
            mishaps.revoked_token: 2000,
            mishaps.refused_key: 4000,
            mishaps.file_host_outage: 500,
            mishaps.upload_outage: 500,
        }
        if self._setup.replicas > 1:
            return anywhere | {mishaps.freeze: 150, mishaps.cut_connections: 500}
        return anywhere | {mishaps.full_disk: 700, mishaps.second_process: 2000}

    async def _begin(self, mishap: Step) -> None:
        self._under_way.append(self._tasks.create_task(mishap()))

    async def _burst(self) -> None:
        for errand in self._workload.burst():
            self._tasks.create_task(errand)
            await asyncio.sleep(0.1)

    async def _outage(self) -> None:
        await self._clear_the_way()
        outage = self._tasks.create_task(self._mishaps.slack_outage(self._setup.outage))
        await self._burst()  # scripts carry on, while people wait for Slack
        await outage

    async def _absence(self) -> None:
        await self._clear_the_way()
        await self._mishaps.long_absence()

    async def _clear_the_way(self) -> None:
        """Ends the lesser mishaps, and leaves jobs running for a long one to catch."""
        await asyncio.gather(*self._under_way)
        await asyncio.gather(*self._workload.one_on_each_backend())
        await asyncio.sleep(10)


async def _settle(world: World) -> None:
    """Calls go on failing to the last."""
    clock = world.scaled.true_clock
    last_end = max(job.at_backend.ended_at for job in world.workload.truth.jobs)
    deadline = clock() + LONGEST_SETTLING
    quiet = QUIET_AFTER_OUTAGES if world.setup.mishaps else QUIET
    while clock() < min(max(last_end, world.slack.versions[-1].at) + quiet, deadline):
        await asyncio.sleep(10)
