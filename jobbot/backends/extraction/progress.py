"""Read a running job's progress note, which may be any JSON. A doubtful figure is no figure."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jobbot.backends.extraction.blobs import PLACEHOLDER
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import fields, line, number, unquoted
from jobbot.core.snapshot import Snapshot, State
from jobbot.core.text import count

_MOST_STEPS = 1e12
_TAIL_OF_LOGS = 20_000
_AGREEMENT = 0.02  # tqdm prints a rounded percentage beside its ratio

_PERCENT = re.compile(r"(?<![\w.,-])([0-9]{1,3}(?:\.[0-9]{1,20})?) ?%")
_RATIO = re.compile(r"(?<![\w.,/-])([0-9]{1,12})(?: ?/ ?| of )([0-9]{1,12})(?![\w/]|[.,][0-9])")
_TQDM_BAR = re.compile(r"[0-9]% ?\|[^|\r\n]{0,300}\| *([0-9]{1,12})/([0-9]{1,12})(?![\w.])")
_MEASURES_SOMETHING_ELSE = re.compile(
    r"\b(attempts?|retry|retrying|[cg]pu|v?ram|memory|disk|accuracy|confidence|[gm]i?b)\b", re.I
)

_PERCENT_NAMES = ("percent", "percentage", "pct", "progress_percent", "percent_complete")
_DONE_NAMES = ("completed", "done", "current", "step", "current_step", "value")
_TOTAL_NAMES = ("total", "steps", "total_steps", "max")
_NOTE_NAMES = ("message", "note", "status", "stage", "phase", "text", "step", "progress")


def running(report: Any) -> Snapshot:
    if report is None:  # as it is in most polls
        return Snapshot(state=State.RUNNING)
    report = unquoted(report)
    said = fields(report)
    words = [said.get(name) for name in _NOTE_NAMES] if said else [report]
    notes = [note for note in map(line, words) if note not in ("", PLACEHOLDER)]
    note = line(" · ".join(note for note in notes if not is_link(note.removesuffix("…"))))
    figures = list(_figures(said)) or list(_figures_in_text(note))
    agree = bool(figures) and max(figures) - min(figures) <= _AGREEMENT and max(figures) <= 1
    return Snapshot(state=State.RUNNING, progress=figures[0] if agree else None, note=note)


def running_by_logs(logs: str) -> Snapshot:
    """Progress from the last tqdm bar. Other log lines are for the model's author."""
    bars = _TQDM_BAR.findall(logs[-_TAIL_OF_LOGS:])
    done, total = map(int, bars[-1]) if bars else (0, 0)
    if not total or done > total:
        return Snapshot(state=State.RUNNING)
    return Snapshot(state=State.RUNNING, progress=done / total, note=f"Step {done} of {total}")


def queued_behind(jobs_ahead: Any) -> Snapshot:
    ahead = int(number(jobs_ahead, _MOST_STEPS) or 0)
    return Snapshot(state=State.QUEUED, note=f"{count(ahead, 'job')} ahead" if ahead else "")


def percentage(value: Any) -> float | None:
    amount = number(value.removesuffix("%") if isinstance(value, str) else value, 100)
    return None if amount is None else amount / 100


def ratio(counts: Mapping[str, Any]) -> float | None:
    done, total = (
        next((number(counts[name], _MOST_STEPS) for name in names if name in counts), None)
        for names in (_DONE_NAMES, _TOTAL_NAMES)
    )
    return done / total if done is not None and total and done <= total else None


def _figures(said: Mapping[str, Any]) -> Iterator[float]:
    for counts in said, fields(said.get("progress")):
        figures = [percentage(counts.get(name)) for name in _PERCENT_NAMES] + [ratio(counts)]
        yield from (figure for figure in figures if figure is not None)
    amount = number(said.get("progress"), 100)
    if amount is not None and (total := number(said.get("total"), _MOST_STEPS)):
        yield amount / total
    elif amount is not None and amount != 1:  # 1 may mean all of it, or one percent
        yield amount if amount < 1 else amount / 100


def _figures_in_text(note: str) -> Iterator[float]:
    if not _MEASURES_SOMETHING_ELSE.search(note):
        yield from (float(percent) / 100 for percent in _PERCENT.findall(note))
        yield from (int(done) / int(total) for done, total in _RATIO.findall(note) if int(total))
