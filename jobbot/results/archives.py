"""Names a batch's files in a ZIP, and writes its jobs as a CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipInfo

_TEXT_SUFFIXES = {".txt", ".md", ".json", ".jsonl", ".csv", ".html", ".xml", ".svg", ".log", ".srt"}
_LONGEST_STEM, _LONGEST_SUFFIX = 160, 16  # bytes; file systems allow 255 for a name
_UNSAFE_IN_NAME = re.compile(r'[<>:"|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)", re.IGNORECASE)
_UNIX, _PLAIN_FILE = 3, 0o100644

_FORMULA = re.compile(r"[\s\u200b\ufeff]*[-=+@＝＋－＠]| *[\t\r\n]")
_MANGLED_NUMBER = re.compile(
    r"[0-9]{12,}"  # shown as 1.23E+11, and rounded past 15 digits
    r"|0[0-9]+"  # loses its zeros
    r"|[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+"  # read as a power of ten
    r"|[0-9]{1,2}[-/][0-9]{1,4}"  # read as a date
)


def zip_members(names: Iterable[str]) -> Iterator[ZipInfo]:
    """A ZIP's members, with safe, distinct names, no folders, and nothing that varies by time."""
    uses = Counter[str]()
    for name in names:
        path = _distinct(_safe(name), uses)
        member = ZipInfo(path.name)  # dated 1980, the format's zero
        member.create_system, member.external_attr = _UNIX, _PLAIN_FILE << 16
        # Pictures and video are compressed already.
        member.compress_type = ZIP_DEFLATED if path.suffix.lower() in _TEXT_SUFFIXES else ZIP_STORED
        yield member


def csv_of(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """A CSV in UTF-8 with a BOM, without which Excel guesses another encoding."""
    table = StringIO()
    csv.writer(table).writerows(map(_as_text, row) for row in chain([header], rows))
    return table.getvalue().encode("utf-8-sig", errors="replace")


def _safe(name: str) -> PurePosixPath:
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))
    name = _UNSAFE_IN_NAME.sub("_", name).strip(". ") or "file"
    path = PurePosixPath(f"_{name}" if _WINDOWS_DEVICE.match(name) else name)
    return PurePosixPath(_cut(path.stem, _LONGEST_STEM) + _cut(path.suffix, _LONGEST_SUFFIX))


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _distinct(wanted: PurePosixPath, uses: Counter[str]) -> PurePosixPath:
    """Number a name that is already used. Case is ignored, as on macOS and Windows."""
    path = wanted
    while uses[path.name.casefold()]:
        uses[wanted.name.casefold()] += 1
        path = wanted.with_stem(f"{wanted.stem}-{uses[wanted.name.casefold()]}")
    uses[path.name.casefold()] = 1
    return path


def _as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run or reformat."""
    cell = cell.replace("\0", "")
    return f"'{cell}" if _FORMULA.match(cell) or _MANGLED_NUMBER.fullmatch(cell.strip()) else cell
