"""Downloads each output into the store once, however many messages need it."""

import asyncio
import logging
import mimetypes
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from jobbot.backends.base import HostsOutputs
from jobbot.backends.registry import Backends
from jobbot.core.clock import DAY, HOUR, MINUTE, Clock
from jobbot.core.errors import GiveUp, StoreUnavailable, TryLater
from jobbot.core.pacing import after_failures
from jobbot.core.secrets import Scrubber
from jobbot.net.downloads import Downloader, NotThere
from jobbot.net.transfer import scrubbed_pieces
from jobbot.results.naming import WEB_PAGE
from jobbot.runtime.tasks import KeyedTasks
from jobbot.store import Store
from jobbot.store.drivers import PIECE
from jobbot.store.files import StoredFile
from jobbot.store.outputs import OutputKey, StoredOutput, Written, host_of

log = logging.getLogger(__name__)

AT_ONCE = 24  # from one host, so that a slow host holds up no other
AHEAD = 12  # of those, for outputs that no message waits for yet
MOST_AHEAD = 96  # from all hosts; each download holds a few pieces in memory
BRIEF_WAIT = 2.0  # a message waits out a gap this short, so that a blip does not split its files
LONGEST_GAP = 5 * MINUTE
LONGEST_ASKED_GAP = HOUR  # by Retry-After
RETRY_FOR = DAY
NOT_THERE_FOR = 2 * MINUTE  # after that, the link has expired or leads to a sign-in form
NOT_THERE_GAP = 5.0  # longer than BRIEF_WAIT, so that a dead link holds up no message
NOT_THERE_LONGEST_GAP = 30.0  # so that it takes several such answers in a row to give up
MOST_TRIES = 600  # for a link whose answers keep changing


class DownloadLater(TryLater):
    """A download met a passing fault, which the text names. It is tried again at the time `at`."""

    def __init__(self, reason: str, at: float) -> None:
        super().__init__(reason)
        self.at = at


class Fetcher:
    """Runs the downloads. Each task makes one try, and the store says when the next is due."""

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
        self._backends, self._scrubber, self._on_done = backends, scrubber, on_done
        self.tasks = KeyedTasks[OutputKey](on_done)
        self._slots = WeakValueDictionary[str, asyncio.Semaphore]()  # by host
        self._begun = Counter[str]()  # by host

    async def fetch_ahead(self) -> None:
        """Download outputs before a message needs them.

        Links expire, and a batch may end hours after its first job.
        """
        due = await self._store.read.outputs.to_fetch(self._clock(), AHEAD, 2 * MOST_AHEAD)
        for key, url in due:
            if len(self.tasks) < MOST_AHEAD and self._begun[host_of(url)] < AHEAD:
                self._start(key, url)

    async def file(self, key: OutputKey, url: str) -> StoredFile:
        """The output, downloaded if need be. Raises DownloadLater, or GiveUp if it is lost."""
        while True:
            stored = await self._store.read.outputs.get(key)
            if stored.held:
                if file := await self._store.files.open(key, stored):
                    return file
                async with self._store.transaction() as db:
                    await db.outputs.missing(key, stored.file)
            elif stored.problem and not stored.to_fetch:
                raise GiveUp(stored.problem)
            elif not url:
                raise GiveUp("the backend no longer has it")
            elif (wait := self._wait(stored)) > 0:
                if wait > BRIEF_WAIT or after_failures(stored.failures) > BRIEF_WAIT:
                    raise DownloadLater(stored.problem, stored.fetch_at)
                await asyncio.sleep(wait + 0.001)
            else:
                await asyncio.shield(self._start(key, url))

    def _wait(self, stored: StoredOutput) -> float:
        """Seconds until the next try. A wait longer than any that we plan is the clock's fault."""
        wait = stored.fetch_at - self._clock()
        return wait if wait <= LONGEST_ASKED_GAP else 0

    def _start(self, key: OutputKey, url: str) -> asyncio.Task[bool]:
        is_new, host = key not in self.tasks, Counter([host_of(url)])
        task = self.tasks.start(key, partial(self._fetch, key, url))
        if is_new:
            self._begun += host
            task.add_done_callback(lambda _: self._ended(host))
        return task

    def _ended(self, host: Counter[str]) -> None:
        self._begun -= host

    async def _fetch(self, key: OutputKey, url: str) -> None:
        stored = await self._store.read.outputs.get(key)
        if stored.held or self._wait(stored) > 0:
            return
        try:
            file = await self._download(key, url)
        except StoreUnavailable:
            raise
        except Exception as fault:
            stored = self._after(fault, key, stored)
            async with self._store.transaction() as db:
                await db.outputs.not_fetched(key, url, stored)
            if stored.to_fetch:
                asyncio.get_running_loop().call_later(self._wait(stored) + 0.001, self._on_done)
            return
        async with self._store.files.recording([file]), self._store.transaction() as db:
            await db.outputs.fetched(key, url, file)

    def _after(self, fault: Exception, key: OutputKey, stored: StoredOutput) -> StoredOutput:
        """The output after a try that failed: given up, or with the time of its next try."""
        if not isinstance(fault, GiveUp | TryLater):  # give up, or it would be tried for ever
            log.error(
                "Output %d of job %s could not be fetched", key.place, key.job, exc_info=fault
            )
            fault = GiveUp("it could not be read")
        # Only the gaps that we planned count as waiting: the clock may jump, or the bot be down.
        failures, waited = stored.failures + 1, stored.fetch_at - stored.failing_since
        if isinstance(fault, NotThere) and str(fault) != stored.problem:
            waited = 0  # an outage before this answer says nothing about the link
        if isinstance(fault, TryLater) and waited < RETRY_FOR:
            asked = min(fault.after or 0, LONGEST_ASKED_GAP)
            gap = max(asked, after_failures(failures, LONGEST_GAP))
        elif isinstance(fault, NotThere) and waited < NOT_THERE_FOR and failures < MOST_TRIES:
            gap = max(NOT_THERE_GAP, after_failures(failures, NOT_THERE_LONGEST_GAP))
        else:
            return StoredOutput(problem=str(fault))
        now = self._clock()
        stored = replace(stored, problem=str(fault), to_fetch=True, fetch_at=now + gap)
        return replace(stored, failures=failures, failing_since=now - waited)

    async def _download(self, key: OutputKey, url: str) -> Written:
        async def keep(chunks: AsyncIterable[bytes]) -> Written:
            pieces = scrubbed_pieces(chunks, self._scrubber, PIECE)
            if _names_media(url):
                pieces = _unless_web_page(pieces)
            return await self._store.files.write(pieces)

        backend = self._backends.get(key.backend)
        headers = backend.download_headers(url) if isinstance(backend, HostsOutputs) else None
        async with self._slots.setdefault(host_of(url), asyncio.Semaphore(AT_ONCE)):
            return await self._downloader.fetch(url, keep, headers)


def _names_media(url: str) -> bool:
    kind, _ = mimetypes.guess_type(url.partition("?")[0].rpartition("/")[2])
    return (kind or "").startswith(("image/", "video/", "audio/"))


async def _unless_web_page(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Pass a file on, unless it is a page such as a host shows during maintenance."""
    if WEB_PAGE.match(first := await anext(pieces)):
        raise NotThere("the link leads to a web page")
    yield first
    async for piece in pieces:
        yield piece
