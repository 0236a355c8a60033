"""Text of one piece repeated, which would show a pattern that backtracks. No bot is needed."""

import timeit
from collections.abc import Callable, Sequence
from functools import partial

from jobbot.backends.extraction.ending import completed, failed
from jobbot.commands import find_jobs, parse
from tests.backends.extraction import test_outputs
from tests.commands import test_any_text

Read = Callable[[str], object]


def slowest(read: Read, pieces: Sequence[str], length: int) -> float:
    """Seconds for the costliest piece."""
    texts = (piece * (length // len(piece)) + "!" for piece in pieces)
    return max(min(timeit.repeat(partial(read, text), number=1, repeat=2)) for text in texts)


def _as_commands(text: str) -> None:
    for opening in test_any_text.OPENINGS:
        for read in parse, find_jobs:
            test_any_text.outcome(read, opening + text)


def _as_replies(text: str) -> None:
    completed({"text": text, "prompt": text})
    failed(text, "Traceback (most recent call last):" + text)


# How each is read, its pieces, and its usual length.
REPETITION: dict[str, tuple[Read, Sequence[str], int]] = {
    "10 repetitive commands of {} characters": (_as_commands, test_any_text.REPEATED, 1_600),
    "2 repetitive replies of {} characters": (_as_replies, test_outputs.REPEATED, 100_000),
}
