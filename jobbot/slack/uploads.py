"""Uploads a file to Slack without sharing it.

A later post shares it. Only a post can carry the key by which a duplicate is avoided.
"""

import asyncio
import json

from jobbot.core.errors import TryLater
from jobbot.core.message import SlackFile
from jobbot.runtime.rate_limit import Bucket
from jobbot.slack.api import Refused, SlackApi

PROCESSING_WAITS = (0.4, 0.6, 0.7, 1, 2, 3)


class Uploads:
    """Makes Slack's three upload calls, within its rate limit."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._rate = Bucket(per_second=80 / 60, burst=20)  # Slack allows 100 a minute

    async def upload(self, name: str, data: bytes, *, picture: bool) -> SlackFile:
        await self._rate.take()
        slot = await self._api.call("files.getUploadURLExternal", filename=name, length=len(data))
        await self._api.send_file(slot["upload_url"], data)
        files = json.dumps([{"id": slot["file_id"], "title": name}])
        file = (await self._api.call("files.completeUploadExternal", files=files))["files"][0]
        if not (file.get("mimetype") and file.get("permalink")):
            file |= await self._processed(slot["file_id"])
        if not file.get("permalink"):
            raise TryLater("Slack gave the file no link")
        return SlackFile(slot["file_id"], file["permalink"], name, picture)

    async def _processed(self, file_id: str) -> dict[str, str]:
        """Wait until Slack has processed the file. No message can show it before then."""
        file: dict[str, str] = {}
        for wait in PROCESSING_WAITS:
            await asyncio.sleep(wait)
            try:
                file = (await self._api.call("files.info", file=file_id))["file"]
            except TryLater:
                continue
            except Refused:
                break  # the sender copes with a picture that is not ready
            if file.get("mimetype"):
                break
        return file
