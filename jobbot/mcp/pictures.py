"""Fetches a result's pictures, and scales them to fit a client's limits."""

import asyncio
import base64
import mimetypes
from collections.abc import AsyncIterable, Sequence

from mcp.types import ImageContent

from jobbot.backends.base import HostsOutputs
from jobbot.core.errors import GiveUp, TryLater
from jobbot.core.snapshot import Media, Output
from jobbot.core.sniff import sniff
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
        """The pictures, and notes on those that are missing."""
        wanted = [
            (result.key.backend, output)
            for result in results
            for output in (result.snapshot.outputs if result.snapshot else ())
            if output.media is Media.IMAGE or _is_of_unknown_kind(output)
        ]
        wanted.sort(key=lambda each: each[1].media is not Media.IMAGE)
        first = wanted[:MOST_PICTURES]
        made = await asyncio.gather(*(self._one(*each, len(first)) for each in first))
        notes = [each for each in made if isinstance(each, str)]
        if wanted != first and any(made):
            notes.append(f"Only the first {len(first)} of {len(wanted):,} pictures are shown.")
        return [each for each in made if isinstance(each, ImageContent)], notes

    async def _one(self, backend: str, output: Output, among: int) -> ImageContent | str | None:
        """The picture, or why it is missing, or None if the link was to something else."""
        try:
            data = output.data or await self._download(backend, output.url)
            if not data and output.media is not Media.IMAGE:
                return None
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
                return await self._downloader.fetch(url, _if_picture, headers)
        except TimeoutError:
            raise TryLater(f"the download took over {DOWNLOAD_SECONDS} s") from None


def _is_of_unknown_kind(output: Output) -> bool:
    """Whether it is a link whose name does not tell what it is."""
    is_link = output.media is Media.FILE and not output.data
    return is_link and not mimetypes.guess_type(output.name)[0]


async def _if_picture(pieces: AsyncIterable[bytes]) -> bytes:
    """The file's bytes, or none as soon as its start shows that it is no picture."""
    data = bytearray()
    async for piece in pieces:
        data += piece
        if len(data) >= 16 and sniff(bytes(data[:16]))[0] is not Media.IMAGE:
            return b""
    return bytes(data)


def _scaled(data: bytes, among: int) -> bytes:
    """A JPEG within its share of the bytes. Pixels cost tokens, so many pictures start smaller."""
    side = 1024 if among <= 2 else 512
    while len(small := thumbnail(data, side)) > MOST_BYTES // among:
        side = side * 3 // 4
    return small
