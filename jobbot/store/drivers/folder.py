"""Keeps result files in a folder beside the SQLite database.

As rows, each byte would be written to the log and to the database, and again when deleted.
"""

import asyncio
import contextlib
import errno
import os
import shutil
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from pathlib import Path
from typing import BinaryIO

from jobbot.core.errors import StoreUnavailable
from jobbot.store.drivers import PIECE, NoRoom

RESERVE = 200 * 2**20  # left free, so that the database can always record a command or an ending
NAMES = "[0-9]*-" + "[0-9a-f]" * 16


class Folder:
    """The storage of a SQLite database. The folder is made when it is first needed."""

    def __init__(self, database: Path) -> None:
        self.path = Path(f"{database.resolve()}-files")
        self._taking_room = threading.Lock()

    async def write(self, name: str, pieces: AsyncIterable[bytes]) -> None:
        with _as_no_room():
            self.path.mkdir(mode=0o700, exist_ok=True)
            (self.path / name).touch(mode=0o600)
            file = (self.path / name).open("wb")
        try:
            async for piece in pieces:  # whose own errors must pass unchanged
                await asyncio.to_thread(self._append, file, piece)
            await asyncio.to_thread(self._sync, file)
        finally:
            with contextlib.suppress(OSError):  # only what a failed write left is lost
                file.close()

    async def read(self, name: str) -> AsyncGenerator[bytes, None]:
        with (
            _as_unavailable(),
            contextlib.suppress(FileNotFoundError),
            (self.path / name).open("rb") as file,
        ):
            while piece := await asyncio.to_thread(file.read, PIECE):
                yield piece

    async def size(self, name: str) -> int:
        with _as_unavailable(), contextlib.suppress(FileNotFoundError):
            return (self.path / name).stat().st_size
        return 0

    async def delete(self, name: str) -> None:
        with _as_unavailable():
            await asyncio.to_thread((self.path / name).unlink, missing_ok=True)

    async def names(self) -> list[str]:
        return await asyncio.to_thread(lambda: [path.name for path in self.path.glob(NAMES)])

    def _append(self, file: BinaryIO, piece: bytes) -> None:
        with _as_no_room(), self._taking_room:
            disk = shutil.disk_usage(self.path)
            if disk.free - len(piece) < min(RESERVE, disk.total // 4):
                file.truncate(0)  # at once, or files that fit one by one would all fail together
                raise NoRoom
            file.write(piece)

    def _sync(self, file: BinaryIO) -> None:
        with _as_no_room():
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # Windows cannot open a folder
            folder = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


@contextlib.contextmanager
def _as_no_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise NoRoom from error
        raise NoRoom(f"jobbot could not store it: {error.strerror}") from error


@contextlib.contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreUnavailable(f"the folder of result files: {error.strerror}") from error
