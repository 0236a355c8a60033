"""Keeps the bytes of result files, which are written and read a piece at a time."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

HEAD = 4096


@dataclass(frozen=True)
class StoredFile:
    """A whole file in the store. Each call of `chunks` reads it from its start."""

    size: int
    digest: str  # SHA-256, in hex
    head: bytes  # enough of its start to tell its kind
    chunks: Callable[[], AsyncIterator[bytes]]

    async def read(self) -> bytes:
        """All of it at once, for a picture that must be decoded."""
        return b"".join([chunk async for chunk in self.chunks()])
