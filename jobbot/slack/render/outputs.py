"""Showing results: pictures inline, everything as a link, and why anything was not copied."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from jobbot.core.message import (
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
    inline,
    link,
    linked_image,
    sections,
    size,
    within,
)

NOUNS = {Media.IMAGE: "image", Media.VIDEO: "video", Media.AUDIO: "audio file"}


class Simplification(IntEnum):
    """Each time that Slack refuses a message, the next form is tried."""

    FULL = 0
    NO_LINKED_IMAGES = 1
    NO_IMAGES = 2
    TEXT_ONLY = 3


# Added to a message's plainness for the same forms with none of Slack's files in them.
WITHOUT_FILES = len(Simplification)


def without_files(copy_progress: CopyProgress) -> CopyProgress:
    refused = dict.fromkeys(copy_progress.files, "Slack does not take files here")
    return replace(copy_progress, files={}, problems={**copy_progress.problems, **refused}, late=())


@dataclass(frozen=True)
class Shown:
    output: Output
    file: SlackFile | None
    problem: str


class Outputs:
    def __init__(
        self, results: Results, copy_progress: CopyProgress | None, simplification: int
    ) -> None:
        self._bundled, self._simplification = results.bundled, simplification
        self._copying = copy_progress is not None and not copy_progress.done
        self._copy_progress = copy_progress = copy_progress or CopyProgress()
        self._shown = [
            Shown(output, copy_progress.files.get(part), copy_progress.problems.get(part, ""))
            for number, place, output in results.outputs
            if (part := part_name(number, place)) not in copy_progress.repeats
        ]
        self._bundles = list(copy_progress.files.values()) if self._bundled else []

    @property
    def summary(self) -> str:
        """4 images and 1 video."""
        nouns = [
            "image" if each.file and each.file.picture else NOUNS.get(each.output.media, "file")
            for each in self._shown
            if each.output.media is not Media.TEXT
        ]
        counts = [count(nouns.count(noun), noun) for noun in dict.fromkeys(nouns)]
        return " and ".join(counts) + "." if counts else ""

    def blocks(self, room: int) -> list[Block]:
        """Links come before linked pictures when room is short: a link is the result."""
        notes = context(*self._notes())
        files = list(self._file_pictures())
        links = sections(self.links(room - size(notes + files) - 400))
        room -= size(notes + files + links)
        linked = []
        for picture in (
            self._linked_pictures() if self._simplification == Simplification.FULL else ()
        ):
            room -= size([picture])
            if room >= 0:
                linked.append(picture)
        return files + linked + links + notes

    def links(self, room: int) -> list[str]:
        bundles = [file for file in self._bundles if not self._is_inline(file)]
        lines = [link(file.permalink, inline(file.name)) for file in bundles]
        has_list = any(file.name.endswith(".csv") for file in bundles)
        if not has_list or len(self._shown) <= 2 * MOST_SINGLE_FILES:
            lines += [line for each in self._shown for line in self._lines(each)]
        kept = within(room - 100, lines, gap=12)
        if len(kept) < len(lines):
            where = "jobs.csv" if has_list else "`jobbot status`"
            kept.append(f"{count(len(lines) - len(kept), 'more link')}: see {where}.")
        return kept

    def _lines(self, each: Shown) -> list[str]:
        output, file = each.output, each.file
        parts = [link(output.url)] if output.url else []
        if file and not self._is_inline(file):
            parts.append(link(file.permalink, inline(file.name, 60)))
        if each.problem and not (file or self._bundled):
            parts = [
                *(parts or [inline(output.name, 60)]),
                f"Not copied: {inline(each.problem, 120)}.",
            ]
        line = " · ".join(parts)
        return [line] if 0 < len(line) <= LONGEST_TEXT else parts

    def _is_inline(self, file: SlackFile) -> bool:
        is_late = file.id in self._copy_progress.late
        return file.picture and not is_late and self._simplification < Simplification.NO_IMAGES

    def _file_pictures(self) -> Iterator[Block]:
        files = self._bundles or [each.file for each in self._shown if each.file]
        for file in [file for file in files if self._is_inline(file)][:MOST_SHEETS]:
            yield file_image(file.id, file.name)

    def _linked_pictures(self) -> Iterator[Block]:
        if any(file.picture for file in self._bundles):
            return
        outputs = [each.output for each in self._shown if not each.file]
        for output in [o for o in outputs if o.media is Media.IMAGE and o.url][:MOST_SINGLE_FILES]:
            if len(output.url) <= LONGEST_URL:
                yield linked_image(output.url, output.name or "result")

    def _notes(self) -> Iterator[str]:
        if self._copying:
            yield "Still copying files into Slack. They will follow in a reply."
        elif self._copy_progress.late:
            yield "Pictures that were copied late follow in a reply."
        if self._bundled:
            problems = list(self._copy_progress.problems.values())
            for problem in list(dict.fromkeys(problems))[:3]:
                yield f"{count(problems.count(problem), 'file')} not copied: {inline(problem, 99)}."
        if sum(file.picture for file in self._bundles) == MOST_SHEETS:
            yield f"There are at most {MOST_SHEETS} sheets. The ZIPs hold every image."
        untried = not (self._copying or self._copy_progress.problems)
        has_copies = any(not file.name.endswith(".csv") for file in self._bundles)
        if untried and not has_copies:
            embedded = sum(not (each.output.url or each.file) for each in self._shown)
            if embedded:
                yield f"{count(embedded, 'file')} came with no link, and copying is turned off."
