"""A stage whose Slack and file host are far away, and a record of when pictures become visible."""

import contextlib
import functools
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from hashlib import sha256

import psutil

from bench.load.stage import Bot, Stage, open_stage, until
from jobbot.backends.vendors.runpod import SEEDREAM
from jobbot.testing.backends import Plan, StandInJob, samples
from jobbot.testing.backends.samples import Tint
from jobbot.testing.slack import File, Message

LATENCY = 0.2  # of each request to Slack or to the file host
PROCESSING = 1.8  # Slack's, of each file
PATIENCE = 90.0  # after this long, a result counts as never shown

_tint_by_digest: dict[str, Tint] = {}  # so that a whole photo needs no decoding


@functools.cache
def photo(number: int) -> bytes:
    data = samples.photo(number)
    _tint_by_digest[sha256(data).hexdigest()] = samples.tint(number)
    return data


class Sightings:
    """Notes when each photo is first visible from Slack's own storage, alone or on a sheet."""

    def __init__(self, stage: Stage) -> None:
        self._slack = stage.slack
        self._seen_at: dict[Tint, float] = {}
        self._read: set[File] = set()
        stage.slack.observers.append(self._observe)

    def of(self, numbers: Iterable[int]) -> list[float]:
        """When each was first visible, or infinity."""
        return [self._seen_at.get(samples.tint(number), math.inf) for number in numbers]

    async def wait_for(self, numbers: Iterable[int]) -> None:
        await patiently(lambda: max(self.of(numbers)) < math.inf)

    def _observe(self, message: Message) -> None:
        now = time.time()
        for file in set(self._slack.pictures(message)) - self._read:
            self._read.add(file)
            whole = _tint_by_digest.get(file.digest)
            for tint in [whole] if whole else samples.tints_in(file.data):
                self._seen_at.setdefault(tint, now)


@dataclass
class Scene:
    """One bot, running with copying on."""

    stage: Stage
    process: psutil.Process
    sightings: Sightings = field(init=False)

    def __post_init__(self) -> None:
        self.sightings = Sightings(self.stage)

    def host(self, number: int) -> str:
        return self.stage.backends.host(f"{number}.png", photo(number), "image/png")

    def submit(
        self, photos: Iterable[int], running: float = math.inf, endpoint: str = SEEDREAM
    ) -> StandInJob:
        output = {"files": [self.host(number) for number in photos]}
        return self.stage.submit(Plan(running=running, output=output), endpoint)


@contextlib.asynccontextmanager
async def open_scene(bot: Bot, channels: int) -> AsyncIterator[Scene]:
    async with open_stage(channels) as stage:
        stage.slack.latency = stage.backends.files.latency = LATENCY
        stage.slack.processing_delay = PROCESSING
        async with stage.running(bot, copying=True) as process:
            yield Scene(stage, process)


def prepare_photos(count: int) -> None:
    """Make them before anything is timed, as that holds up the stand-ins."""
    for number in range(count):
        photo(number)


async def patiently(is_so: Callable[[], object]) -> None:
    """Wait until it is so, or for PATIENCE. The figures then say what is missing."""
    with contextlib.suppress(TimeoutError):
        await until(is_so, "a result", PATIENCE)


def seconds(time: float, digits: int = 1) -> str:
    return f"{time:.{digits}f} s" if time < math.inf else f"over {PATIENCE:.0f} s"
