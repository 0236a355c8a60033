"""Finds the job ids in a pasted table: cells from a spreadsheet, a CSV file or printed columns."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from jobbot.core.errors import Mistake
from jobbot.core.parsing.cleaning import echo, undo_autocorrect
from jobbot.core.parsing.resolving import Spellings, key_in_link
from jobbot.core.parsing.vocabulary import JOB_ID_NAMES, fold, is_long_id, is_plain_word

_ID_HEADINGS = (JOB_ID_NAMES, ("id", "requestid"), ("job", "task", "prediction"))  # best first
_SHORT_ID = re.compile(r"(?=.*[0-9])\w[-\w.+…]*(?<![.])")
_HINT = "Paste only the column of job ids, or give it the heading job_id."

Cells = list[str]


@dataclass(frozen=True)
class Row:
    id: str
    backend: str = ""
    endpoint: str = ""


def read_table(text: str, spellings: Spellings) -> list[Row | str] | None:
    """Each row's job, and as text any line around the table. None if the text is no table.

    Raises Mistake when more than one column could hold the ids.
    """
    readings = list(_readings(text))
    for rows in readings:
        for at, row in enumerate(rows[:5]):  # a title may stand above the headings
            if _id_headings(row):
                title = [
                    " ".join(each) for each in rows[:at] if _is_more_than_title(each, spellings)
                ]
                return [*title, *_under_headings(row, rows[at + 1 :])]
    for rows in readings:
        if ids := _without_headings(rows, spellings):
            return [*map(Row, ids)]
    # Single spaces also part ids in a list, so such columns are checked but never chosen from.
    _without_headings([line.split() for line in text.strip().splitlines()], spellings)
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


def _is_more_than_title(row: Cells, spellings: Spellings) -> bool:
    return any(is_long_id(word) or spellings.named(word) for word in " ".join(row).split())


def _id_headings(row: Cells) -> list[int]:
    """The columns that this row calls job ids, if it is a row of headings."""
    if sum(map(bool, row)) < 2 or any(cell[:1].isdecimal() or is_long_id(cell) for cell in row):
        return []
    for names in _ID_HEADINGS:
        if found := [at for at, cell in enumerate(row) if fold(cell) in names]:
            return found
    return []


def _under_headings(headings: Cells, rows: list[Cells]) -> Iterator[Row | str]:
    column, *rivals = _id_headings(headings)
    rows = [row for row in rows if row != headings]
    names = [fold(heading) for heading in headings]
    cells = [row[column] for row in rows if len(row) > column and row[column]]
    if names[column] not in JOB_ID_NAMES and not any(map(is_long_id, cells)):
        # A column called only "id" may number the rows.
        rivals += [at for row in rows for at, c in enumerate(row[: len(names)]) if is_long_id(c)]
    if rivals:
        raise _which_column(headings[column], headings[rivals[0]])
    odd = [cell for cell in cells if is_plain_word(cell) or len(cell.split()) > 1]
    if odd and (len(odd) < len(cells) or not all(map(is_plain_word, odd))):
        raise Mistake(
            f'"{echo(odd[0])}", under {echo(headings[column])}, does not look like a job id.',
            hint="Take that row out, and ask again.",
        )
    for row in rows:
        if len(row) <= column:
            yield " ".join(row)
        elif row[column]:
            named = dict(zip(names, row, strict=False))
            endpoint = named.get("endpoint") or named.get("endpointid", "")
            yield Row(row[column], named.get("backend", ""), endpoint)


def _without_headings(rows: list[Cells], spellings: Spellings) -> Cells:
    """The only column that looks like ids. Empty if the rows are better read as words."""
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return []
    if any(spellings.named(cell) or cell.startswith(("[", "{")) for row in rows for cell in row):
        return []

    def is_certain(cell: str) -> bool:
        url = cell.strip("<>").partition("|")[0]
        return is_long_id(cell) or ("://" in url and bool(key_in_link(url, spellings.catalog)))

    def is_possible(cell: str) -> bool:
        return is_certain(cell) or (len(cell) < 64 and bool(_SHORT_ID.fullmatch(cell)))

    has_headings = not any(map(is_possible, rows[0]))
    columns = [
        [cell for cell in column if cell] for column in zip(*rows[has_headings:], strict=True)
    ]
    columns = [column for column in columns if column]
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


def _which_column(first: str, second: str) -> Mistake:
    return Mistake(
        f'Which column holds the job ids: the one with "{echo(first)}", or with "{echo(second)}"?',
        hint=_HINT,
    )
