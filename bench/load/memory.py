"""Memory for each watched job, beside the baseline's."""

import asyncio

from bench.load.figure import Figure
from bench.load.stage import Bot, open_stage

JOBS = 10_000
WARM_UP = 20
ENDPOINTS = 4
SETTLE = 3.0


async def measure() -> list[Figure]:
    ours, theirs = [await _bytes_per_job(bot) for bot in (Bot.JOBBOT, Bot.BASELINE)]
    figure = f"{ours / 1000:.2f} kB against {theirs / 1000:.1f} kB: 1/{theirs / ours:.1f}"
    what = f"memory for each watched job, at {JOBS:,}"
    return [Figure(what, figure, "≤ 1/8 of the baseline's", ours <= theirs / 8)]


async def _bytes_per_job(bot: Bot) -> float:
    async with open_stage(channels=20) as stage, stage.running(bot) as process:
        stage.slack.limits_rates = False  # or the baseline would be waiting to post, not watching
        jobs = [stage.submit(endpoint=f"endpoint{n % ENDPOINTS}") for n in range(WARM_UP + JOBS)]
        sizes = []
        for batch in jobs[:WARM_UP], jobs[WARM_UP:]:
            await stage.watch_all(batch)
            await asyncio.sleep(SETTLE)
            sizes.append(process.memory_info().rss)
        return float(sizes[1] - sizes[0]) / JOBS
