"""The floor: a bare client that makes each call once, and knows how long processing takes."""

import asyncio
import io
import time

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from bench.delivery.scene import Scene


async def measure(scene: Scene, number: int) -> float:
    """The seconds from knowing that photo's link to its being visible."""
    slack, url = scene.stage.slack, scene.host(number)
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        api = AsyncWebClient(slack.env["SLACK_BOT_TOKEN"], slack.env["SLACK_API_URL"], session=http)
        began = time.time()
        async with http.get(url) as reply:
            data = await reply.read()
        slot = await api.files_getUploadURLExternal(filename="floor.png", length=len(data))
        async with http.post(slot["upload_url"], data=io.BytesIO(data)):
            pass
        await api.files_completeUploadExternal(files=[{"id": slot["file_id"]}])
        await asyncio.sleep(slack.processing_delay)
        image = {"type": "image", "alt_text": "floor", "slack_file": {"id": slot["file_id"]}}
        await api.chat_postMessage(channel=scene.stage.channels[0], text="Done.", blocks=[image])
    return scene.sightings.of([number])[0] - began
