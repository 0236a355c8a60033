"""Limits how many bytes are in use at once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class Budget:
    """Callers take turns. One that needs more than the total waits until it is the only one."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._queue, self._returned = asyncio.Lock(), asyncio.Event()

    @contextlib.asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        async with self._queue:
            while self._free < min(size, self._total):
                self._returned.clear()
                await self._returned.wait()
            self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._returned.set()
