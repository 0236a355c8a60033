"""Four large videos at once: what they cost, and whether commands are still taken."""

import asyncio
import math
import re
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.delivery.scene import PATIENCE, open_scene, seconds
from bench.load.figure import Figure
from bench.load.stage import Bot, Refused, Stage
from jobbot.testing.backends import Plan
from jobbot.testing.backends.samples import video_digest
from jobbot.testing.slack import NotAcknowledged

VIDEOS, SIZE = 4, 90_000_000
COMMAND_GAP = 0.5
TIDYING = 6.0  # seconds after the last video, as deleting the bytes may write too


class Cost(NamedTuple):
    took: float
    commands: int
    refused: int
    peak: float  # MB
    written: float  # over the bytes delivered


async def measure() -> list[Figure]:
    digests = {video_digest(number, SIZE) for number in range(VIDEOS)}
    ours, theirs = [await _deliver(bot, digests) for bot in Bot]
    return [
        Figure(
            f"{VIDEOS} videos of {SIZE / 1e6:.0f} MB: the last is shared, whole",
            f"{seconds(ours.took)} against {seconds(theirs.took)}",
            "all arrive",
            ours.took < math.inf,
        ),
        Figure(
            "… commands refused meanwhile",
            f"{ours.refused} of {ours.commands} against {theirs.refused} of {theirs.commands}",
            "none",
            not ours.refused,
        ),
        Figure(
            "… peak memory",
            f"{ours.peak:.0f} MB against {theirs.peak:.0f} MB",
            "≤ 250 MB",
            ours.peak <= 250,
        ),
        Figure(
            "… bytes written over bytes delivered",
            f"{ours.written:.1f} against {theirs.written:.1f}",
            "≤ 3",
            ours.written <= 3,
        ),
    ]


async def _deliver(bot: Bot, digests: set[str]) -> Cost:
    async with open_scene(bot, channels=20) as scene, asyncio.TaskGroup() as tasks:
        stage, shared_at, commands = scene.stage, dict[str, float](), []
        stage.slack.observers.append(
            lambda post: shared_at.update({file.digest: time.time() for file in post.files})
        )
        written, began = -scene.process.io_counters().write_chars, time.time()
        for number in range(VIDEOS):
            output = {"files": [stage.backends.files.video_url(number, SIZE)]}
            commands.append(tasks.create_task(_is_taken(stage, Plan(output=output))))

        def last() -> float:
            return max(shared_at.get(digest, math.inf) for digest in digests)

        while time.time() < min(last() + TIDYING, began + PATIENCE):
            await asyncio.sleep(COMMAND_GAP)
            commands.append(tasks.create_task(_is_taken(stage, Plan(running=math.inf))))
        taken = await asyncio.gather(*commands)
        written += scene.process.io_counters().write_chars
        peak = _peak_bytes(scene.process) / 1e6
    return Cost(last() - began, len(taken), taken.count(False), peak, written / (VIDEOS * SIZE))


async def _is_taken(stage: Stage, plan: Plan) -> bool:
    try:
        await stage.watch(stage.submit(plan))
    except (Refused, NotAcknowledged):
        return False
    return True


def _peak_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", status)[0])
