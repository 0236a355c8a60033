"""Shows a job's files in an ending: pictures, links, and why a file was not copied to Slack."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from jobbot.core.message import (
    FIRST_SHEET,
    MOST_SHEETS,
    MOST_SINGLE_FILES,
    CopyProgress,
    Results,
    SlackFile,
    part_name,
)
from jobbot.core.snapshot import Media, Output
from jobbot.core.text import count
from jobbot.slack.render.blocks import (
    LONGEST_TEXT,
    LONGEST_URL,
    Block,
    context,
    file_image,
    host,
    inline,
    link,
    linked_image,
    sections,
    size,
    small_print,
    within,
)

NOUNS = {Media.IMAGE: "image", Media.VIDEO: "video", Media.AUDIO: "audio file"}
_NUMBERED = re.compile(r"(image|video|audio|file)-\d+(\.\w+)?")  # our name for a file with none
MOST_ATTACHMENTS = 4


class Simplification(IntEnum):
    """The forms of a message. Each time that Slack refuses one, the next is tried."""

    FULL = 0
    NO_LINKED_IMAGES = 1
    NO_IMAGES = 2
    TEXT_ONLY = 3


# Added to a message's simplification where files are forbidden: the same forms, with no file.
WITHOUT_FILES = len(Simplification)


def without_files(copies: CopyProgress) -> CopyProgress:
    """Mark every copied file as refused, for a channel that forbids files."""
    refused = dict.fromkeys(copies.files, "Slack does not take files here")
    return replace(copies, files={}, problems={**copies.problems, **refused}, late=())


@dataclass(frozen=True)
class Item:
    """One output, with its copy in Slack or the reason why it has none."""

    output: Output
    file: SlackFile | None
    problem: str

    @property
    def title(self) -> str:
        """Its caption and its own name, as far as it has them."""
        name = "" if _NUMBERED.fullmatch(self.output.name) else self.output.name
        return " · ".join(filter(None, (self.output.caption, name)))


class Outputs:
    """An ending's files. Many are copied as bundles: contact sheets, ZIPs and a CSV."""

    def __init__(self, results: Results, copies: CopyProgress | None, simplification: int) -> None:
        self._bundled = results.bundled
        self.links_only = simplification >= Simplification.NO_IMAGES
        self._shows_linked_pictures = simplification == Simplification.FULL
        self._copying = copies is not None and not copies.done
        self._copies = copies = copies or CopyProgress()
        self._items = [
            Item(output, copies.files.get(part), copies.problems.get(part, ""))
            for number, place, output in results.outputs
            if (part := part_name(number, place)) not in copies.repeats
        ]
        # In a bundle they are in the ZIP with the rest.
        texts = [item for item in self._items if item.output.media is Media.TEXT]
        self._attachments = [] if self._bundled else [each for each in texts if not each.output.url]
        self._attachments = self._attachments[:MOST_ATTACHMENTS]
        self._items = [item for item in self._items if item not in self._attachments]
        self._repeats = [
            output
            for number, place, output in results.outputs
            # A link to a picture that also came as bytes is the same picture, not another.
            if part_name(number, place) in copies.repeats
            and all(each.url for each in results.jobs[number].outputs if each.media is output.media)
        ]
        self._bundles = copies.in_order if self._bundled else []
        sheet = copies.files.get(FIRST_SHEET)
        self._first_sheet = [sheet] if sheet and self._is_inline(sheet) else []

    @property
    def summary(self) -> str:
        """A sentence that counts the files, such as "4 images and 1 video"."""
        nouns = [
            "image" if item.file and item.file.picture else NOUNS.get(item.output.media, "file")
            for item in self._items
            if item.output.media is not Media.TEXT
            for _ in range(item.output.copies)
        ]
        nouns += [NOUNS.get(o.media, "file") for o in self._repeats for _ in range(o.copies)]
        counts = [count(nouns.count(noun), noun) for noun in dict.fromkeys(nouns)]
        return " and ".join(counts) + "." if counts else ""

    def blocks(self, room: int) -> list[Block]:
        """Pictures, links and notes in `room` characters. Linked pictures are dropped first."""
        notes = context(*self._notes())
        files = list(self._file_pictures())
        if size(notes + files) > room - 600:  # only a new post shares a picture, so none may go
            files = [{k: v for k, v in file.items() if k != "title"} for file in files]
        # Where the pictures are the result, their links are only a reference.
        are_shown = all(item.file and self._is_inline(item.file) for item in self._items)
        links = (small_print if are_shown and files else sections)(
            self.links(room - size(notes + files) - 400)
        )
        room -= size(notes + files + links)
        linked = []
        for picture in self._linked_pictures():
            room -= size([picture])
            if room >= 0:
                linked.append(picture)
        return files + linked + links + notes

    def links(self, room: int) -> list[str]:
        """As many lines of links as fit in `room` characters, then where to find the rest."""
        bundles = [file for file in self._bundles if not self._is_inline(file)]
        lines = [link(file.permalink, inline(file.name)) for file in bundles]
        has_list = any(file.name.endswith(".csv") for file in bundles)
        if not has_list or len(self._items) <= 2 * MOST_SINGLE_FILES:
            lines += [line for item in self._items for line in self._lines(item)]
        kept = within(room - 100, lines, gap=12)
        if len(kept) < len(lines):
            where = "jobs.csv" if has_list else "`jobbot status`"
            kept.append(f"{count(len(lines) - len(kept), 'more link')}: see {where}.")
        return kept

    def attachments(self) -> Iterator[str]:
        """Lines that say where the whole of a long text or output is, or why it is not here."""
        for item in self._attachments:
            what = "Full output" if item.output.name.endswith(".json") else "Full text"
            if item.file:
                yield f"{what}: {link(item.file.permalink, inline(item.file.name, 60))}"
            elif item.problem or not self._copying:
                why = inline(item.problem, 120) or "copying is turned off"
                yield f"{what} not attached: {why}. `jobbot status --json` has it."

    def _lines(self, item: Item) -> list[str]:
        output, file = item.output, item.file
        is_shown = bool(file and self._is_inline(file))
        parts = [inline(output.caption, 120)] if output.caption and not is_shown else []
        if file and not is_shown:
            parts.append(link(file.permalink, inline(file.name, 60)))
            parts += [link(output.url, host(output.url))] if output.url else []
        elif output.url and is_shown and len(self._items) == 1:
            parts.append(f"Original: {link(output.url, host(output.url))}")
        elif output.url:
            # Some links, such as ComfyUI's, have the file's name only in their query.
            is_named = _NUMBERED.fullmatch(output.name) or _ends_in_name(output)
            if not is_named:
                parts.append(inline(output.name, 60))
            parts.append(link(output.url, "" if is_named else host(output.url)))
        if item.problem and not (file or self._bundled):
            parts += [] if output.url else [inline(output.name, 60)]
            parts.append(f"Not copied: {inline(item.problem, 120)}.")
        line = " · ".join(parts)
        return [line] if 0 < len(line) <= LONGEST_TEXT else parts

    def _is_inline(self, file: SlackFile) -> bool:
        is_late = file.id in self._copies.late
        return file.picture and not is_late and not self.links_only

    def _file_pictures(self) -> Iterator[Block]:
        files = self._bundles or self._first_sheet + [i.file for i in self._items if i.file]
        titles = {item.file.id: item.title for item in self._items if item.file}
        for file in [file for file in files if self._is_inline(file)][:MOST_SHEETS]:
            yield file_image(file.id, file.name, titles.get(file.id, ""))

    def _linked_pictures(self) -> Iterator[Block]:
        """Pictures with no copy in Slack, which Slack fetches from their own URLs."""
        has_sheet = self._first_sheet or any(file.picture for file in self._bundles)
        if has_sheet or not self._shows_linked_pictures:
            return
        items = [i for i in self._items if i.output.media is Media.IMAGE and not i.file]
        for item in [item for item in items if item.output.url][:MOST_SINGLE_FILES]:
            if len(item.output.url) <= LONGEST_URL:
                yield linked_image(item.output.url, item.output.name or "result", item.title)

    def _notes(self) -> Iterator[str]:
        if self._repeats or any(item.output.copies > 1 for item in self._items):
            yield "Identical files are shown once."
        if self._copying:
            yield "Still copying files into Slack. They will follow in a reply."
        elif self._copies.late and self._first_sheet:
            yield "The full-size pictures follow in a reply."
        elif self._copies.late:
            yield "Pictures that were copied late follow in a reply."
        if self._bundled:
            problems = list(self._copies.problems.values())
            for problem in list(dict.fromkeys(problems))[:3]:
                yield f"{count(problems.count(problem), 'file')} not copied: {inline(problem, 99)}."
        is_zipped = any(file.name.endswith(".zip") for file in self._bundles)
        if is_zipped and any(item.output.media is Media.TEXT for item in self._items):
            yield "Full texts and outputs are with the originals."
        if sum(file.picture for file in self._bundles) == MOST_SHEETS:
            yield f"There are at most {MOST_SHEETS} sheets. The ZIPs hold every image."
        untried = not (self._copying or self._copies.problems)
        has_copies = any(not file.name.endswith(".csv") for file in self._bundles)
        if untried and not has_copies:
            embedded = sum(not (item.output.url or item.file) for item in self._items)
            if embedded:
                yield f"{count(embedded, 'file')} came with no link, and copying is turned off."


def _ends_in_name(output: Output) -> bool:
    stem = PurePosixPath(unquote(urlsplit(output.url).path)).stem
    return bool(stem) and output.name.startswith(stem)
