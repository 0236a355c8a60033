"""Making up jobs: which backend runs each, for how long, and how it ends."""

import base64
import itertools
from dataclasses import replace
from random import Random
from typing import Any

from bench.chaos.truth import Job, Picture
from jobbot.core.clock import MINUTE
from jobbot.core.snapshot import State
from jobbot.testing.backends import BackendStandIns, Plan
from jobbot.testing.backends.samples import photo

Place = tuple[str, str]  # a backend and an endpoint

OWN_WORKER = ("runpod", "comfyworker01")
PLACES: dict[Place, int] = {  # and how much of the work each gets
    ("runpod", "seedream-v4-t2i"): 25,
    OWN_WORKER: 25,
    ("sidearm", ""): 10,
    ("acedata", ""): 10,
    ("finedata", ""): 10,
    ("replicate", ""): 10,
    ("fal", ""): 10,
}
ERRORS = (
    "CUDA out of memory",
    "The prompt was refused by the safety filter",
    "The input image could not be decoded",
    "The checkpoint is missing from the volume",
)
PICTURE_SHARE, SLOW_SHARE, STREAM_SHARE = 0.3, 0.01, 0.1
PICTURE_COUNTS = {1: 60, 2: 20, 4: 17, 12: 3}  # and how often; 12 go on a sheet
PICTURE_SIDE = 32  # small, or painting them would take longer than all the rest


class JobMaker:
    def __init__(self, backends: BackendStandIns, dice: Random) -> None:
        self._backends, self._dice = backends, dice
        self._serial, self._picture_serial = itertools.count(), itertools.count()

    def place(self) -> Place:
        return self._dice.choices(list(PLACES), list(PLACES.values()))[0]

    def job(self, place: Place, failure_share: float, running: float | None = None) -> Job:
        dice, (backend, endpoint) = self._dice, place
        if running is None:
            slow = dice.random() < SLOW_SHARE
            running = dice.uniform(2, 10) * MINUTE if slow else dice.choice([0, 0, 5, 10, 20, 40])
        plan = Plan(queued=dice.choice([0, 0, 0, 8]), running=running, images=0, text="Done.")
        pictures = []
        if backend != "finedata" and dice.random() < PICTURE_SHARE:
            (count,) = dice.choices(list(PICTURE_COUNTS), list(PICTURE_COUNTS.values()))
            inline = place == OWN_WORKER and dice.random() < 0.5
            pictures = [self._picture(inline) for _ in range(1 if backend == "sidearm" else count)]
            plan = replace(plan, output=_output(backend, pictures))
        if dice.random() < failure_share:
            ends = State.TIMED_OUT if backend == "runpod" and dice.random() < 0.2 else State.FAILED
            plan = replace(plan, ends=ends, error=dice.choice(ERRORS), output=None, retried=plan)
        at_backend = self._backends.submit(backend, endpoint, plan, self._new_id())
        return Job(at_backend, error=plan.error, pictures=pictures)

    def stream(self) -> Job:
        serial = next(self._serial)  # in each word, so that no two streams read alike
        chunks = [f"s{serial}w{number} " for number in range(self._dice.randint(3, 12))]
        plan = Plan(running=self._dice.uniform(5, 40), images=0, chunks=chunks)
        return Job(self._backends.submit(*OWN_WORKER, plan, self._new_id()))

    def mistyped(self) -> Job:
        at_backend = self._backends.submit(*OWN_WORKER, Plan(images=0), self._new_id())
        at_backend.forget()
        return Job(at_backend, exists=False)

    def _picture(self, inline: bool) -> Picture:
        data = photo(number := next(self._picture_serial), PICTURE_SIDE)
        link = "" if inline else self._backends.host(f"{number}.png", data, "image/png")
        return Picture(number, data, link)

    def _new_id(self) -> str:
        """Messages show only the first eight characters, so those must differ."""
        head, tail = 0xA0000000 + next(self._serial), self._dice.getrandbits(48)
        return f"{head:08x}-7f3a-41c2-9d05-{tail:012x}"


def _output(backend: str, pictures: list[Picture]) -> Any:
    sent = [each.link or base64.b64encode(each.data).decode() for each in pictures]
    return {
        "runpod": {"images": sent},
        "sidearm": {"download_url": sent[0]},
        "acedata": {"success": True, "data": [{"image_url": each} for each in sent]},
        "replicate": sent,
        "fal": {"images": [{"url": each} for each in sent]},
    }[backend]
