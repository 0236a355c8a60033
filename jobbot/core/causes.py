"""Tell when two failures have the same cause."""

import re
from collections import defaultdict
from collections.abc import Iterable

from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.text import clip_middle, one_line

# What varies between failures of one cause. Each becomes "#", in this order.
_VARYING = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"""\b[a-z][a-z0-9]*://[^\s"'<>]*[^\s"'<>.,:;)]""",  # a URL
        r"(?<![\w/])(?:[a-z]:\\|\.{0,2}/)[\w.~+-][\w.~+/\\-]*",  # a path
        r"\[?(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b\]?",  # an IPv6 address
        # Only common endings mark a host, since a module's name has the same shape.
        r"(?<![\w.+-])(?:[\w.+-]+@)?(?:[\w-]+\.)+(?:com|net|org|io|ai|co|dev|local|internal)\b",
        r"(?<![\w-])(?:[\w-]*\d[\w-]*|[a-f]{6,}(?![\w-]))",  # a number or an id
        r"\+?#(?:[.,:]? ?#| ?(?:%|(?:[kmgt]i?b|bytes?|m?s|(?:sec|second|min|minute|hour)s?)\b))*",
    )
]
# A digit in an exception's or a module's name does not make it an id.
_NAME = re.compile(r"\b[A-Z][A-Za-z0-9]{0,60}(?:Error|Exception)\b|module named '[\w.]+'")
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "qrstuvwxyz")
_ID_OF_LETTERS = re.compile(r"\b[a-z]{2,8}_(?=(?:[a-z]*[A-Z]){3})[A-Za-z]{6,}\b|\btmp\w{8}\b")
_LONGEST_CAUSE = 400
_CLIPPED_CAUSE = 200  # where a long error was cut depends on the numbers in it


def cause_of(job: Job) -> str:
    """A job's error without its ids, amounts, paths and addresses. Empty for a success."""
    if job.state is State.SUCCEEDED:
        return ""
    text = one_line(job.snapshot.error) if job.state.failure else ""
    text = _NAME.sub(lambda name: name[0].translate(_DIGITS_AS_LETTERS), text)
    text = _ID_OF_LETTERS.sub("0", text).lower()
    if len(job.key.id) >= 6:
        text = text.replace(job.key.id.lower(), "0")
    for varying in _VARYING:
        text = varying.sub("#", text)
    return f"{job.state.value}: {text[: _CLIPPED_CAUSE if '…' in text else _LONGEST_CAUSE]}"


def error_of(job: Job) -> str:
    """A failed job's error on one short line, as an example of its cause."""
    return clip_middle(one_line(job.snapshot.error), 200) if job.state.failure else ""


def by_cause(jobs: Iterable[tuple[int, Job]]) -> list[list[tuple[int, Job]]]:
    """Group the numbered jobs that ended without success, the commonest cause first."""
    groups = defaultdict(list)
    for number, job in jobs:
        if job.state.ended and job.state is not State.SUCCEEDED:
            groups[cause_of(job)].append((number, job))
    return sorted(groups.values(), key=len, reverse=True)
