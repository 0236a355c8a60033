"""How late a job's end is seen, on a new endpoint and on one with history."""

import asyncio
import math
from random import Random
from statistics import mean
from typing import NamedTuple

from bench.delivery.scene import open_scene, prepare_photos, seconds
from bench.load.figure import Figure
from bench.load.results import first_poll_after_end
from bench.load.stage import Bot, until
from jobbot.testing.backends import Plan, StandInJob

NEW_JOBS, SHORTEST, LONGEST = 16, 5.0, 60.0
PAST_JOBS, JOBS, USUAL_RUN, SPREAD = 30, 60, 20.0, 0.35
PER_SECOND = 3


class FirstJobs(NamedTuple):
    late: float
    to_picture: float


class LaterJobs(NamedTuple):
    late: float
    requests: float


async def without_history() -> list[Figure]:
    prepare_photos(NEW_JOBS)
    ours, theirs = await asyncio.gather(*map(_first_jobs, Bot))
    return [
        Figure(
            "**a new user's job: from its end to its visible picture**",
            f"**{seconds(ours.to_picture)}** against {seconds(theirs.to_picture)}",
        ),
        Figure(
            "a job's end is seen, on an endpoint with no history",
            f"{seconds(ours.late)} late against {seconds(theirs.late)}",
            "≤ 1.5 s",
            ours.late <= 1.5,
        ),
    ]


async def with_history() -> list[Figure]:
    ours, theirs = await asyncio.gather(*map(_later_jobs, Bot))
    share = ours.requests / theirs.requests
    return [
        Figure(
            f"the same for {USUAL_RUN:.0f} s jobs with history",
            f"{seconds(ours.late)} late against {seconds(theirs.late)}, "
            f"on {share:.0%} of its requests",
            "≤ 1.2 s on at most half",
            ours.late <= 1.2 and share <= 0.5,
        )
    ]


async def _first_jobs(bot: Bot) -> FirstJobs:
    """Each job has an endpoint of its own, so that none is another's history."""
    step = (LONGEST - SHORTEST) / (NEW_JOBS - 1)
    # The fractions are spread evenly, or a loop of whole seconds could always be just in time.
    runs = [int(SHORTEST + n * step) + (n * 7 % NEW_JOBS + 0.5) / NEW_JOBS for n in range(NEW_JOBS)]
    async with open_scene(bot, channels=NEW_JOBS) as scene:
        jobs = []
        for number, run in enumerate(runs):
            jobs.append(job := scene.submit([number], run, f"endpoint{number}"))
            await scene.stage.watch(job)
        await _until_seen_to_end(jobs)
        await scene.sightings.wait_for(range(NEW_JOBS))
    seen = zip(scene.sightings.of(range(NEW_JOBS)), jobs, strict=True)
    return FirstJobs(_lateness(jobs), mean(at - job.ended_at for at, job in seen))


async def _later_jobs(bot: Bot) -> LaterJobs:
    random = Random(1)
    runs = [random.lognormvariate(math.log(USUAL_RUN), SPREAD) for _ in range(PAST_JOBS + JOBS)]
    plans = [Plan(running=run, images=0, text="Done.") for run in runs]
    async with open_scene(bot, channels=40) as scene:
        stage = scene.stage
        past = [stage.submit(plan) for plan in plans[:PAST_JOBS]]
        for job in past:
            job.created_at -= job.plan.running
        await stage.watch_all(past)
        jobs = []
        for plan in plans[PAST_JOBS:]:
            await asyncio.sleep(random.expovariate(PER_SECOND))
            jobs.append(job := stage.submit(plan))
            await stage.watch(job)
        await _until_seen_to_end(jobs)
        await asyncio.sleep(1)  # for any request that follows the last end
    return LaterJobs(_lateness(jobs), mean(len(job.polls) for job in jobs))


async def _until_seen_to_end(jobs: list[StandInJob]) -> None:
    await until(
        lambda: all(job.polls and job.polls[-1] >= job.ended_at for job in jobs),
        "a poll of every job after its end",
    )


def _lateness(jobs: list[StandInJob]) -> float:
    return mean(first_poll_after_end(job) - job.ended_at for job in jobs)
