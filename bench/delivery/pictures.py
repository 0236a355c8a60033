"""From the poll that sees a job's end to its pictures, for one and for ten."""

import asyncio
from statistics import mean

from bench.delivery import floor
from bench.delivery.scene import PROCESSING, Scene, open_scene, prepare_photos, seconds
from bench.load.figure import Figure
from bench.load.results import first_poll_after_end
from bench.load.stage import Bot

# Processing varies, so that no schedule of checks can suit it by luck.
PROCESSING_TIMES = [PROCESSING + change for change in (-0.2, 0.1, -0.1, 0.2, 0)]
PHOTOS_IN_A_ROUND = 12
RUN = 1.0


async def measure() -> list[Figure]:
    prepare_photos(len(PROCESSING_TIMES) * PHOTOS_IN_A_ROUND)
    async with open_scene(Bot.JOBBOT, 4) as ours, open_scene(Bot.BASELINE, 4) as theirs:
        rounds = []
        for number, processing in enumerate(PROCESSING_TIMES):
            ours.stage.slack.processing_delay = theirs.stage.slack.processing_delay = processing
            rounds.append(await _round(ours, theirs, number * PHOTOS_IN_A_ROUND))
    least, one, ten, their_one, their_ten = map(mean, zip(*rounds, strict=True))
    return [
        Figure("the floor: download, three upload calls, processing, post", seconds(least, 2)),
        Figure(
            "from the poll that sees the end to 1 picture",
            f"{seconds(one, 2)} against {seconds(their_one, 2)}: {one / least:.2f} × the floor",
            "≤ 1.15 × the floor",
            one <= 1.15 * least,
        ),
        Figure(
            "… to all of 10 pictures",
            f"{seconds(ten, 2)} against {seconds(their_ten, 2)}: {ten / one:.2f} × one picture",
            "≤ 1.4 × one picture",
            ten / one <= 1.4,
        ),
    ]


async def _round(ours: Scene, theirs: Scene, first: int) -> tuple[float, ...]:
    """Single pictures take little CPU, so they travel at once. Each bot has its ten alone."""
    single, many = range(first + 1, first + 2), range(first + 2, first + PHOTOS_IN_A_ROUND)
    least, one, their_one = await asyncio.gather(
        floor.measure(theirs, first), _deliver(ours, single), _deliver(theirs, single)
    )
    return least, one, await _deliver(ours, many), their_one, await _deliver(theirs, many)


async def _deliver(scene: Scene, photos: range) -> float:
    job = scene.submit(photos, RUN)
    await scene.stage.watch(job)
    await scene.sightings.wait_for(photos)
    return max(scene.sightings.of(photos)) - first_poll_after_end(job)
