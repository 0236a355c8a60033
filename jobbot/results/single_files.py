"""Uploads each of a message's outputs as a Slack file of its own, all at once.

When uploads are crowded, several pictures go first as one contact sheet, and then one by one.
"""

import asyncio
import contextlib
from dataclasses import replace
from functools import cached_property, partial
from typing import IO

from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.message import FIRST_SHEET, SlackFile
from jobbot.core.snapshot import Media
from jobbot.results import pictures
from jobbot.results.decoder import Decoder
from jobbot.results.naming import identify, with_extension
from jobbot.results.upload_state import Item, UploadState
from jobbot.results.uploader import Uploader, temporary_file
from jobbot.store.files import StoredFile


class SingleFiles:
    """Uploads one message's outputs."""

    def __init__(self, state: UploadState, uploader: Uploader, decoder: Decoder) -> None:
        self._state, self._uploader, self._decoder = state, uploader, decoder
        self._digests: set[str] = set()
        self._pictures: list[Item] = []  # those that Slack does not have
        self._for_sheet: list[tuple[Item, StoredFile]] = []

    async def copy(self) -> None:
        items = [item for item in self._state.items if not await self._reuse_upload(item)]
        self._pictures = [item for item in items if item.output.media is Media.IMAGE]
        async with asyncio.TaskGroup() as group:
            tasks = {item.part: group.create_task(self._copy(item)) for item in items}
            first = self._seen_first()
            if not self._state.progress.tries:  # a picture that was late may be long in coming
                self._uploader.expected.update(item.key for item in self._pictures)
            try:
                if awaited := [tasks[item.part] for item in first if item.part in tasks]:
                    await asyncio.wait(awaited)
            finally:
                self._uploader.expected.difference_update(item.key for item in self._pictures)
            await self._upload_sheet()
            originals = [group.create_task(self._upload(*each)) for each in self._for_sheet]
            if originals and FIRST_SHEET not in self._state.progress.files:
                await asyncio.wait(originals)
            await self._state.stop_waiting([*tasks.values(), *originals], shown=bool(first))

    def _seen_first(self) -> list[Item]:
        """The outputs that the message waits for: what may be pictures, or else video and audio."""
        items = [item for item in self._state.items if item.output.media is not Media.TEXT]
        return [item for item in items if item.output.media in (Media.IMAGE, Media.FILE)] or items

    @cached_property
    def _begins_with_sheet(self) -> bool:
        """Decided when the first picture is here, by when a burst has shown its size."""
        is_new = not (self._state.progress.tries or self._state.progress.pictures)
        return is_new and len(self._pictures) > 1 and self._uploader.is_crowded

    async def _reuse_upload(self, item: Item) -> bool:
        """Use the output's copy in Slack, if an earlier try or another message has made one."""
        stored = await self._state.store.read.outputs.get(item.key)
        if stored.slack_file is None:
            return False
        if await self._is_distinct(item, stored.digest):
            await self._state.add(item.part, stored.slack_file, is_stored=True)
        return True

    async def _is_distinct(self, item: Item, digest: str) -> bool:
        if digest in self._digests:
            await self._state.skip_repeat(item)
            return False
        self._digests.add(digest)
        return True

    async def _copy(self, item: Item) -> None:
        with self._state.trying(item.part):
            file = await self._state.download(item)
            if not await self._is_distinct(item, file.digest):
                return
            if item in self._pictures and self._begins_with_sheet:
                self._for_sheet.append((item, file))
            else:
                await self._upload(item, file)

    async def _upload_sheet(self) -> None:
        if len(self._for_sheet) < 2:
            return
        self._for_sheet.sort(key=lambda each: each[0].key)
        tiles = [(str(item.key.place), file) for item, file in self._for_sheet]
        draw = partial(self._decoder.draw_sheet, tiles)
        send = partial(self._uploader.send_written, FIRST_SHEET, draw, picture=True)
        key = (FIRST_SHEET, *((item.key, file.digest) for item, file in self._for_sheet))
        with contextlib.suppress(GiveUp, TryLater, NeedsAdmin):  # the originals do without it
            await self._state.add(FIRST_SHEET, await self._uploader.once(key, send, urgent=True))

    async def _upload(self, item: Item, file: StoredFile) -> None:
        with self._state.trying(item.part):
            media, name = identify(item.output, file.head)
            is_on_sheet = media is Media.IMAGE and FIRST_SHEET in self._state.progress.files
            urgent = item.output.media is not Media.TEXT and not is_on_sheet
            send = self._send_picture if media is Media.IMAGE else self._uploader.send_stored
            self._uploader.expected.discard(item.key)
            key = item.key, file.digest
            copy = await self._uploader.once(key, partial(send, name, file), urgent=urgent)
            async with self._state.store.transaction() as db:
                await db.outputs.uploaded(item.key, file.digest, copy)
            await self._state.add(item.part, copy, is_stored=True)

    async def _send_picture(self, name: str, file: StoredFile) -> SlackFile:
        """Upload a picture in a format that Slack shows. One that we cannot open goes as a file."""
        if name.endswith(pictures.SHOWN_SUFFIXES):
            # It goes as it is either way, so it is checked while Slack takes it.
            check = asyncio.create_task(self._decoder.decode(file, _opens))
            try:
                copy = await self._uploader.send_stored(name, file)
                return replace(copy, picture=bool(await check))
            finally:
                check.cancel()
        with temporary_file() as converted:
            if extension := await self._decoder.decode(file, partial(_convert, converted)):
                name = with_extension(name, extension)
                return await self._uploader.send_temporary(name, converted, picture=True)
        return await self._uploader.send_stored(name, file)


def _opens(data: bytes) -> bool:
    return bool(pictures.for_slack(data))


def _convert(into: IO[bytes], data: bytes) -> str:
    data, extension = pictures.for_slack(data)
    into.write(data)
    return extension
