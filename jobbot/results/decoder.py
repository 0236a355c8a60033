"""Decodes stored pictures in threads, within a budget of memory."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import IO, TypeVar

from jobbot.core.errors import GiveUp
from jobbot.results import pictures, sheets
from jobbot.results.budget import Budget
from jobbot.store.files import StoredFile

T = TypeVar("T")

FILE_BYTES = 32 * 2**20
PIXEL_BYTES = 48 * 2**20
SHEETS_AT_ONCE = 3  # each holds its tiles and up to 2,000 by 2,000 pixels


class Decoder:
    """Runs the functions of `pictures` and `sheets` for all messages."""

    def __init__(self) -> None:
        # Two budgets, since a picture's size in pixels is known only once its file is read.
        self._files, self._pixels = Budget(FILE_BYTES), Budget(PIXEL_BYTES)
        self._drawing = asyncio.Semaphore(SHEETS_AT_ONCE)

    async def decode(self, file: StoredFile, work: Callable[[bytes], T]) -> T | None:
        """What `work` makes of the picture's bytes, or None if it cannot be opened."""
        async with self._files.holding(file.size):
            data = await file.read()
            with contextlib.suppress(GiveUp):
                size = await asyncio.to_thread(pictures.memory_to_decode, data)
                async with self._pixels.holding(size):
                    return await asyncio.to_thread(work, data)
        return None

    async def draw_sheet(self, tiles: Sequence[tuple[str, StoredFile]], into: IO[bytes]) -> None:
        """Write a contact sheet of the captioned pictures, without any that cannot be opened."""
        async with self._drawing:
            small = [
                (caption, thumbnail)
                for caption, file in tiles
                if (thumbnail := await self.decode(file, pictures.thumbnail))
            ]
            if not small:
                raise GiveUp("no picture could be opened for a sheet")
            await asyncio.to_thread(lambda: into.write(sheets.contact_sheet(small)))
