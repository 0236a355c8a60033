"""Uploads a file to Slack without sharing it.

A later post shares it. Only a post can carry the key by which a duplicate is avoided.
"""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import AsyncIterable
from typing import Any

from jobbot.core.errors import TryLater
from jobbot.core.message import SlackFile
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import steady_time
from jobbot.slack.api import Json, Refused, SlackApi

SENDS_AT_ONCE = 32  # of the client's 100 connections, so that posts always find one
RATE_LIMITS_WAITED_OUT = 3

# When to ask whether Slack has processed a file, in seconds.
FIRST_CHECK = 0.5
SHORTEST_GAP, LONGEST_GAP = 0.1, 2.0
GAP_PER_UPLOAD = 0.07  # all uploads share one budget, so each asks less often when there are many
LONGEST_PROCESSING = 15.0


class Uploads:
    """Makes Slack's upload calls, each method within its own rate limit."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        # Slack allows each method 100 calls a minute, and generous bursts.
        self._rates = defaultdict[str, Bucket](lambda: Bucket(per_second=95 / 60, burst=80))
        self._sending = asyncio.Semaphore(SENDS_AT_ONCE)
        self._under_way = 0

    async def upload(
        self, name: str, size: int, data: bytes | AsyncIterable[bytes], *, picture: bool
    ) -> SlackFile:
        self._under_way += 1
        try:
            slot = await self._call("files.getUploadURLExternal", filename=name, length=size)
            async with self._sending:
                await self._api.send_file(slot["upload_url"], size, data)
            files = json.dumps([{"id": slot["file_id"], "title": name}])
            file = (await self._call("files.completeUploadExternal", files=files))["files"][0]
            if not (file.get("mimetype") and file.get("permalink")):
                file |= await self._processed(slot["file_id"])
        finally:
            self._under_way -= 1
        if not file.get("permalink"):
            raise TryLater("Slack gave the file no link")
        return SlackFile(slot["file_id"], file["permalink"], name, picture)

    async def _processed(self, file_id: str) -> Json:
        """Wait until Slack has processed the file. No message can show it before then."""
        file: Json = {}
        began = steady_time()
        with contextlib.suppress(Refused):  # the sender copes with a picture that is not ready
            while not file.get("mimetype") and steady_time() - began < LONGEST_PROCESSING:
                await asyncio.sleep(self._gap(steady_time() - began))
                with contextlib.suppress(TryLater):
                    file = (await self._call("files.info", file=file_id))["file"]
        return file

    def _gap(self, waited: float) -> float:
        gap = max(SHORTEST_GAP, FIRST_CHECK - waited, waited / 8, GAP_PER_UPLOAD * self._under_way)
        return min(gap, LONGEST_GAP)

    async def _call(self, method: str, **args: Any) -> Json:
        """Call a method. After a 429, repeat this call rather than the whole upload."""
        refusals = 0
        while True:
            await self._rates[method].take()
            try:
                return await self._api.call(method, **args)  # which waits for the Retry-After
            except TryLater as fault:
                refusals += 1
                if not fault.after or refusals > RATE_LIMITS_WAITED_OUT:
                    raise
