"""`jobbot demo --tour`: watches a job on each backend and a feed, and checks each thread."""

import asyncio
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from jobbot.core.clock import Clock
from jobbot.core.text import count
from jobbot.demo.samples import SAMPLES, Sample
from jobbot.demo.world import World, open_world
from jobbot.testing.backends import Plan, StandInJob
from jobbot.testing.slack import Message, SlackStandIn

TOURED = (
    *("seedream", "nano_banana", "runpod", "stream", "sidearm", "acedata", "finedata"),
    *("replicate", "fal", "comfyui", "failure"),
)
FEED_MODEL = "studio/dusk"
TIMEOUT = 17.0
EXTRA_WAIT = 1.5  # a second ending would come soon after the first
WIDTH = 88


@dataclass(frozen=True)
class ExpectedEnding:
    """What a job's ending must say and show."""

    job_id: str
    failed: bool = False
    images: int = 0
    says: tuple[str, ...] = ()

    @property
    def verb(self) -> str:
        return "failed" if self.failed else "finished"


def problems(slack: SlackStandIn, channel: str, asker: str, expected: ExpectedEnding) -> list[str]:
    """What is wrong with a channel in which one job was asked about. Empty if nothing is."""
    cards = [message for message in slack.messages(channel) if message.from_bot]
    if len(cards) != 1:
        return [f"there should be one card, not {len(cards)}"]
    endings = [reply for reply in slack.replies(cards[0]) if asker in reply.pings]
    if len(endings) != 1:
        return [f"there should be one ending, not {len(endings)}"]
    return list(_problems_of_ending(endings[0], expected))


def _problems_of_ending(ending: Message, expected: ExpectedEnding) -> Iterator[str]:
    headline = ending.reads.partition("\n")[0]
    for words in expected.job_id[:8], expected.verb:
        if words not in headline:
            yield f"the ending's first line should say {words!r}"
    for words in expected.says:
        if words not in ending.reads:
            yield f"the ending should say {words!r}"
    if len(ending.images) != expected.images:
        yield f"the ending should show {expected.images} images, not {len(ending.images)}"


async def play_tour(clock: Clock = time.time) -> bool:
    """Returns whether every thread ended as it should."""
    print("Running the real bot on stand-ins for Slack and the backends.")
    passed = 0
    async with open_world(clock) as world, asyncio.TaskGroup() as group:
        plays = [*(_play(world, name, SAMPLES[name]) for name in TOURED), _play_feed(world)]
        for task in [group.create_task(play) for play in plays]:
            transcript, found = await task
            print(f"\n{transcript}", flush=True)
            passed += not found
    print(f"\n{passed} of {count(len(plays), 'thread')} ended rightly.")
    return passed == len(plays)


async def _play(world: World, name: str, sample: Sample) -> tuple[str, list[str]]:
    """Watch one sample job. Returns its thread as text, and what was wrong with it."""
    slack = world.slack
    channel = slack.add_channel(name)  # one each, since a channel takes one post a second
    plan = replace(sample.plans[0], queued=0.8, running=2.5)
    job = world.backends.submit(sample.backend, sample.endpoint, plan)
    expected = _expected_ending(job)
    await slack.command(world.ada, channel, job.words)

    with suppress(TimeoutError):
        async with asyncio.timeout(TIMEOUT):
            await _until(lambda: not problems(slack, channel, world.ada, expected))
            await asyncio.sleep(EXTRA_WAIT)
            # Edits are rate limited, so a card may catch up some seconds after its ending.
            await _until(lambda: expected.verb in slack.messages(channel)[0].reads.lower())
    found = problems(slack, channel, world.ada, expected)
    return _transcript(slack, channel, sample.title, job.words, found), found


async def _play_feed(world: World) -> tuple[str, list[str]]:
    """Let a feed find a job that nobody reports, then press Run again on its ending."""
    slack, words = world.slack, f"feed replicate {FEED_MODEL}"
    channel = slack.add_channel("feed")
    await slack.command(world.ada, channel, words)
    await asyncio.sleep(1)
    world.backends.submit("replicate", "", Plan(model=FEED_MODEL, prompt="A lake at dusk"))
    world.backends.accepted_plan = Plan(running=1)

    def pictured() -> list[Message]:
        return [m for card in slack.messages(channel) for m in slack.replies(card) if m.images]

    with suppress(TimeoutError):
        async with asyncio.timeout(TIMEOUT):
            await _until(lambda: len(pictured()) > 0)
            await slack.press(world.ada, pictured()[0], "Run again")
            await _until(lambda: len(pictured()) > 1)
    endings = len(pictured())
    found = [] if endings == 2 else [f"two endings should show a picture, not {endings}"]
    return _transcript(slack, channel, "A feed, and Run again", words, found), found


def _transcript(slack: SlackStandIn, channel: str, title: str, words: str, found: list[str]) -> str:
    lines = [f"── {title} ".ljust(WIDTH, "─"), f"/jobstatus {words}"]
    for card in (message for message in slack.messages(channel) if message.from_bot):
        lines += _quoted(card, "  card  ")
        for reply in slack.replies(card):
            lines += _quoted(reply, " reply  ")
    lines += [f" WRONG  {problem}" for problem in found]
    return "\n".join(lines)


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(0.1)


def _expected_ending(job: StandInJob) -> ExpectedEnding:
    plan = job.plan
    if plan.ends.failure:
        return ExpectedEnding(job.id, failed=True, says=(plan.error,))
    return ExpectedEnding(job.id, images=plan.images, says=tuple(plan.text.splitlines()[:1]))


def _quoted(message: Message, label: str) -> list[str]:
    lines = [*message.reads.splitlines(), *(f"[file: {file.name}]" for file in message.files)]
    wrapped = [part for line in lines for part in textwrap.wrap(line, WIDTH - len(label) - 2)]
    return [f"{'' if index else label:{len(label)}}│ {line}" for index, line in enumerate(wrapped)]
