"""Looking things up among a million stored jobs, against 100,000."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median

from bench.load.copies import multiply
from bench.load.figure import Figure, ms
from bench.load.stage import Stage, open_stage
from jobbot.core.clock import DAY
from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan
from jobbot.testing.slack.model import Message

FEW, MANY = 100_000, 1_000_000
JOBS_A_DAY = 5_000
SEEDS = 20
WARM_UPS, TRIES = 3, 9
# Each command, and words that show that it was answered.
COMMANDS = {
    "list": "Recent",
    "list failed": "Failed:",
    "list cancelled": "No ",
    "list zebra crossing": "No ",
    "stats 24h": "succeeded",
}
STATS, TENFOLD_STATS = "stats 24h", "stats 10d"


async def measure() -> list[Figure]:
    async with open_stage(channels=SEEDS) as stage:
        await write_seeds(stage)
        seeds = shutil.copy(stage.database, stage.folder / "seeds.db")
        timings = []
        for jobs in FEW, MANY:
            shutil.copy(seeds, stage.database)
            # Messages would double the wait, and nothing that is timed here reads them.
            multiply(stage.database, jobs // SEEDS, jobs / JOBS_A_DAY * DAY, without=["messages"])
            timings.append(await _time_questions(stage))
    few, many = timings
    tenfold = many.pop(f"`{TENFOLD_STATS}`")
    return [
        *(
            Figure(
                f"a million stored jobs against {FEW:,}: {question}",
                _against(seconds, few[question]),
                "≤ 2×",
                seconds <= 2 * few[question],
            )
            for question, seconds in many.items()
        ),
        Figure(
            "… `stats` with ten times the jobs in its window", _against(tenfold, few[f"`{STATS}`"])
        ),
    ]


async def write_seeds(stage: Stage) -> None:
    """One job in ten fails."""
    success = Plan(prompt="a lighthouse at dusk, long exposure, fog rolling in from the sea")
    failure = Plan(ends=State.FAILED, error="CUDA out of memory")
    jobs = [stage.submit(success if n % 10 else failure) for n in range(SEEDS)]
    async with stage.running():
        await stage.watch_all(jobs)
        await asyncio.sleep(1)
        await stage.until_slack_is_up_to_date()


async def _time_questions(stage: Stage) -> dict[str, float]:
    person, channel = stage.people[0], stage.channels[0]
    async with stage.running():
        timings = {"App Home": await _time(partial(stage.slack.open_home, person), "Failed:")}
        for text, expected in (COMMANDS | {TENFOLD_STATS: COMMANDS[STATS]}).items():
            ask = partial(stage.slack.command, person, channel, text)
            timings[f"`{text}`"] = await _time(ask, expected)
    return timings


async def _time(ask: Callable[[], Awaitable[Message | None]], expected: str) -> float:
    for _ in range(WARM_UPS):  # the first reads may come from the disk
        await ask()
    waits = []
    for _ in range(TRIES):
        began = time.perf_counter()
        answer = await ask()
        waits.append(time.perf_counter() - began)
        if not answer or expected not in answer.reads:
            raise RuntimeError(f"Expected {expected!r} in the answer: {answer and answer.reads}")
    return median(waits)


def _against(seconds: float, before: float) -> str:
    return f"{ms(seconds)} against {ms(before)}: {seconds / before:.1f}×"
