"""50 jobs with pictures that end in the same instant."""

import asyncio
import math
import time
from collections.abc import Sequence

from bench.delivery.scene import PATIENCE, Scene, open_scene, prepare_photos, seconds
from bench.load.figure import Figure
from bench.load.stage import Bot, until
from jobbot.testing.backends import StandInJob

JOBS = 50
SPREAD = 10  # channels

_turn = asyncio.Lock()  # bursts are set up together, but would slow each other if they ended so


async def last_picture(channels: int) -> list[Figure]:
    what = f"{JOBS} jobs end together {_where(channels)}: the last picture"
    return [await _measure(what, channels, pictures=1, goal=35)]


async def first_sight(channels: int) -> list[Figure]:
    what = f"{JOBS} jobs of 4 pictures {_where(channels)}: the last job's first sight of them"
    return [await _measure(what, channels, pictures=4, goal=45)]


async def _measure(what: str, channels: int, pictures: int, goal: float) -> Figure:
    prepare_photos(JOBS * pictures)
    photos = [range(n * pictures, (n + 1) * pictures) for n in range(JOBS)]
    async with (
        open_scene(Bot.BASELINE, channels) as theirs,
        asyncio.TaskGroup() as tasks,  # the baseline may go on after jobbot has stopped
        open_scene(Bot.JOBBOT, channels) as ours,
    ):
        jobs, their_jobs = await asyncio.gather(_watch(ours, photos), _watch(theirs, photos))
        async with _turn:
            their_ending = tasks.create_task(_end(theirs, their_jobs, photos))
            waits = await _end(ours, jobs, photos)
    figure = f"{_in_words(waits)} against {_in_words(their_ending.result())}"
    return Figure(what, figure, f"≤ {goal} s", max(waits) <= goal)


async def _watch(scene: Scene, photos: Sequence[range]) -> list[StandInJob]:
    """Ask for each job once the last has its card, so that no card waits when they end."""
    stage, jobs = scene.stage, [scene.submit(each) for each in photos]
    asked = 0

    def all_have_cards() -> bool:
        return sum(len(stage.slack.messages(channel)) for channel in stage.channels) >= asked

    for job in jobs:
        await stage.watch(job)
        asked += 1
        await until(all_have_cards, "a card")
    return jobs


async def _end(scene: Scene, jobs: list[StandInJob], photos: Sequence[range]) -> list[float]:
    """End the jobs, and return how long each waited until all its pictures could be seen."""
    ended_at = time.time()
    for job in jobs:
        job.finish()
    await scene.sightings.wait_for(range(photos[-1].stop))
    return [max(scene.sightings.of(each)) - ended_at for each in photos]


def _where(channels: int) -> str:
    return "in one channel" if channels == 1 else f"in {channels} channels"


def _in_words(waits: list[float]) -> str:
    shown = sum(wait < math.inf for wait in waits)
    return seconds(max(waits), 0) if shown == JOBS else f"only {shown} jobs in {PATIENCE:.0f} s"
