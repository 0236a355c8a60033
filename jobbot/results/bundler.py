"""Uploads many outputs as contact sheets, ZIPs numbered to match, and a list of the jobs."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from jobbot.core.errors import GiveUp
from jobbot.core.message import MOST_SHEETS, part_name
from jobbot.core.snapshot import Media
from jobbot.core.text import short_id
from jobbot.results import archives, pictures, sheets
from jobbot.results.fetcher import Fetcher
from jobbot.results.naming import identify
from jobbot.results.upload_state import Item, Upload, UploadState

ZIP_BYTES = 100 * 2**20  # a ZIP is built in memory
COLUMNS = (
    *("number", "id", "backend", "endpoint", "state", "links", "error"),
    *("text", "prompt", "seed", "seconds", "cost", "not copied"),
    *("model", "size", "files", "fields", "note", "traceback", "logs"),
)


@dataclass(frozen=True)
class Original:
    """What a sheet and a ZIP need to know of one output. Its bytes stay in the store."""

    item: Item
    caption: str
    name: str
    size: int
    digest: str
    thumbnail: bytes | None


class Bundler:
    """Builds and uploads one message's sheets, ZIPs and list."""

    def __init__(self, state: UploadState, fetcher: Fetcher, upload: Upload) -> None:
        self._state, self._fetcher, self._upload = state, fetcher, upload
        self._jobs = state.results.jobs
        self._names: dict[str, str] = {}  # in the ZIPs, by part

    async def copy_outputs(self) -> None:
        originals = await self._originals()
        tiles = [(each.caption, each.thumbnail) for each in originals if each.thumbnail]
        shown = tiles[: MOST_SHEETS * sheets.SHEET_SIZE]
        for number, some in enumerate(sheets.split(shown), 1):
            draw = partial(asyncio.to_thread, sheets.contact_sheet, some)
            await self._put(f"sheet-{number:02}.jpg", draw, picture=True)
        groups = list(_by_size(originals))
        for number, group in enumerate(groups, 1):
            name = "originals.zip" if len(groups) == 1 else f"originals-{number:02}.zip"
            await self._put(name, partial(self._zip, group))
            if name in self._state.progress.files:
                await self._state.mark_delivered(each.item for each in group)

    async def copy_list(self) -> None:
        write = partial(asyncio.to_thread, archives.csv_of, COLUMNS, self._rows())
        await self._put("jobs.csv", write)

    async def _put(
        self, name: str, build: Callable[[], Awaitable[bytes]], *, picture: bool = False
    ) -> None:
        """Build and upload a file, unless an earlier try has done so."""
        if name not in self._state.progress.files:
            async with self._state.trying(name):
                file = await self._upload(name, await build(), picture=picture)
                await self._state.add(name, file)

    async def _originals(self) -> list[Original]:
        """The outputs in order, without those that repeat another of the same job."""
        found: list[Original] = []

        async def examine(item: Item) -> None:
            data = await self._fetcher.data(item.key, item.output.url)
            found.append(await asyncio.to_thread(self._original, item, data))

        await self._state.for_each_item(examine)
        distinct: dict[tuple[int, str], Original] = {}
        for each in sorted(found, key=lambda each: (each.item.number, each.item.key.place)):
            first = distinct.setdefault((each.item.number, each.digest), each)
            self._names[each.item.part] = first.name
            if first is not each:
                await self._state.skip_repeat(each.item)
        return list(distinct.values())

    def _original(self, item: Item, data: bytes) -> Original:
        job, place = self._jobs[item.number], item.key.place
        if len(self._jobs) == 1:
            caption, prefix = f"{place}", f"{place:03}"
        else:
            files = sum(output.media is not Media.TEXT for output in job.outputs)
            suffix = f".{place}" if files > 1 else ""
            caption, prefix = f"{item.number}{suffix}", f"{item.number:03}{suffix}"
        media, name = identify(item.output, data)
        name = f"{prefix}-{short_id(job.key.id).replace('/', '_')}-{name}"
        thumbnail = None
        if media is Media.IMAGE:
            with contextlib.suppress(GiveUp):  # it is still in the ZIP
                thumbnail = pictures.thumbnail(data)
        return Original(item, caption, name, len(data), sha256(data).hexdigest(), thumbnail)

    async def _zip(self, group: Sequence[Original]) -> bytes:
        files = [
            (each.name, await self._fetcher.data(each.item.key, each.item.output.url))
            for each in group
        ]
        return await asyncio.to_thread(archives.zip_of, files)

    def _rows(self) -> Iterator[Sequence[str]]:
        problems = self._state.progress.problems
        for number, job in self._jobs.items():
            seen = job.snapshot
            parts = (part_name(number, place + 1) for place in range(len(job.outputs)))
            yield (
                *(str(number), job.key.id, job.key.backend, job.key.endpoint, job.state.value),
                " ".join(output.url for output in job.outputs if output.url),
                *(seen.error, seen.text, seen.prompt, seen.seed),
                "" if job.took is None else f"{job.took:.1f}",
                "" if seen.cost is None else f"{seen.cost:g}",
                "; ".join(dict.fromkeys(problems[part] for part in parts if part in problems)),
                *(seen.model, seen.size),
                "; ".join(dict.fromkeys(self._files_of(number))),
                "; ".join(f"{name}: {value}" for name, value in seen.fields),
                *(seen.note, seen.traceback, seen.logs),
            )

    def _files_of(self, number: int) -> Iterator[str]:
        """A job's files by their names in the ZIPs, which start with their numbers on a sheet."""
        for place, output in enumerate(self._jobs[number].outputs, 1):
            name = self._names.get(part_name(number, place), output.name)
            yield f"{name} ({output.caption})" if output.caption else name


def _by_size(originals: Sequence[Original]) -> Iterator[list[Original]]:
    group: list[Original] = []
    size = 0
    for each in originals:
        if group and size + each.size > ZIP_BYTES:
            yield group
            group, size = [], 0
        group.append(each)
        size += each.size
    if group:
        yield group
