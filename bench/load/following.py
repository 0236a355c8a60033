"""Image jobs followed from the command to the ending: the CPU, and the delay of the last step."""

import asyncio
import math
from dataclasses import dataclass
from random import Random
from statistics import median

from bench.load.figure import Figure, ms
from bench.load.results import Results, first_poll_after_end
from bench.load.stage import Bot, Stage, cpu_seconds, open_stage, until
from jobbot.testing.backends import Plan

JOBS = 80  # few enough that Slack's 50 edits a minute see every card to its end
PER_SECOND = 4
PAST_JOBS = 30


@dataclass(frozen=True)
class Cost:
    cpu: float
    requests: float
    transactions: float
    post_delay: float


async def measure() -> list[Figure]:
    # Side by side, so that whatever else the machine is doing slows both alike.
    ours, theirs = await asyncio.gather(_follow(Bot.JOBBOT), _follow(Bot.BASELINE))
    return [
        Figure(
            "CPU for each job followed to its ending",
            f"{ms(ours.cpu)} against {ms(theirs.cpu)}",
            "≤ the baseline's",
            ours.cpu <= theirs.cpu,
        ),
        Figure("… requests to RunPod", f"{ours.requests:.1f} against {theirs.requests:.1f}"),
        Figure("… transactions", f"{ours.transactions:.1f}"),
        Figure(
            "from the poll that sees the end to the post, median",
            f"{ms(ours.post_delay)} against {ms(theirs.post_delay)}",
            "≤ 50 ms",
            ours.post_delay <= 0.05,
        ),
    ]


async def _follow(bot: Bot) -> Cost:
    random = Random(1)
    runs = [random.lognormvariate(math.log(45), 0.35) for _ in range(PAST_JOBS + JOBS)]
    async with open_stage(channels=40) as stage, stage.running(bot) as process:
        results = Results(stage.slack)
        await _give_history(stage, bot, results, runs[:PAST_JOBS])
        transactions, cpu = -await _transactions(stage, bot), -cpu_seconds(process)

        jobs = []
        for run in runs[PAST_JOBS:]:
            jobs.append(job := stage.submit(Plan(running=run)))
            results.expect([job])
            await stage.watch(job)
            await asyncio.sleep(random.expovariate(PER_SECOND))
        await _until_all_is_said(stage, bot, results)

        cpu += cpu_seconds(process)
        transactions += await _transactions(stage, bot)
    delays = [results.shown_at[job] - first_poll_after_end(job) for job in jobs]
    requests = sum(len(job.polls) for job in jobs)
    return Cost(cpu / JOBS, requests / JOBS, transactions / JOBS, median(delays))


async def _give_history(stage: Stage, bot: Bot, results: Results, runs: list[float]) -> None:
    """Jobs that have already ended: they teach jobbot's pacing, and warm both bots up."""
    jobs = [stage.submit(Plan(running=run)) for run in runs]
    for job in jobs:
        job.created_at -= job.plan.running
    results.expect(jobs)
    await stage.watch_all(jobs)
    await _until_all_is_said(stage, bot, results)


async def _until_all_is_said(stage: Stage, bot: Bot, results: Results) -> None:
    await until(results.are_all_shown, "every ending")
    if bot is Bot.JOBBOT:
        await stage.until_slack_is_up_to_date()


async def _transactions(stage: Stage, bot: Bot) -> float:
    return await stage.metric("jobbot_transactions_total") if bot is Bot.JOBBOT else 0
