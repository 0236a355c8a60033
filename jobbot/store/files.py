"""Keeps the bytes of result files, which are written and read a piece at a time.

A file is written outside any transaction, and counts only once an output's row names it. What a
kill leaves unnamed is swept up later.
"""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from jobbot.core.clock import HOUR, Clock
from jobbot.core.errors import StoreUnavailable, TryLater
from jobbot.store.drivers import PIECE, Storage
from jobbot.store.outputs import OutputKey, Outputs, StoredOutput, Written

HEAD = 4096
DELETE_SECONDS = 2  # so that a frozen database does not hold up a shutdown
LONGEST_WRITE = HOUR  # until then, a file that no row names may be another replica's work in hand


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


class Files:
    """Writes, opens and deletes the outputs' bytes."""

    def __init__(self, storage: Storage, outputs: Outputs, clock: Clock) -> None:
        self._storage, self._outputs, self._clock = storage, outputs, clock

    async def write(self, pieces: AsyncIterable[bytes]) -> Written:
        """Store a file durably. Raises NoRoom, or whatever `pieces` raises."""
        name, size, digest = f"{self._clock():.0f}-{secrets.token_hex(8)}", 0, sha256()

        async def measured() -> AsyncIterator[bytes]:
            nonlocal size
            async for piece in pieces:
                size += len(piece)
                digest.update(piece)
                yield piece

        try:
            await self._storage.write(name, measured())
        except BaseException:  # a download's time limit arrives as a cancellation
            with contextlib.suppress(StoreUnavailable, TimeoutError):  # the sweep will find it
                async with asyncio.timeout(DELETE_SECONDS):
                    await self._storage.delete(name)
            raise
        return Written(name, size, digest.hexdigest())

    @contextlib.asynccontextmanager
    async def recording(self, files: Iterable[Written | str]) -> AsyncIterator[None]:
        """Surround the transaction that names new files, and delete those that it did not take."""
        names = [file.name for file in files if isinstance(file, Written)]
        try:
            yield
        except Exception:  # not when cancelled, since the commit may still be on its way
            await self._delete_unheld(names)
            raise
        await self._delete_unheld(names)

    async def open(self, key: OutputKey, stored: StoredOutput) -> StoredFile | None:
        """A held output's bytes, or None if any of them have gone."""
        if not stored.file:
            if (data := await self._outputs.data(key)) is None:
                return None
            digest = sha256(data).hexdigest()
            return StoredFile(len(data), digest, data[:HEAD], partial(in_pieces, data))
        if await self._storage.size(stored.file) != stored.size:
            return None
        async with contextlib.aclosing(self._storage.read(stored.file)) as pieces:
            head = (await anext(pieces, b""))[:HEAD]
        chunks = partial(self._read, stored.file, stored.size)
        return StoredFile(stored.size, stored.digest, head, chunks) if head else None

    async def sweep(self) -> None:
        """Delete the files that their outputs have released, and the old ones that none names."""
        names = await self._storage.names()
        held = await self._outputs.holding(names)
        for name in names:
            age = abs(self._clock() - int(name.partition("-")[0]))
            if not held.get(name, age < LONGEST_WRITE):
                await self._storage.delete(name)

    async def _read(self, name: str, size: int) -> AsyncIterator[bytes]:
        async for piece in self._storage.read(name):
            size -= len(piece)
            yield piece
        if size:
            raise TryLater("jobbot's copy of the file is incomplete")

    async def _delete_unheld(self, names: list[str]) -> None:
        with contextlib.suppress(StoreUnavailable):  # the sweep will find them
            held = await self._outputs.holding(names)
            for name in names:
                if not held.get(name):
                    await self._storage.delete(name)


async def in_pieces(data: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(data), PIECE):
        yield data[start : start + PIECE]
