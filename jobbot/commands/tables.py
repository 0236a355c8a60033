"""Finds the job ids in a pasted table: cells from a spreadsheet, a CSV file or printed columns."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from jobbot.commands.cleaning import echo, undo_autocorrect
from jobbot.commands.keywords import Keywords
from jobbot.commands.vocabulary import JOB_ID_NAMES, is_filler, is_long_id, is_plain_word
from jobbot.core.errors import Mistake
from jobbot.core.names import normalize

_ID_HEADINGS = (JOB_ID_NAMES, ("id", "requestid"), ("job", "task", "prediction"))  # best first
_SHORT_ID = re.compile(r"(?=.*[0-9])\w[-\w.+…]*(?<![.])")

Cells = list[str]


@dataclass(frozen=True)
class Row:
    """The job that one row names."""

    id: str
    backend: str = ""
    endpoint: str = ""


def read_table(text: str, keywords: Keywords) -> list[Row | str] | None:
    """Read each row's job, keeping as text any line around the table. None if it is no table.

    Raises Mistake when more than one column could hold the ids.
    """
    readings = list(_readings(text))
    for rows in readings:
        for at, row in enumerate(rows[:5]):  # a title may stand above the headings
            if _id_headings(row):
                above = [" ".join(each) for each in rows[:at] if not _is_note(each, keywords)]
                return [*above, *_under_headings(row, rows[at + 1 :], keywords)]
    for rows in readings:
        if ids := _without_headings(rows, keywords):
            return [*map(Row, ids)]
    # One row, or columns parted by single spaces, may be a list of ids. Ask, but never choose.
    lines = text.strip().splitlines()
    if len(lines) > 1 or "\t" in text:
        _without_headings([line.split() for line in lines], keywords)
    return None


def _readings(text: str) -> Iterator[list[Cells]]:
    """The text's rows under each delimiter that gives it rows and columns."""
    aligned = re.sub(" {2,}", "\t", text)
    for source, delimiter in (text, "\t"), (text, ";"), (text, ","), (text, "|"), (aligned, "\t"):
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=True)
            rows = [[undo_autocorrect(cell).strip(" \n`'*") for cell in row] for row in reader]
            rows = [row for row in rows if any(map(str.isalnum, "".join(row)))]
            if sum(len(row) > 1 for row in rows) > 1:
                yield rows


def _is_note(row: Cells, keywords: Keywords) -> bool:
    """Whether a row outside the table names no job: a title, a total or Excel's `sep=`."""
    words = " ".join(row).split()
    names_job = any(is_long_id(word) or keywords.alias(word) for word in words)
    return is_plain_word(words[0].rstrip(":=")) and not is_filler(words[0]) and not names_job


def _id_headings(row: Cells) -> list[int]:
    """The columns that this row calls job ids, if it is a row of headings."""
    if sum(map(bool, row)) < 2 or any(cell[:1].isdecimal() or is_long_id(cell) for cell in row):
        return []
    for names in _ID_HEADINGS:
        if found := [at for at, cell in enumerate(row) if normalize(cell) in names]:
            return found
    return []


def _under_headings(headings: Cells, rows: list[Cells], keywords: Keywords) -> Iterator[Row | str]:
    column, *matches = _id_headings(headings)
    rows = [row for row in rows if row != headings]
    names = [normalize(heading) for heading in headings]
    cells = [row[column] for row in rows if len(row) > column and row[column]]
    if names[column] not in JOB_ID_NAMES and not any(map(is_long_id, cells)):
        # A column called only "id" may number the rows.
        matches += [at for row in rows for at, c in enumerate(row[: len(names)]) if is_long_id(c)]
    if matches:
        raise _which_column(headings[column], headings[matches[0]])
    odd = [cell for cell in cells if is_plain_word(cell) or len(cell.split()) > 1]
    if odd and (len(odd) < len(cells) or not all(map(is_plain_word, odd))):
        raise _odd_row(odd[0])
    shapes = set(map(_shape, cells))
    for row in rows:
        if len(row) <= column:
            yield "" if _is_note(row, keywords) else " ".join(row)
        elif column and len(row) != len(headings) and not is_long_id(row[column]):
            raise _odd_row(row[column])
        elif row[column]:
            named = dict(zip(names, row, strict=False))
            endpoint = named.get("endpoint") or named.get("endpointid", "")
            yield Row(row[column], named.get("backend", ""), endpoint)
        elif strays := [cell for cell in row if is_long_id(cell) or _shape(cell) in shapes]:
            raise _odd_row(strays[0])  # its id may have slipped into another column


def _shape(cell: str) -> str:
    """The cell with each digit as 0, so that ids of one form compare equal."""
    return re.sub("[0-9]", "0", cell)


def _without_headings(rows: list[Cells], keywords: Keywords) -> Cells:
    """The only column that looks like ids. Empty if the rows are better read as words."""
    if len(set(map(len, rows))) != 1:
        return []
    if any(keywords.alias(cell) or cell.startswith(("[", "{")) for row in rows for cell in row):
        return []

    def is_certain(cell: str) -> bool:
        url = cell.strip("<>").partition("|")[0]
        return is_long_id(cell) or ("://" in url and bool(keywords.key_in_link(url)))

    def is_possible(cell: str) -> bool:
        return is_certain(cell) or (len(cell) < 64 and bool(_SHORT_ID.fullmatch(cell)))

    has_headings = not any(map(is_possible, rows[0]))
    filled = (list(filter(None, column)) for column in zip(*rows[has_headings:], strict=True))
    columns = list(filter(None, filled))
    for looks_right in is_certain, is_possible:
        found = [column for column in columns if any(map(looks_right, column))]
        if not found:
            continue
        if len(columns) < 2 or not all(looks_right(cell) for each in found for cell in each):
            return []
        if len(found) == 1:
            # Under a heading that we do not know, short values are likely something else.
            return [] if has_headings and looks_right is is_possible else found[0]
        is_alike = looks_right is is_certain or len({len(c) for each in found for c in each}) == 1
        if is_alike and len(found) == len(columns) and not has_headings:
            return []  # a list of ids, several to a line
        raise _which_column(found[0][0], found[1][0])
    return []


def _odd_row(cell: str) -> Mistake:
    cause = f'Nothing was started. The row with "{echo(cell)}" has no clear job id.'
    return Mistake(cause, hint="Take that row out, or paste only the column of job ids.")


def _which_column(one: str, other: str) -> Mistake:
    cause = f'Which column holds the job ids: the one with "{echo(one)}", or with "{echo(other)}"?'
    return Mistake(cause, hint="Paste only that column, or give it the heading job_id.")
