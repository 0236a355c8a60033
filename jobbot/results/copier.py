"""Uploads the files of each message that waits for some, then lets the message be posted."""

import asyncio
import logging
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
from jobbot.results.fetcher import Fetcher
from jobbot.results.single_files import copy_single_files
from jobbot.results.upload_state import Upload, UploadState, given_up
from jobbot.runtime import metrics
from jobbot.runtime.tasks import KeyedTasks, Wakeup, forever
from jobbot.store import Store, Topic

log = logging.getLogger(__name__)

MESSAGES_AT_ONCE = 16
BUNDLES_AT_ONCE = 2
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
        self._store, self._upload, self._clock, self._copying = store, upload, clock, copying
        self._wakeup, self._copied = store.listen(Topic.COPY), Wakeup()
        self._fetcher = Fetcher(store, downloader, backends, scrubber, clock, self._wakeup.notify)
        self._uploading = KeyedTasks[str](self._wakeup.notify)
        self._bundling = asyncio.Semaphore(BUNDLES_AT_ONCE)

    async def run(self) -> None:
        async with self._fetcher.tasks, self._uploading:
            await asyncio.gather(forever(self._step), forever(self._delete_copied))

    async def _step(self) -> None:
        if self._copying:
            await self._fetcher.fetch_ahead()
        wait = None
        for key, at in await self._store.read.message_queues.to_copy(2 * MESSAGES_AT_ONCE):
            if at > self._clock():
                wait = at - self._clock()
                break
            if len(self._uploading) < MESSAGES_AT_ONCE:
                self._uploading.start(key, partial(self._copy, key))
        await self._wakeup.wait(wait)

    async def _copy(self, key: str) -> None:
        message = await self._store.read.messages.get(key)
        if message is None:
            return
        progress, unfinished = message.copy_progress or CopyProgress(), False
        try:
            if not isinstance(message.content, Results):
                raise TypeError("the message holds no results")
            state = UploadState(self._store, key, message.content, progress)
            try:
                if not progress.done:
                    await self._upload_files(state)
            finally:
                progress, unfinished = state.progress, state.unfinished
        except* StoreUnavailable:
            raise
        except* Exception:
            metrics.BUGS.inc()
            log.exception("The files of message %s could not be prepared, and are put off", key)
            unfinished = True
        await self._finish_try(key, progress, unfinished=unfinished)

    async def _upload_files(self, state: UploadState) -> None:
        if not state.results.bundled:
            await copy_single_files(state, self._fetcher, self._upload)
            return
        async with self._bundling:
            bundler = Bundler(state, self._fetcher, self._upload)
            if self._copying:
                await bundler.copy_outputs()
            await bundler.copy_list()

    async def _finish_try(self, key: str, progress: CopyProgress, *, unfinished: bool) -> None:
        """Save the progress, let the message be posted, and plan another try if one is needed."""
        now, tries = self._clock(), progress.tries + 1
        done = not unfinished or tries >= MOST_TRIES
        again_at = None if done else now + max(after_failures(tries - 1, MINUTE), 2)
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
