"""Runs background work, keeps it running after an error, and notes which work keeps failing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from jobbot.core.errors import StoreUnavailable
from jobbot.runtime import metrics

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

LONGEST_WAIT = 30.0  # so that a jump of the clock is noticed
PAUSE_AFTER_FAULT = 2.0
LARGEST_ON_LOOP = 256 * 1024  # more bytes than this are parsed in a thread


# When failures count as lasting, as opposed to happening once or twice.
FEWEST_FAILURES = 3
SHORTEST_STREAK = 10.0
LONGEST_STREAK_GAP = 90.0  # failures further apart than this are not one streak
LATENESS = 5.0  # how overdue the next failure may be


@dataclass(frozen=True)
class _Streak:
    cause: str
    began_at: float
    last_at: float
    gap: float = 0  # between the last two failures
    count: int = 1

    def is_lasting(self, now: float) -> bool:
        # Some work never returns while it goes well, so a failure that is overdue ends the streak.
        return (
            self.count >= FEWEST_FAILURES
            and self.last_at - self.began_at >= SHORTEST_STREAK
            and now <= self.last_at + self.gap + LATENESS
        )


class Failures:
    """For each kind of work, its failures since it last succeeded."""

    def __init__(self) -> None:
        self._streaks: dict[str, _Streak] = {}

    def succeeded(self, work: str) -> None:
        self._streaks.pop(work, None)

    def failed(self, work: str, cause: str, now: float) -> None:
        before = self._streaks.get(work)
        if before and (gap := now - before.last_at) <= LONGEST_STREAK_GAP:
            self._streaks[work] = _Streak(cause, before.began_at, now, gap, before.count + 1)
        else:
            self._streaks[work] = _Streak(cause, now, now)

    def lasting(self, now: float) -> dict[str, str]:
        """The work that keeps failing, each with its latest cause."""
        return {work: s.cause for work, s in self._streaks.items() if s.is_lasting(now)}


# Where tasks record their failures, for /healthz. A task inherits it from the one that started it.
FAILURES = ContextVar[Failures]("failures")


def steady_time() -> float:
    """Seconds on a clock that never jumps."""
    return asyncio.get_running_loop().time()


class Wakeup:
    """Wakes one loop. A notification that comes while the loop is busy ends its next wait."""

    def __init__(self) -> None:
        self._notified = asyncio.Event()

    def notify(self) -> None:
        self._notified.set()

    async def wait(self, seconds: float | None = None) -> None:
        delay = LONGEST_WAIT if seconds is None else min(seconds, LONGEST_WAIT)
        timer = asyncio.get_running_loop().call_later(delay, self.notify)
        try:
            await self._notified.wait()
        finally:
            timer.cancel()
        self._notified.clear()


class KeyedTasks(Generic[K]):
    """Runs at most one task for each key. A task's error is logged and harms no other."""

    def __init__(self, on_done: Callable[[], None] = lambda: None) -> None:
        self._tasks: dict[K, asyncio.Task[bool]] = {}
        self._on_done = on_done

    def __contains__(self, key: K) -> bool:
        return key in self._tasks

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, key: K, work: Callable[[], Awaitable[None]]) -> asyncio.Task[bool]:
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(_survive(work))
            self._tasks[key].add_done_callback(lambda _: self._remove(key))
        return self._tasks[key]

    def stop(self, key: K) -> None:
        if key in self._tasks:
            self._tasks[key].cancel()

    async def finish(self, seconds: float) -> None:
        """Wait up to `seconds` for the running tasks to end by themselves."""
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _remove(self, key: K) -> None:
        del self._tasks[key]
        self._on_done()


async def forever(step: Callable[[], Awaitable[None]]) -> None:
    """Repeat the step until cancelled, with a pause after each error."""
    while True:
        await _survive(step)


async def until_done(work: Callable[[], Awaitable[None]]) -> None:
    """Repeat the work until it ends without an error."""
    while not await _survive(work):
        pass


async def _survive(step: Callable[[], Awaitable[None]]) -> bool:
    """Run the step, and log rather than raise its error. False if it failed.

    All that matters is in the store, so work that broke can simply be taken up again.
    """
    failures = FAILURES.get(None) or Failures()
    try:
        await step()
    except* StoreUnavailable as faults:
        log.error("Work is waiting for the database: %s", faults.exceptions[0])
        cause = "the database is unavailable"
    except* Exception as errors:
        metrics.BUGS.inc()
        log.exception("Background work failed and will be tried again")
        cause = type(errors.exceptions[0]).__name__  # its text may name a job or a person
    else:
        failures.succeeded(_name(step))
        return True
    failures.failed(_name(step), cause, steady_time())
    await asyncio.sleep(PAUSE_AFTER_FAULT)
    return False


def _name(step: object) -> str:
    """The name of the step's function, with none of a partial's arguments."""
    function = getattr(step, "func", step)
    return getattr(function, "__qualname__", "work").replace(".<locals>", "")
