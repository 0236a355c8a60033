"""The stand-ins, a team, and a bot in a process of its own."""

import asyncio
import contextlib
import itertools
import math
import socket
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from jobbot.backends.vendors.runpod import SEEDREAM
from jobbot.slack.manifest import SCOPES
from jobbot.testing.backends import BackendStandIns, Plan
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.slack import SlackStandIn

PEOPLE = 20
TYPING_AT_ONCE = 8
ENDLESS = Plan(running=math.inf)


class Bot(Enum):
    JOBBOT = ("-m", "jobbot", "run")
    BASELINE = (str(Path(__file__).with_name("baseline.py")),)


class Refused(Exception):
    """The bot answered a command, and did not take its job."""


class Stage:
    def __init__(
        self, slack: SlackStandIn, backends: BackendStandIns, folder: Path, channels: int
    ) -> None:
        self.slack, self.backends, self.folder = slack, backends, folder
        self.database = folder / "jobbot.db"
        self.people = [slack.add_user(f"person{n}") for n in range(PEOPLE)]
        self.channels = [slack.add_channel(f"channel{n}") for n in range(channels)]
        self._askers = zip(itertools.cycle(self.people), itertools.cycle(self.channels))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]

    @contextlib.asynccontextmanager
    async def running(
        self, bot: Bot = Bot.JOBBOT, *, copying: bool = False
    ) -> AsyncIterator[psutil.Process]:
        """The bot, once it has connected. It sees none of this shell's settings."""
        own = {
            "JOBBOT_DATABASE": str(self.database),
            "JOBBOT_PORT": str(self._port),
            "JOBBOT_COPY_RESULTS": "on" if copying else "off",
            "JOBBOT_LOG_LEVEL": "warning",
        }
        env = self.slack.env | self.backends.env | own
        process = await asyncio.create_subprocess_exec(
            sys.executable, *bot.value, env=env, cwd=self.folder
        )
        try:
            await asyncio.wait_for(self.slack.connected(), 60)
            yield psutil.Process(process.pid)
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            await self.slack.drop_sockets()

    def submit(self, plan: Plan = ENDLESS, endpoint: str = SEEDREAM) -> StandInJob:
        return self.backends.submit("runpod", endpoint, plan)

    async def watch(self, job: StandInJob) -> float:
        """The next person asks for the job in the next channel. Returns the wait for the ack."""
        began = time.perf_counter()
        answer = await self.slack.command(*next(self._askers), f"runpod {job.endpoint} {job.id}")
        if answer:
            raise Refused(f"The bot did not take the job: {answer.reads}")
        return time.perf_counter() - began

    async def watch_all(self, jobs: Sequence[StandInJob]) -> None:
        """One command for each, as fast as the bot takes them, and then a poll of each."""
        left = iter(jobs)

        async def keep_typing() -> None:
            for job in left:
                await self.watch(job)

        await asyncio.gather(*(keep_typing() for _ in range(TYPING_AT_ONCE)))
        await until(lambda: all(job.polls for job in jobs), "a poll of every job")

    async def metric(self, name: str) -> float:
        """The sum over its labels."""
        async with aiohttp.request("GET", f"http://127.0.0.1:{self._port}/metrics") as reply:
            families = text_string_to_metric_families(await reply.text())  # type: ignore[no-untyped-call]
        return float(sum(s.value for each in families for s in each.samples if s.name == name))

    async def until_slack_is_up_to_date(self) -> None:
        async with asyncio.timeout(300):
            while await self.metric("jobbot_backlog"):
                await asyncio.sleep(2)


@contextlib.asynccontextmanager
async def open_stage(channels: int) -> AsyncIterator[Stage]:
    async with SlackStandIn(time.time, SCOPES) as slack, BackendStandIns(time.time) as backends:
        with TemporaryDirectory(prefix="jobbot-bench-") as folder:
            yield Stage(slack, backends, Path(folder), channels)


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


async def until(is_so: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} s for {what}.")
        await asyncio.sleep(0.2)
