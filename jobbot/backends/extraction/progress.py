"""Reads a running job's progress note, which may be any JSON. A doubtful figure moves no bar."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jobbot.backends.extraction.blobs import PLACEHOLDER
from jobbot.backends.extraction.values import line, number, snake_case
from jobbot.backends.extraction.walk import Contents
from jobbot.core.snapshot import Snapshot, State
from jobbot.core.text import count

_MOST_STEPS = 1e12
_TAIL_OF_LOGS = 20_000
_AGREEMENT = 0.02  # tqdm prints a rounded percentage beside its ratio
_PERCENT = re.compile(r"(?<![\w.,-])([0-9]{1,3}(?:\.[0-9]{1,20})?) ?%")
_RATIO = re.compile(r"(?<![\w.,/-])([0-9]{1,12})(?: ?/ ?| of )([0-9]{1,12})(?![\w/]|[.,][0-9])")
_TQDM_BAR = re.compile(r"[0-9]% ?\|[^|\r\n]{0,300}\| *([0-9]{1,12})/([0-9]{1,12})(?![\w.])")
_NOT_PROGRESS = re.compile(r"\b(attempts?|retry|retrying|[cg]pu|v?ram|memory|accuracy)\b", re.I)
_PERCENT_NAMES = ("percent", "percentage", "pct", "progress_percent", "percent_complete")
_DONE_NAMES = ("completed", "done", "current", "step", "current_step", "value")
_TOTAL_NAMES = ("total", "steps", "total_steps", "max")
_NOTE_NAMES = ("", "message", "note", "status", "stage", "phase", "text", "step", "progress")
PROGRESS_NAMES = {*_PERCENT_NAMES, *_DONE_NAMES, *_TOTAL_NAMES, *_NOTE_NAMES}


def running(report: Any) -> Snapshot:
    """The bar, and a note with the report's words and its other figures."""
    if report is None:  # as it is in most polls
        return Snapshot(state=State.RUNNING)
    said = {
        snake_case(path).removeprefix("progress."): values[0]
        for path, values in Contents(report).values.items()
        if len(values) == 1 and values[0] != PLACEHOLDER
    }
    words = [said.pop(name) for name in _NOTE_NAMES if isinstance(said.get(name), str)]
    note = line(" · ".join(map(line, words)))
    stated = list(_take_percentages(said))
    done, total = _counts(said)
    if (counted := ratio(said)) is not None:
        stated.append(counted)
        words.append(f"{done.removeprefix('current_')} {said.pop(done)} of {said.pop(total)}")
    figures = stated or list(_figures_in_text(note))
    agree = bool(figures) and max(figures) - min(figures) <= _AGREEMENT and max(figures) <= 1
    words += (f"{n} {v:.6g}" if isinstance(v, float) else f"{n} {v}" for n, v in said.items())
    note = line(" · ".join(map(line, words)))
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
    done, total = (number(counts.get(name), _MOST_STEPS) for name in _counts(counts))
    return done / total if done is not None and total and done <= total else None


def _counts(said: Mapping[str, Any]) -> tuple[str, str]:
    """The names of the steps done and of their total."""
    done = next((name for name in _DONE_NAMES if name in said), "progress")
    return done, next((name for name in _TOTAL_NAMES if name in said), "total")


def _take_percentages(said: dict[str, Any]) -> Iterator[float]:
    for name in _PERCENT_NAMES:
        if (figure := percentage(said.get(name))) is not None:
            del said[name]
            yield figure
    amount = number(said.get("progress"), 100)
    is_a_count = _counts(said)[0] == "progress" and "total" in said
    if amount is not None and amount != 1 and not is_a_count:  # 1 may be all of it, or one percent
        del said["progress"]
        yield amount if amount < 1 else amount / 100


def _figures_in_text(note: str) -> Iterator[float]:
    if not _NOT_PROGRESS.search(note):
        yield from (float(percent) / 100 for percent in _PERCENT.findall(note))
        yield from (int(done) / int(total) for done, total in _RATIO.findall(note) if int(total))
