"""The backend stand-ins, failing at random."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from random import Random

from aiohttp import web

from bench.chaos.odds import Odds
from jobbot.core.clock import MINUTE, Clock
from jobbot.core.snapshot import State
from jobbot.testing.backends import BackendStandIns, Plan, Scripted, StandInJob
from jobbot.testing.backends.scripted import Answer

STALE_FOR = MINUTE  # how long after a job's end a lagging server may still call it running
DRIPS = 10
_STATUS = re.compile(rb'(?<="status": ")\w+')
_HTML = b"<html><body><h1>We'll be right back</h1></body></html>"
_WORDS = {  # for queued, and for running
    "runpod": ("IN_QUEUE", "IN_PROGRESS"),
    "sidearm": ("queued", "running"),
    "finedata": ("pending", "processing"),
    "replicate": ("starting", "processing"),
    "fal": ("IN_QUEUE", "IN_PROGRESS"),
}


@dataclass(frozen=True)
class Dripping(Scripted):
    """The true reply, spread over `delay` seconds."""

    async def serve(self, request: web.Request, truth: Answer) -> web.StreamResponse:
        whole = await truth()
        if not (isinstance(whole, web.Response) and isinstance(body := whole.body, bytes)):
            return whole
        response = web.StreamResponse(status=whole.status, headers=whole.headers)
        response.content_length, size = len(body), len(body) // DRIPS + 1
        try:
            await response.prepare(request)
            for start in range(0, len(body), size):
                await asyncio.sleep(self.delay / DRIPS)
                await response.write(body[start : start + size])
        except ConnectionError:
            pass  # the bot has given up, or been killed
        return response


@dataclass(frozen=True)
class Misstated(Scripted):
    """The true reply, with another word for the job's state."""

    word: str = ""

    async def serve(self, request: web.Request, truth: Answer) -> web.StreamResponse:
        reply = await truth()
        if reply.status < 300 and isinstance(reply, web.Response) and isinstance(reply.body, bytes):
            reply.body = _STATUS.sub(self.word.encode(), reply.body, count=1)
        return reply


class UnreliableBackends(BackendStandIns):
    def __init__(self, clock: Clock, dice: Random) -> None:
        super().__init__(clock)
        self.odds = Odds(dice)
        self.faults = Counter[str]()
        self._dice = dice
        self._jobs: dict[str, StandInJob] = {}
        self.fault = self._pick_fault

    def submit(
        self, backend: str, endpoint: str = "", plan: Plan | None = None, id: str | None = None
    ) -> StandInJob:
        job = super().submit(backend, endpoint, plan, id)
        self._jobs[job.id] = job
        return job

    def _pick_fault(self, request: web.Request) -> Scripted | None:
        if not self.odds.strike():
            return None
        faults = {
            "429": Scripted(status=429, headers={"Retry-After": "1"}),
            "5xx": Scripted(status=self._dice.choice([500, 502, 503, 504]), body=_HTML),
            "HTML": Scripted(body=_HTML, headers={"Content-Type": "text/html"}),
            "cut body": Scripted(cut=True),
            "dripping body": Dripping(delay=self._dice.choice([2, 5, 10, 60])),
        }
        job = self._jobs.get(request.match_info.get("id", ""))
        if job and job.key.backend in _WORDS and _asks_for_state(request, job):
            faults["unknown state"] = Misstated(word="REBALANCING")
            if earlier := self._earlier_state(job):
                faults["state going backwards"] = Misstated(word=earlier)
        name = self._dice.choice(list(faults))
        self.faults[name] += 1
        return faults[name]

    def _earlier_state(self, job: StandInJob) -> str:
        queued, running = _WORDS[job.key.backend]
        if job.state is State.RUNNING:
            return queued
        return running if job.state.ended and self._clock() < job.ended_at + STALE_FOR else ""


def _asks_for_state(request: web.Request, job: StandInJob) -> bool:
    is_result = job.key.backend == "fal" and not request.path.endswith("/status")
    return request.method == "GET" and not is_result
