"""Report a stored row that cannot be used, by its key and never by its content."""

import functools
import logging
import traceback
from collections.abc import Callable, Iterable
from typing import TypeVar

from jobbot.core.clock import MINUTE
from jobbot.runtime import metrics
from jobbot.store.drivers.base import Row

log = logging.getLogger(__name__)

T = TypeVar("T")

LONGEST_PUT_OFF = 5 * MINUTE  # well inside the time for which backends keep a result


def readable(rows: Iterable[Row], read: Callable[..., T], name: Callable[[Row], str]) -> list[T]:
    """Call `read` with each row's columns. A row on which it raises is reported and skipped."""
    values = []
    for row in rows:
        try:
            values.append(read(*row))
        except (TypeError, ValueError):
            report_unreadable(name(row), "skipped")
    return values


@functools.lru_cache(maxsize=10_000)  # once for each row, however often it is read
def report_unreadable(name: str, remedy: str) -> None:
    metrics.BUGS.inc()
    log.error("The stored %s cannot be read, and is %s", name, remedy)


def report_failure(name: str, error: Exception, failures: int = 1) -> None:
    """Count work that raised on a row. Log its 1st, 2nd, 4th, 8th... failure in a row."""
    metrics.BUGS.inc()
    if failures.bit_count() == 1:
        # The error's own text is left out, since it may quote the row.
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        log.error("Work on %s raised %s (try %d)\n%s", name, type(error).__name__, failures, frames)
