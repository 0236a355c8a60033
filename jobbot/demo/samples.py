"""The sample jobs, storm and feed. A new row in SAMPLES is a new button on the page."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import aiohttp

from jobbot.core.snapshot import State
from jobbot.demo.world import World
from jobbot.testing.backends import BackendStandIns, Plan

STORM_ENDPOINT = "nightly-upscale"
STORM_FAILURES = 200
STORM_GAP = 0.05
WAIT_BEFORE_SUCCESS = 5.0
FEED_GAP = 2.0


@dataclass(frozen=True)
class Sample:
    """One or more planned jobs, with the words on their button."""

    title: str
    shows: str
    backend: str
    endpoint: str
    plans: Sequence[Plan]  # more than one makes a batch
    workers: Mapping[str, int] | None = None  # what RunPod's health says while the job is queued

    def launch(self, backends: BackendStandIns) -> str:
        """Submits the jobs, and returns the words that would watch them."""
        first, *others = (backends.submit(self.backend, self.endpoint, plan) for plan in self.plans)
        if self.workers:
            _report_workers(backends, self.workers, seconds=first.plan.queued)
        return " ".join([first.words, *(job.id for job in others)])


def _report_workers(backends: BackendStandIns, workers: Mapping[str, int], seconds: float) -> None:
    backends.workers = ours = dict(workers)

    def recover() -> None:
        if backends.workers is ours:  # otherwise a later launch is still waiting
            backends.workers = None

    asyncio.get_running_loop().call_later(seconds, recover)


_DUSK = "Mountain ridges at dusk, layered haze, poster style"
_STORY = (
    "The render farm hummed through the night. One by one the frames came in: a ridge, a lake, "
    "a sky that could not settle on a colour. Nobody was there to refresh the dashboard, and "
    "nobody needed to be. By morning the thread held the whole story."
)
_PAGE = "Dusk Gallery\n\nTwelve new prints this week, from $40.\nFree shipping on two or more."
_OUT_OF_MEMORY = "CUDA out of memory. Tried to allocate 2.50 GiB (GPU 0; 23.65 GiB total capacity)"
_TRACEBACK = f"""\
Traceback (most recent call last):
  File "/app/handler.py", line 41, in handler
    image = upscale(job["input"]["image"], scale=8)
  File "/app/pipeline.py", line 112, in upscale
    return vae.decode(latents).sample
RuntimeError: {_OUT_OF_MEMORY}
"""
_FILTERED = "The prompt was rejected by the content filter."
_SWEEP_ERRORS = {6: _FILTERED, 13: _OUT_OF_MEMORY, 22: _FILTERED}
_SWEEP = [
    Plan(
        queued=1 + index * 0.3,
        running=3,
        ends=State.FAILED if index in _SWEEP_ERRORS else State.SUCCEEDED,
        error=_SWEEP_ERRORS.get(index, ""),
        prompt=_DUSK,
    )
    for index in range(30)
]

SAMPLES = {
    "seedream": Sample(
        "Seedream",
        "Queued, running, then a picture",
        "runpod",
        "seedream-v4-t2i",
        [Plan(queued=2, running=4, prompt=_DUSK)],
    ),
    "failure": Sample(
        "A job that fails",
        "Read the traceback, then Retry",
        "runpod",
        "upscaler",
        [Plan(queued=1, running=3, ends=State.FAILED, error=_OUT_OF_MEMORY, traceback=_TRACEBACK)],
    ),
    "slow": Sample(
        "A long wait for workers",
        "Only its owner may cancel it",
        "runpod",
        "cold-start",
        [Plan(queued=90, running=30, prompt=_DUSK)],
        workers={"initializing": 2},
    ),
    "batch": Sample(
        f"A batch of {len(_SWEEP)}",
        "Contact sheets, and a few failures",
        "runpod",
        "seedream-v4-t2i",
        _SWEEP,
    ),
    "nano_banana": Sample(
        "Nano Banana",
        "An image edit, with its cost",
        "runpod",
        "nano-banana-pro-edit",
        [Plan(queued=2, running=4, prompt="Make it golden hour")],
    ),
    "runpod": Sample(
        "Your own RunPod worker",
        "Base64 becomes pictures",
        "runpod",
        "comfyui",
        [Plan(queued=2, running=8, images=2, inline=True, prompt=_DUSK)],
    ),
    "stream": Sample(
        "A streaming model",
        "Text grows in the thread",
        "runpod",
        "storyteller",
        [Plan(queued=1, running=14, images=0, chunks=re.findall(r"\S+\s*", _STORY))],
    ),
    "sidearm": Sample(
        "Sidearm",
        "A progress bar, then a download",
        "sidearm",
        "",
        [Plan(queued=1, running=14)],
    ),
    "acedata": Sample(
        "AceData",
        "Two pictures and their prompt",
        "acedata",
        "",
        [Plan(running=6, images=2, prompt=_DUSK)],
    ),
    "finedata": Sample(
        "FineData",
        "A scraped page and its screenshot",
        "finedata",
        "",
        [Plan(queued=1, running=5, text=_PAGE)],
    ),
    "replicate": Sample(
        "Replicate",
        "Progress read from the logs",
        "replicate",
        "",
        [Plan(queued=2, running=10, images=2, prompt=_DUSK)],
    ),
    "fal": Sample(
        "fal",
        "A second request fetches the result",
        "fal",
        "fal-ai/flux",
        [Plan(queued=2, running=6, prompt=_DUSK)],
    ),
    "comfyui": Sample(
        "Your own ComfyUI",
        "A private server's picture, uploaded",
        "comfyui",
        "",
        [Plan(queued=2, running=6)],
    ),
}


_FEED_PLANS = (  # a job from ComfyUI's own page has a client id, and so no bar
    Plan(running=8, prompt=_DUSK, client_id="page"),
    Plan(queued=6, running=3, ends=State.FAILED, error=_OUT_OF_MEMORY, client_id="page"),
    Plan(queued=7, running=12, images=2, prompt="Make it golden hour"),
)


async def start_feed(world: World) -> None:
    """Have Ada start a feed in #studio, then queue jobs in ComfyUI that nobody reports."""
    await world.slack.command(world.ada, world.studio, "feed comfyui")
    for plan in _FEED_PLANS:
        await asyncio.sleep(FEED_GAP)
        world.backends.submit("comfyui", "", plan)


async def cause_storm(world: World) -> None:
    """Submit many failing jobs and then one success, all watched through the API."""
    headers = {"Authorization": f"Bearer {world.api_token}"}
    async with aiohttp.ClientSession(world.bot_url, headers=headers) as bot:

        async def submit(plan: Plan) -> None:
            job = world.backends.submit("runpod", STORM_ENDPOINT, plan)
            body = {"backend": "runpod", "endpoint": STORM_ENDPOINT, "job_ids": [job.id]}
            async with bot.post("/api/v1/watches", json=body | {"user": world.grace}) as reply:
                reply.raise_for_status()

        for number in range(STORM_FAILURES):
            error = f"CUDA out of memory. Tried to allocate {1024 + 16 * number} MiB"
            await submit(Plan(running=0.5, ends=State.FAILED, error=error))
            await asyncio.sleep(STORM_GAP)
        await asyncio.sleep(WAIT_BEFORE_SUCCESS)
        await submit(Plan(running=2))
