"""Decides whose turn it is to upload, and uploads each file once however many messages want it."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Hashable, Iterator
from typing import IO, Protocol
from weakref import WeakValueDictionary

from jobbot.core.errors import TryLater
from jobbot.core.message import SlackFile
from jobbot.results.budget import Budget
from jobbot.runtime.rate_limit import Bucket
from jobbot.store.files import StoredFile

PER_SECOND, BURST = 95 / 60, 50  # Slack takes 100 uploads a minute
RESERVE = 10  # turns that only urgent files may take
REMEMBERED = 1000
CHUNK = 256 * 1024
TEMPORARY_BYTES = 100 * 2**20  # half of what downloads leave free, since the disk may be the same

Write = Callable[[IO[bytes]], Awaitable[None]]


class Upload(Protocol):
    """Uploads one file to Slack."""

    async def __call__(
        self, name: str, size: int, data: AsyncIterable[bytes], *, picture: bool
    ) -> SlackFile: ...


class _Turns(Bucket):
    @property
    def left(self) -> float:
        """The turns that can be taken at once. It is negative while some are waited for."""
        self.delay()
        return self._level


class Uploader:
    """Uploads for all messages. An urgent file is the first that people see of a job."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self._turns = _Turns(PER_SECOND, BURST)
        self._unhurried = asyncio.Lock()  # the queue of the files that are not urgent
        self._temporary_space = Budget(TEMPORARY_BYTES)
        self._locks = WeakValueDictionary[Hashable, asyncio.Lock]()
        self._uploaded: dict[Hashable, SlackFile] = {}
        self.expected: set[Hashable] = set()  # the keys of pictures that will soon want a turn

    @property
    def is_crowded(self) -> bool:
        """Whether a burst has begun. Its later jobs are yet unseen, so half the turns are kept."""
        return len(self.expected) > self._turns.left - BURST / 2 or self._unhurried.locked()

    async def once(
        self, key: Hashable, upload: Callable[[], Awaitable[SlackFile]], *, urgent: bool
    ) -> SlackFile:
        """Run the upload when its turn comes, unless one with this key has lately succeeded."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._uploaded:
                await (self._turns.take() if urgent else self._take_spare_turn())
                self._uploaded[key] = await upload()
                if len(self._uploaded) > REMEMBERED:
                    del self._uploaded[next(iter(self._uploaded))]
            return self._uploaded[key]

    async def send_stored(self, name: str, file: StoredFile, *, picture: bool = False) -> SlackFile:
        return await self._upload(name, file.size, file.chunks(), picture=picture)

    async def send_temporary(self, name: str, file: IO[bytes], *, picture: bool) -> SlackFile:
        """Upload what has just been written to a `temporary_file`."""
        return await self._upload(name, file.tell(), _chunks(file), picture=picture)

    async def send_written(
        self, name: str, write: Write, *, picture: bool, size: int = 0
    ) -> SlackFile:
        """Build a file and upload it. One that may be large waits for room, by its `size`."""
        async with self._temporary_space.holding(size) if size else contextlib.nullcontext():
            with temporary_file() as file:
                await write(file)
                return await self.send_temporary(name, file, picture=picture)

    async def _take_spare_turn(self) -> None:
        """Wait for a turn that no urgent file needs, whether it is here or expected."""
        async with self._unhurried:
            while self._turns.left < min(RESERVE + len(self.expected), BURST):
                await asyncio.sleep(1 / PER_SECOND)
            await self._turns.take()


@contextlib.contextmanager
def temporary_file() -> Iterator[IO[bytes]]:
    """A file that moves from memory to disk once it is large. A full disk raises TryLater."""
    try:
        with tempfile.SpooledTemporaryFile(4 * CHUNK) as file:
            yield file
    except OSError as error:
        raise TryLater("a temporary file could not be written") from error


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, CHUNK):
        yield chunk
