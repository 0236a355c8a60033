"""The type of the injected clock, and units of time. Waits use the event loop's own time."""

from collections.abc import Callable

Clock = Callable[[], float]  # seconds since the epoch

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
