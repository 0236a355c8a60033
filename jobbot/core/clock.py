"""Time of day is injected. Waiting is left to the event loop, whose own time tests can skip."""

from collections.abc import Callable

Clock = Callable[[], float]  # seconds since the epoch

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
