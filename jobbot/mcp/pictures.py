"""Fetches a result's pictures, and scales them to fit a client's limits."""

import asyncio
import base64
from collections.abc import AsyncIterable, Sequence

from mcp.types import ImageContent

from jobbot.backends.base import HostsOutputs
from jobbot.core.errors import GiveUp, TryLater
from jobbot.core.snapshot import Media, Output
from jobbot.net.downloads import Downloader
from jobbot.results.pictures import thumbnail
from jobbot.settings import Settings
from jobbot.standalone.following import PollResult

MOST_PICTURES = 8
MOST_BYTES = 600_000  # in all; Claude Desktop takes 1 MB in a result, and base64 adds a third
DOWNLOAD_SECONDS = 10  # with the longest wait, still within a client's minute


class Pictures:
    """Makes image content. Downloads have the same guards as the bot's."""

    def __init__(self, settings: Settings, downloader: Downloader) -> None:
        self._settings, self._downloader = settings, downloader
        self._decoding = asyncio.Lock()  # a decoded picture may take hundreds of megabytes

    async def of(self, results: Sequence[PollResult]) -> tuple[list[ImageContent], list[str]]:
        """The pictures, in the order of the outputs, and notes on those that are missing."""
        wanted = [
            (result.key.backend, output)
            for result in results
            for output in (result.snapshot.outputs if result.snapshot else ())
            if output.media is Media.IMAGE
        ]
        first = wanted[:MOST_PICTURES]
        made = await asyncio.gather(*(self._one(*each, len(first)) for each in first))
        notes = [each for each in made if isinstance(each, str)]
        if wanted != first:
            notes.append(f"Only the first {len(first)} of {len(wanted):,} pictures are shown.")
        return [each for each in made if isinstance(each, ImageContent)], notes

    async def _one(self, backend: str, output: Output, among: int) -> ImageContent | str:
        try:
            data = output.data or await self._download(backend, output.url)
            async with self._decoding:
                small = await asyncio.to_thread(_scaled, data, among)
        except (GiveUp, TryLater) as fault:
            return f"{output.name} is not shown: {str(fault).removesuffix('.')}."
        return ImageContent(
            type="image", data=base64.b64encode(small).decode(), mime_type="image/jpeg"
        )

    async def _download(self, backend_name: str, url: str) -> bytes:
        if not self._settings.copy_results:
            raise GiveUp("JOBBOT_COPY_RESULTS is off")
        backend = self._settings.backends.get(backend_name)
        headers = backend.download_headers(url) if isinstance(backend, HostsOutputs) else None
        try:
            async with asyncio.timeout(DOWNLOAD_SECONDS):
                return await self._downloader.fetch(url, _whole, headers)
        except TimeoutError:
            raise TryLater(f"the download took over {DOWNLOAD_SECONDS} s") from None


async def _whole(pieces: AsyncIterable[bytes]) -> bytes:
    return b"".join([piece async for piece in pieces])


def _scaled(data: bytes, among: int) -> bytes:
    """A JPEG within its share of the bytes. Pixels cost tokens, so many pictures start smaller."""
    side = 1024 if among <= 2 else 512
    while len(small := thumbnail(data, side)) > MOST_BYTES // among:
        side = side * 3 // 4
    return small
