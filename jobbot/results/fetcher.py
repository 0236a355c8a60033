"""Downloads each output into the store once, however many messages need it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from functools import partial
from hashlib import sha256

from jobbot.backends.base import HostsOutputs
from jobbot.backends.registry import Backends
from jobbot.core.clock import Clock
from jobbot.core.errors import GiveUp, StoreUnavailable, TryLater
from jobbot.core.pacing import after_failures
from jobbot.core.secrets import Scrubber
from jobbot.net.downloads import Downloader
from jobbot.runtime.tasks import KeyedTasks
from jobbot.store import Store
from jobbot.store.files import HEAD, StoredFile
from jobbot.store.outputs import OutputKey

log = logging.getLogger(__name__)

AT_ONCE = 12
TRIES = 3
LONGEST_WAIT = 30.0


class DownloadLater(TryLater):
    """A download met a passing fault, which the text names. It is tried again at the time `at`."""

    def __init__(self, reason: str, at: float) -> None:
        super().__init__(reason)
        self.at = at


class Fetcher:
    """Runs the downloads, a limited number at once."""

    def __init__(
        self,
        store: Store,
        downloader: Downloader,
        backends: Backends,
        scrubber: Scrubber,
        clock: Clock,
        on_done: Callable[[], None],
    ) -> None:
        self._store, self._downloader, self._clock = store, downloader, clock
        self._backends, self._scrubber = backends, scrubber
        self.tasks = KeyedTasks[OutputKey](on_done)
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def fetch_ahead(self) -> None:
        """Download outputs before a message needs them, using at most half of the slots.

        Links expire, and a batch may end hours after its first job.
        """
        for key, url in await self._store.read.outputs.to_fetch(AT_ONCE):
            if len(self.tasks) < AT_ONCE // 2:
                self.tasks.start(key, partial(self._fetch, key, url))

    async def file(self, key: OutputKey, url: str) -> StoredFile:
        """The output, downloaded if need be. Raises DownloadLater, or GiveUp if it is lost."""
        data = await self.data(key, url)

        async def chunks() -> AsyncIterator[bytes]:
            yield data

        return StoredFile(len(data), sha256(data).hexdigest(), data[:HEAD], chunks)

    async def data(self, key: OutputKey, url: str) -> bytes:
        """The output's bytes, downloaded if need be. Raises GiveUp if they cannot be had."""
        outputs = self._store.read.outputs
        while (data := await outputs.data(key)) is None:
            if not url:
                raise GiveUp("the backend no longer has it")
            if problem := (await outputs.get(key)).problem:
                raise GiveUp(problem)
            await asyncio.shield(self.tasks.start(key, partial(self._fetch, key, url)))
        return data

    async def _fetch(self, key: OutputKey, url: str) -> None:
        data, problem = None, ""
        try:
            if (await self._store.read.outputs.get(key)).held:
                return
            data = await asyncio.to_thread(self._scrubber.bytes, await self._download(key, url))
        except (GiveUp, TryLater) as fault:
            problem = str(fault)
        except StoreUnavailable:
            raise
        except Exception:  # give up, or it would be tried for ever and keep a slot
            log.exception("Output %d of job %s could not be fetched", key.place, key.job)
            problem = "it could not be read"
        async with self._store.transaction() as db:
            await db.outputs.fetched(key, url, data, problem)

    async def _download(self, key: OutputKey, url: str) -> bytes:
        backend = self._backends.get(key.backend)
        headers = backend.download_headers(url) if isinstance(backend, HostsOutputs) else None
        failures = 0
        while True:
            try:
                async with self._slots:
                    return await self._downloader.fetch(url, headers)
            except TryLater as fault:
                failures += 1
                wait = fault.after or after_failures(failures)
                if failures == TRIES or wait > LONGEST_WAIT:
                    raise
                await asyncio.sleep(wait)
