"""100,000 watched jobs: a restart, then commands while every endpoint is polled flat out."""

import asyncio
import gc
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from bench.load.copies import job_keys, multiply
from bench.load.figure import Figure, ms, percentile
from bench.load.stage import ENDLESS, Stage, cpu_seconds, open_stage, until
from jobbot.testing.backends.job import StandInJob

JOBS = 100_000
SEEDS = 20
ENDPOINTS = 4
COMMANDS, COMMANDS_PER_SECOND = 500, 10
RUNPOD_ALLOWS, RUNPOD_WINDOW = 2000, 10  # requests to one endpoint, in so many seconds


async def measure() -> list[Figure]:
    async with open_stage(channels=SEEDS) as stage:
        jobs = await _watched_jobs(stage)
        new = [stage.submit(endpoint=_endpoint(n)) for n in range(COMMANDS)]
        gc.freeze()  # a collection among the stand-ins' jobs would be taken for a slow ack
        started_at = time.time()
        async with stage.running() as process:
            acks, rss = [], 0
            for job in new:
                acks.append(asyncio.create_task(stage.watch(job)))
                await asyncio.sleep(1 / COMMANDS_PER_SECOND)
                rss = max(rss, process.memory_info().rss)
            waits = await asyncio.gather(*acks)
            await until(lambda: all(job.polls for job in jobs), "a poll of every job")
            rss, cpu = max(rss, process.memory_info().rss), cpu_seconds(process)
            watched, lasted = await stage.metric("jobbot_jobs_polled"), time.time() - started_at
        gc.unfreeze()
    assert watched == JOBS + COMMANDS, watched

    old_polls = _polls_by_endpoint(jobs, since=started_at)
    resumed = max(polls[0] for polls in old_polls) - started_at
    polls = _polls_by_endpoint([*jobs, *new], since=started_at)
    busiest, rate = max(map(_busiest_window, polls)), sum(map(len, polls)) / lasted
    p99 = percentile(waits, 99)
    return [
        Figure(f"{JOBS:,} watched jobs: memory", f"{rss / 1e6:.0f} MB", "≤ 250 MB", rss <= 250e6),
        Figure(
            "… a command's ack, p99",
            f"{ms(p99)} (median {ms(percentile(waits, 50))}) beside {rate:.0f} polls a second",
            "≤ 50 ms",
            p99 <= 0.05,
        ),
        Figure(
            f"… most requests to one endpoint in {RUNPOD_WINDOW} s",
            f"{busiest:,}",
            f"≤ {RUNPOD_ALLOWS:,}",
            busiest <= RUNPOD_ALLOWS,
        ),
        Figure("… CPU for each poll, all else included", ms(cpu / (rate * lasted))),
        Figure(
            "… from a restart to polling every endpoint",
            f"{resumed:.1f} s",
            "≤ 5 s",
            resumed <= 5 and len(old_polls) == ENDPOINTS,
        ),
    ]


async def _watched_jobs(stage: Stage) -> list[StandInJob]:
    async with stage.running():
        await stage.watch_all([stage.submit(endpoint=_endpoint(n)) for n in range(SEEDS)])
        await stage.until_slack_is_up_to_date()
    multiply(stage.database, JOBS // SEEDS)
    keys = job_keys(stage.database)
    return [stage.backends.submit(key.backend, key.endpoint, ENDLESS, key.id) for key in keys]


def _endpoint(number: int) -> str:
    return f"endpoint{number % ENDPOINTS}"


def _polls_by_endpoint(jobs: Iterable[StandInJob], since: float) -> list[list[float]]:
    polls = defaultdict[str, list[float]](list)
    for job in jobs:
        polls[job.endpoint] += (poll for poll in job.polls if poll >= since)
    return [sorted(times) for times in polls.values() if times]


def _busiest_window(times: list[float]) -> int:
    return max(bisect_left(times, time + RUNPOD_WINDOW) - n for n, time in enumerate(times))
