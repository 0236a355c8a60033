"""Uploads many outputs as contact sheets, ZIPs numbered to match, and a list of the jobs."""

import asyncio
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import IO
from zipfile import ZipFile

from jobbot.core.message import MOST_SHEETS, part_name
from jobbot.core.snapshot import Media
from jobbot.core.text import short_id
from jobbot.results import archives, sheets
from jobbot.results.decoder import Decoder
from jobbot.results.naming import identify
from jobbot.results.upload_state import Item, UploadState
from jobbot.results.uploader import Uploader, Write
from jobbot.store.files import StoredFile

ZIP_BYTES = 100 * 2**20
LIST = "jobs.csv"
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
    file: StoredFile
    is_picture: bool


class Bundler:
    """Builds and uploads one message's sheets, ZIPs and list.

    Outputs that come in a later try get sheets and ZIPs of their own.
    """

    def __init__(self, state: UploadState, uploader: Uploader, decoder: Decoder) -> None:
        self._state, self._uploader, self._decoder = state, uploader, decoder
        self._jobs = state.results.jobs
        self._originals: dict[str, Original] = {}  # by part
        self._names: dict[str, str] = {}  # in the ZIPs, by part

    async def copy(self, *, with_outputs: bool) -> None:
        if with_outputs:
            await self._find_originals()
            await self._state.plan(self._unsent_bundles())
            await self._state.plan(self._new_sheets() | self._new_zips())
        progress = self._state.progress
        pictures, rest = [], []
        async with asyncio.TaskGroup() as group:
            for name, parts in progress.bundles.items():
                originals = [self._originals[part] for part in parts if part in self._originals]
                if name.endswith(".zip"):
                    rest.append(group.create_task(self._put_zip(name, originals)))
                else:
                    pictures.append(group.create_task(self._put_sheet(name, originals)))
            rest.append(group.create_task(self._put_list()))
            if pictures:
                await asyncio.wait(pictures)
            await self._state.stop_waiting(rest, shown=bool(pictures))

    async def _find_originals(self) -> None:
        """Download the outputs, and keep in order those that repeat no other of the same job."""
        found: list[Original] = []

        async def examine(item: Item) -> None:
            with self._state.trying(item.part):
                found.append(self._original(item, await self._state.download(item)))
                self._state.note_problem(item.part, None)

        async with asyncio.TaskGroup() as group:
            for item in self._state.items:
                group.create_task(examine(item))
        # Of two that are alike, one that a ZIP already holds is kept.
        zipped = self._planned(".zip")
        found.sort(key=lambda each: (each.item.part not in zipped, each.item.number, each.item.key))
        distinct: dict[tuple[int, str], Original] = {}
        for each in found:
            first = distinct.setdefault((each.item.number, each.file.digest), each)
            self._names[each.item.part] = first.name
            if first is each:
                self._originals[each.item.part] = each
            else:
                await self._state.skip_repeat(each.item)

    def _original(self, item: Item, file: StoredFile) -> Original:
        job, place = self._jobs[item.number], item.key.place
        if len(self._jobs) == 1:
            caption, prefix = f"{place}", f"{place:03}"
        else:
            files = sum(output.media is not Media.TEXT for output in job.outputs)
            suffix = f".{place}" if files > 1 else ""
            caption, prefix = f"{item.number}{suffix}", f"{item.number:03}{suffix}"
        media, name = identify(item.output, file.head)
        name = f"{prefix}-{short_id(job.key.id).replace('/', '_')}-{name}"
        return Original(item, caption, name, file, media is Media.IMAGE)

    def _bundles(self, suffix: str) -> Mapping[str, tuple[str, ...]]:
        bundles = self._state.progress.bundles
        return {name: parts for name, parts in bundles.items() if name.endswith(suffix)}

    def _planned(self, suffix: str) -> set[str]:
        return {part for parts in self._bundles(suffix).values() for part in parts}

    def _unsent_bundles(self) -> dict[str, tuple[str, ...]]:
        """Those that an earlier try planned, less any output that is being downloaded anew."""
        progress = self._state.progress
        return {
            name: tuple(part for part in parts if part in self._originals)
            for name, parts in progress.bundles.items()
            if name not in progress.files
        }

    def _new_sheets(self) -> dict[str, tuple[str, ...]]:
        shown, before = self._planned(".jpg"), len(self._bundles(".jpg"))
        parts = [p for p, each in self._originals.items() if each.is_picture and p not in shown]
        groups = sheets.split(parts[: (MOST_SHEETS - before) * sheets.SHEET_SIZE])
        return {f"sheet-{n:02}.jpg": tuple(some) for n, some in enumerate(groups, before + 1)}

    def _new_zips(self) -> dict[str, tuple[str, ...]]:
        zipped, before = self._planned(".zip"), len(self._bundles(".zip"))
        groups = list(_by_size([each for p, each in self._originals.items() if p not in zipped]))
        is_only = before + len(groups) == 1
        return {
            "originals.zip" if is_only else f"originals-{number:02}.zip": tuple(
                each.item.part for each in group
            )
            for number, group in enumerate(groups, before + 1)
        }

    async def _put_sheet(self, name: str, originals: Sequence[Original]) -> None:
        draw = partial(self._decoder.draw_sheet, [(each.caption, each.file) for each in originals])
        await self._put(name, _contents(originals), draw, picture=True)

    async def _put_zip(self, name: str, originals: Sequence[Original]) -> None:
        size = sum(each.file.size for each in originals)
        await self._put(name, _contents(originals), partial(_write_zip, originals), size=size)
        if name in self._state.progress.files:
            await self._state.mark_delivered(each.item for each in originals)

    async def _put_list(self) -> None:
        data = await asyncio.to_thread(archives.csv_of, COLUMNS, self._rows())

        async def write(into: IO[bytes]) -> None:
            await asyncio.to_thread(into.write, data)

        await self._put(LIST, sha256(data).digest(), write)

    async def _put(
        self, name: str, contents: Hashable, write: Write, *, picture: bool = False, size: int = 0
    ) -> None:
        """Build and upload a file, unless an earlier try or another message has done so."""
        if contents and name not in self._state.progress.files:
            with self._state.trying(name):
                send = partial(self._uploader.send_written, name, write, picture=picture, size=size)
                file = await self._uploader.once((name, contents), send, urgent=picture)
                await self._state.add(name, file)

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


async def _write_zip(originals: Sequence[Original], into: IO[bytes]) -> None:
    with ZipFile(into, "w") as zipped:
        names = (each.name for each in originals)
        for each, member in zip(originals, archives.zip_members(names), strict=True):
            with zipped.open(member, "w") as entry:
                async for chunk in each.file.chunks():
                    await asyncio.to_thread(entry.write, chunk)


def _contents(originals: Sequence[Original]) -> Hashable:
    """What tells a sheet or a ZIP from another of the same name."""
    return tuple((each.item.key, each.name) for each in originals)


def _by_size(originals: Sequence[Original]) -> Iterator[list[Original]]:
    group: list[Original] = []
    size = 0
    for each in originals:
        if group and size + each.file.size > ZIP_BYTES:
            yield group
            group, size = [], 0
        group.append(each)
        size += each.file.size
    if group:
        yield group
