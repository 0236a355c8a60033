"""Uploads the files of each message that waits for some, then lets the message be posted."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jobbot.backends.registry import Backends
from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import StoreUnavailable
from jobbot.core.message import CopyProgress, Results
from jobbot.core.pacing import after_failures
from jobbot.core.secrets import Scrubber
from jobbot.net.downloads import Downloader
from jobbot.results.bundler import Bundler
from jobbot.results.decoder import Decoder
from jobbot.results.fetcher import Fetcher
from jobbot.results.single_files import SingleFiles
from jobbot.results.upload_state import UploadState, given_up
from jobbot.results.uploader import Upload, Uploader
from jobbot.runtime import metrics
from jobbot.runtime.tasks import KeyedTasks, Wakeup, forever
from jobbot.store import Store, Topic

log = logging.getLogger(__name__)

# A message that waits for its files holds none of their bytes. Repeated tries may take half.
MESSAGES_AT_ONCE = 1000
SHARE_AFTER = 2.5  # seconds with no new file, so that those which come together share a reply
MOST_TRIES = 24 * 60  # about a day of them
RELEASE_GAP = 2.0


class Copier:
    """The loop that copies results. With `copying` off, it uploads only what needs no download."""

    def __init__(
        self,
        store: Store,
        downloader: Downloader,
        upload: Upload,
        backends: Backends,
        scrubber: Scrubber,
        clock: Clock,
        *,
        copying: bool,
    ) -> None:
        self._store, self._clock, self._copying = store, clock, copying
        self._uploader, self._decoder = Uploader(upload), Decoder()
        self._wakeup, self._copied = store.listen(Topic.COPY), Wakeup()
        self._fetcher = Fetcher(store, downloader, backends, scrubber, clock, self._wakeup.notify)
        self._uploading = KeyedTasks[str](self._wakeup.notify)

    async def run(self) -> None:
        async with self._fetcher.tasks, self._uploading:
            await asyncio.gather(forever(self._step), forever(self._delete_copied))

    async def _step(self) -> None:
        if self._copying:
            await self._fetcher.fetch_ahead()
        wait = None
        for key, at in await self._store.read.message_queues.to_copy(MESSAGES_AT_ONCE):
            if at > self._clock():
                wait = at - self._clock()
                break
            if len(self._uploading) < (MESSAGES_AT_ONCE // 2 if at else MESSAGES_AT_ONCE):
                self._uploading.start(key, partial(self._copy, key))
        await self._wakeup.wait(wait)

    async def _copy(self, key: str) -> None:
        message = await self._store.read.messages.get(key)
        if message is None:
            return
        progress, failed, downloads_at = message.copy_progress or CopyProgress(), False, []
        try:
            if not isinstance(message.content, Results):
                raise TypeError("the message holds no results")
            state = UploadState(
                self._store, self._fetcher, self._clock, key, message.content, progress
            )
            try:
                if not progress.done:
                    await self._upload_and_share(state)
            finally:
                progress, failed = state.progress, state.upload_failed
                downloads_at = state.downloads_at
        except* StoreUnavailable:
            raise
        except* Exception:
            metrics.BUGS.inc()
            log.exception("The files of message %s could not be prepared, and are put off", key)
            failed = True
        await self._finish_try(key, progress, downloads_at, failed=failed)

    async def _upload_and_share(self, state: UploadState) -> None:
        """Upload the files. While a slow one keeps the try going, share those that are there."""
        async with asyncio.TaskGroup() as group:
            work = group.create_task(self._upload_files(state))
            shared = seen = len(state.progress.files)
            while not (await asyncio.wait([work], timeout=SHARE_AFTER))[0]:
                before, seen = seen, len(state.progress.files)
                if shared < before == seen:
                    await state.share()
                    shared = seen

    async def _upload_files(self, state: UploadState) -> None:
        if state.results.bundled:
            await Bundler(state, self._uploader, self._decoder).copy(with_outputs=self._copying)
        else:
            await SingleFiles(state, self._uploader, self._decoder).copy()

    async def _finish_try(
        self, key: str, progress: CopyProgress, downloads_at: Sequence[float], *, failed: bool
    ) -> None:
        """Save the progress, let the message be posted, and plan another try if one is needed."""
        now, tries = self._clock(), progress.tries + 1
        times = list(downloads_at)  # the fetcher decides when a download is given up
        if failed and tries < MOST_TRIES:
            times.append(now + max(after_failures(tries - 1, MINUTE), 2))
        again_at, done = min(times, default=None), not times
        progress = replace(given_up(progress) if done else progress, done=done, tries=tries)
        async with self._store.transaction() as db:
            await db.messages.save_copy_progress(key, progress)
            await db.messages.stop_waiting_for_copy(key, now, again_at)
            await db.messages.follow_up(key, now)
        self._copied.notify()

    async def _delete_copied(self) -> None:
        """Delete the stored bytes that no message needs, unless they exist nowhere else."""
        await self._copied.wait()
        if await self._store.read.outputs.any_held():
            async with self._store.transaction() as db:
                released = await db.outputs.release()
            if released:
                await self._store.reclaim()
        await asyncio.sleep(RELEASE_GAP)
