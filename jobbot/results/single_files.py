"""Uploads each of a message's outputs as a Slack file of its own."""

import asyncio
import contextlib
from hashlib import sha256

from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import Media
from jobbot.results import pictures
from jobbot.results.fetcher import Fetcher
from jobbot.results.naming import identify, with_extension
from jobbot.results.upload_state import Item, Upload, UploadState


async def copy_single_files(state: UploadState, fetcher: Fetcher, upload: Upload) -> None:
    first_with: dict[str, Item] = {}  # by digest

    async def copy(item: Item) -> None:
        stored = await state.store.read.outputs.get(item.key)
        file, digest = stored.slack_file, stored.digest
        if file is None:
            data = await fetcher.data(item.key, item.output.url)
            digest = await asyncio.to_thread(lambda: sha256(data).hexdigest())
        if first_with.setdefault(digest, item) is not item:
            await state.skip_repeat(item)
            return
        if file is None:
            name, data, picture = await asyncio.to_thread(_prepare, item, data)
            file = await upload(name, data, picture=picture)
            async with state.store.transaction() as db:
                await db.outputs.uploaded(item.key, digest, file)
        await state.add(item.part, file)

    await state.for_each_item(copy)


def _prepare(item: Item, data: bytes) -> tuple[str, bytes, bool]:
    """The name and bytes to upload, and whether Slack can show them as a picture."""
    media, name = identify(item.output, data)
    if media is Media.IMAGE:
        with contextlib.suppress(GiveUp):  # one that we cannot open still goes, as a plain file
            data, extension = pictures.for_slack(data)
            return with_extension(name, extension), data, True
    return name, data, False
