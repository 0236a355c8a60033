"""Telling when two failures have the same cause."""

import re
from collections import defaultdict
from collections.abc import Iterable

from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.text import clip, one_line

URL = re.compile(r"https?://\S+")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:-[a-z]\d)?")
WORD = re.compile(r"[\w-]+")
LETTERS_OF_HEX = re.compile(r"[a-f]{6,}")
QUANTITY = re.compile(r"#(?:[.,:]#)*(?: ?(?:[kmgt]i?b|bytes?|ms|s|seconds?|minutes?)\b)?")


def cause_of(job: Job) -> str:
    """A job's error without its ids and numbers. Empty for a success."""
    if job.state is State.SUCCEEDED:
        return ""
    text = one_line(job.snapshot.error).lower() if job.state.failure else ""
    if len(job.key.id) >= 6:
        text = text.replace(job.key.id.lower(), "#")
    text = WORD.sub(_unless_varying, UUID.sub("#", URL.sub("#", text)))
    return f"{job.state.value}: {QUANTITY.sub('#', text)[:200]}"


def error_of(job: Job) -> str:
    """One job's own words, to stand for all of its cause."""
    return clip(one_line(job.snapshot.error), 200) if job.state.failure else ""


def by_cause(jobs: Iterable[tuple[int, Job]]) -> list[list[tuple[int, Job]]]:
    """Numbered jobs that did not succeed, the commonest cause first."""
    groups = defaultdict(list)
    for number, job in jobs:
        if job.state.ended and job.state is not State.SUCCEEDED:
            groups[cause_of(job)].append((number, job))
    return sorted(groups.values(), key=len, reverse=True)


def _unless_varying(word: re.Match[str]) -> str:
    varies = any(map(str.isdigit, word[0])) or LETTERS_OF_HEX.fullmatch(word[0])
    return "#" if varies else word[0]
