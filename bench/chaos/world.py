"""The stand-ins, the people and the bot's processes, wired together."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from random import Random

import aiohttp

from bench.chaos.backends import UnreliableBackends
from bench.chaos.databases import is_shared
from bench.chaos.jobs import JobMaker
from bench.chaos.launcher import Sabotage
from bench.chaos.people import API_TOKEN, People
from bench.chaos.replica import Replica
from bench.chaos.scaled_time import ScaledTime
from bench.chaos.slack import UnreliableSlack
from bench.chaos.workload import Workload
from jobbot.core.clock import HOUR
from jobbot.runtime.tasks import KeyedTasks


@dataclass(frozen=True)
class Setup:
    folder: Path  # for the logs
    database: str
    seed: int = 1
    jobs: int = 10_000
    kills: int = 200
    fault_share: float = 0.1
    outage: float = HOUR
    mishaps: bool = True  # beyond kills and faulted calls
    sabotage: Sabotage | None = None

    @property
    def replicas(self) -> int:
        return 2 if is_shared(self.database) else 1

    def dice(self, purpose: str) -> Random:
        """One for each purpose, so that the bot's timing cannot change what the others roll."""
        return Random(f"{self.seed} {purpose}")


@dataclass(frozen=True)
class World:
    setup: Setup
    scaled: ScaledTime
    slack: UnreliableSlack
    backends: UnreliableBackends
    people: People
    workload: Workload
    replicas: list[Replica]

    def calling_replica(self) -> Replica | None:
        doors = {each.env["SLACK_API_URL"]: each for each in self.replicas if each.running}
        return doors.get(self.slack.caller)

    def rival(self) -> Replica:
        env = {**self.replicas[0].env, "JOBBOT_PORT": "0"}
        return Replica(env, self.setup.folder / "rival.log", self.scaled, len(self.replicas))

    def note(self, what: str) -> None:
        with (self.setup.folder / "mishaps.log").open("a") as log:
            print(time_of_day(self.scaled.true_clock()), what, file=log)


def time_of_day(moment: float) -> str:
    """As in the bot's log."""
    return f"{datetime.fromtimestamp(moment):%H:%M:%S.%f}"[:-5]


@contextlib.asynccontextmanager
async def open_world(setup: Setup, scaled: ScaledTime) -> AsyncIterator[World]:
    async with contextlib.AsyncExitStack() as stack:
        enter, clock = stack.enter_async_context, scaled.true_clock
        slack = await enter(UnreliableSlack(clock, setup.dice("slack")))
        backends = await enter(UnreliableBackends(clock, setup.dice("backends")))
        http = await enter(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(30)))
        ports = [_reserve_port(stack.enter_context(socket.socket())) for _ in range(setup.replicas)]
        people = People(slack, http, [f"http://127.0.0.1:{p}" for p in ports], setup.dice("people"))
        maker = JobMaker(backends, setup.dice("jobs"))
        workload = Workload(slack, people, maker, setup.dice("workload"))

        supervisors, replicas = await enter(KeyedTasks[int]()), []
        pause = partial(setup.dice("restarts").uniform, 0.5, 10)
        for seat, port in enumerate(ports):
            own = {
                "SLACK_API_URL": await slack.open_door(),
                "JOBBOT_DATABASE": setup.database,
                "JOBBOT_PORT": str(port),
                "JOBBOT_API_TOKEN": API_TOKEN,
            }
            env, log = slack.env | backends.env | own, setup.folder / f"bot-{seat}.log"
            replicas.append(Replica(env, log, scaled, seat, setup.sabotage))
            supervisors.start(seat, partial(replicas[-1].supervise, pause))
        await asyncio.wait_for(slack.connected(), 10 * 60)
        yield World(setup, scaled, slack, backends, people, workload, replicas)


def _reserve_port(holder: socket.socket) -> int:
    """Bound but not listening: the bot can take the port, and no stranger can while it is down."""
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])
