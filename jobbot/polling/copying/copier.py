"""Prepares the files of each message that is waiting for some, then lets it go."""

import asyncio
from dataclasses import replace
from functools import partial

from jobbot.backends.registry import Backends
from jobbot.background import Bell, Crew, forever
from jobbot.core.clock import MINUTE, Clock
from jobbot.core.message import Delivery, Message, Results, replies_sharing
from jobbot.core.pacing import after_failures
from jobbot.core.secrets import Scrubber
from jobbot.polling.copying.bundled import Bundler
from jobbot.polling.copying.fetcher import Fetcher
from jobbot.polling.copying.loose import copy_loose
from jobbot.polling.copying.parcel import Parcel, Upload
from jobbot.polling.downloads import Downloader
from jobbot.store import Store, Topic

PARCELS_AT_ONCE = 16
BUNDLES_AT_ONCE = 2
MOST_TRIES = 24 * 60  # about a day of them
RELEASE_GAP = 2.0


class Copier:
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
        self._bell, self._delivered = store.listen(Topic.COPY), Bell()
        self._fetcher = Fetcher(store, downloader, backends, scrubber, self._bell.ring)
        self._parcels = Crew[str](self._bell.ring)
        self._bundling = asyncio.Semaphore(BUNDLES_AT_ONCE)

    async def run(self) -> None:
        async with self._fetcher.crew, self._parcels:
            await asyncio.gather(forever(self._step), forever(self._release))

    async def _step(self) -> None:
        if self._copying:
            await self._fetcher.fetch_ahead()
        wait = None
        for key, at in await self._store.read.messages.to_copy(2 * PARCELS_AT_ONCE):
            if at > self._clock():
                wait = at - self._clock()
                break
            if len(self._parcels) < PARCELS_AT_ONCE:
                self._parcels.start(key, partial(self._deliver, key))
        await self._bell.wait(wait)

    async def _deliver(self, key: str) -> None:
        message = await self._store.read.messages.get(key)
        if not (message and isinstance(message.content, Results)):
            return
        parcel = Parcel(self._store, key, message.content, message.delivery or Delivery())
        if parcel.delivery.done:
            return
        try:
            await self._pack(parcel)
        except Exception:
            parcel.unfinished = True  # so that a fault of ours is not met again at once
            await self._hand_over(message, parcel)
            raise
        await self._hand_over(message, parcel)

    async def _pack(self, parcel: Parcel) -> None:
        if not parcel.results.bundled:
            await copy_loose(parcel, self._fetcher, self._upload)
            return
        async with self._bundling:
            bundler = Bundler(parcel, self._fetcher, self._upload)
            if self._copying:
                await bundler.copy_outputs()
            await bundler.copy_list()

    async def _hand_over(self, message: Message, parcel: Parcel) -> None:
        now, tries = self._clock(), parcel.delivery.tries + 1
        if tries >= MOST_TRIES:
            parcel.give_up()
        done = not parcel.unfinished
        again_at = None if done else now + max(after_failures(tries - 1, MINUTE), 2)
        async with self._store.transaction() as db:
            delivery = replace(parcel.delivery, done=done, tries=tries)
            await db.messages.save_delivery(message.key, delivery)
            await db.messages.stop_waiting_for_copy(message.key, now, again_at)
            current = await db.messages.get(message.key) if done else None
            if current and (watch := await db.watches.get(current.watch_id)):
                for want in replies_sharing(current, watch, pictures=False):
                    await db.messages.want(want, now)
        self._delivered.ring()

    async def _release(self) -> None:
        await self._delivered.wait()
        if await self._store.read.outputs.any_held():
            async with self._store.transaction() as db:
                released = await db.outputs.release()
            if released:
                await self._store.reclaim()
        await asyncio.sleep(RELEASE_GAP)
