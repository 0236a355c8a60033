"""`jobbot demo --tour`: one job per system, all at once, with each thread printed and judged."""

import asyncio
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from jobbot.core.clock import Clock
from jobbot.core.text import count
from jobbot.demo.endings import RightEnding, flaws
from jobbot.demo.samples import SAMPLES, Sample
from jobbot.demo.world import World, open_world
from jobbot.testing.backends import StandInJob
from jobbot.testing.slack import Message

STOPS = (
    *("seedream", "nano_banana", "runpod", "stream", "sidearm", "acedata", "finedata"),
    *("replicate", "fal", "comfyui", "failure"),
)
PATIENCE = 17.0
LINGER = 1.5  # a second ending would come soon after the first
WIDTH = 88


@dataclass(frozen=True)
class Visit:
    transcript: str
    flaws: list[str]


async def play_tour(clock: Clock = time.time) -> bool:
    print(f"Asking the real bot about {len(STOPS)} jobs, on stand-ins for Slack and the backends.")
    handler = []
    async with open_world(clock) as world, asyncio.TaskGroup() as group:
        for playing in [group.create_task(_visit(world, name, SAMPLES[name])) for name in STOPS]:
            handler.append(await playing)
            print(f"\n{handler[-1].transcript}", flush=True)
    right = sum(not visit.flaws for visit in handler)
    print(f"\n{right} of {count(len(handler), 'thread')} ended rightly.")
    return right == len(handler)


async def _visit(world: World, name: str, sample: Sample) -> Visit:
    slack = world.slack
    channel = slack.add_channel(name)  # one each, since a channel takes one post a second
    plan = replace(sample.plans[0], queued=0.8, running=2.5)
    job = world.backends.submit(sample.backend, sample.endpoint, plan)
    right = _right_ending(job)
    await slack.command(world.ada, channel, job.words)

    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            await _until(lambda: not flaws(slack, channel, world.ada, right))
            await asyncio.sleep(LINGER)
            # Edits are rationed, so a card may catch up some seconds after its ending.
            await _until(lambda: right.verb in slack.messages(channel)[0].reads.lower())
    found = flaws(slack, channel, world.ada, right)

    lines = [f"── {sample.title} ".ljust(WIDTH, "─"), f"/jobstatus {job.words}"]
    for card in slack.messages(channel):
        lines += _quoted(card, "  card  ")
        for reply in slack.replies(card):
            lines += _quoted(reply, " reply  ")
    lines += [f" WRONG  {flaw}" for flaw in found]
    return Visit("\n".join(lines), found)


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(0.1)


def _right_ending(job: StandInJob) -> RightEnding:
    plan = job.plan
    if plan.ends.failure:
        return RightEnding(job.id, failed=True, says=(plan.error,))
    return RightEnding(job.id, images=plan.images, says=tuple(plan.text.splitlines()[:1]))


def _quoted(message: Message, label: str) -> list[str]:
    lines = [*message.reads.splitlines(), *(f"[file: {file.name}]" for file in message.files)]
    wrapped = [part for line in lines for part in textwrap.wrap(line, WIDTH - len(label) - 2)]
    return [f"{'' if index else label:{len(label)}}│ {line}" for index, line in enumerate(wrapped)]
