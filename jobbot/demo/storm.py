"""The demo's failure storm: many failing jobs, then one success, all watched through the API."""

import asyncio

import aiohttp

from jobbot.core.snapshot import State
from jobbot.demo.world import World
from jobbot.testing.backends import Plan

ENDPOINT = "nightly-upscale"
FAILURES = 200
GAP = 0.05
WAIT_BEFORE_SUCCESS = 5.0


async def cause_storm(world: World) -> None:
    headers = {"Authorization": f"Bearer {world.api_token}"}
    async with aiohttp.ClientSession(world.bot_url, headers=headers) as bot:

        async def submit(plan: Plan) -> None:
            job = world.backends.submit("runpod", ENDPOINT, plan)
            body = {"backend": "runpod", "endpoint": ENDPOINT, "job_ids": [job.id]}
            async with bot.post("/api/v1/watches", json=body | {"user": world.grace}) as reply:
                reply.raise_for_status()

        for number in range(FAILURES):
            error = f"CUDA out of memory. Tried to allocate {1024 + 16 * number} MiB"
            await submit(Plan(running=0.5, ends=State.FAILED, error=error))
            await asyncio.sleep(GAP)
        await asyncio.sleep(WAIT_BEFORE_SUCCESS)
        await submit(Plan(running=2))
