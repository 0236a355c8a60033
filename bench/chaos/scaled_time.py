"""One fast clock, shared by the harness and every bot process.

It races while the bots are idle and slows while any is at work, so that a busy machine makes a
run longer rather than making every call time out.
"""

import asyncio
import contextlib
import math
import os
import selectors
import time
from collections.abc import Awaitable, Callable
from multiprocessing.sharedctypes import RawArray, RawValue
from pathlib import Path
from typing import Any

EPOCH = 1_780_000_000.0
BUSY_SPEED, IDLE_SPEED, UNMANNED_SPEED = 5, 150, 1000
LEAD = 0.5  # how far the clock may race past a bot's last idle moment
TICK = 0.002  # in real seconds
LONGEST_QUERY = 0.05  # in real seconds; one that takes longer is waiting for a lock

Events = list[tuple[selectors.SelectorKey, int]]

_queries: dict[object, float] = {}  # those of this process that are under way, and since when


class ScaledTime:
    def __init__(self, seats: int) -> None:
        self._elapsed, self._skew = RawValue("d", 0), RawValue("d", 0)
        self._idle_at = RawArray("d", [math.inf] * seats)

    def elapsed(self) -> float:
        return float(self._elapsed.value)

    def true_clock(self) -> float:
        return EPOCH + self.elapsed()

    def bots_clock(self) -> float:
        return self.true_clock() + float(self._skew.value)

    def skew_bots_clock(self, seconds: float) -> None:
        self._skew.value = seconds

    def keep_pace_with(self, seat: int) -> None:
        self._idle_at[seat] = self.elapsed()

    def go_on_without(self, seat: int) -> None:
        self._idle_at[seat] = math.inf

    def advance(self, real_seconds: float) -> None:
        idle_at, now = min(self._idle_at), self.elapsed()
        speed = UNMANNED_SPEED if math.isinf(idle_at) else IDLE_SPEED
        racing = min(now + real_seconds * speed, idle_at + LEAD)
        self._elapsed.value = max(racing, now + real_seconds * BUSY_SPEED)


class ScaledLoop(asyncio.SelectorEventLoop):
    """A bot's loop has a seat. The harness's has none, and is the one that moves the clock."""

    def __init__(self, scaled: ScaledTime, seat: int | None = None) -> None:
        self._scaled = scaled
        super().__init__(_Leader(scaled) if seat is None else _Follower(scaled, seat))

    def time(self) -> float:
        return self._scaled.elapsed()


class _Leader(selectors.DefaultSelector):
    def __init__(self, scaled: ScaledTime) -> None:
        super().__init__()
        self._scaled = scaled

    def select(self, timeout: float | None = None) -> Events:
        began = time.monotonic()
        events = super().select(0 if timeout == 0 else TICK)
        # Only the wait counts, so the stand-ins' own work takes no time.
        self._scaled.advance(min(time.monotonic() - began, 2 * TICK))
        return events


class _Follower(selectors.DefaultSelector):
    def __init__(self, scaled: ScaledTime, seat: int) -> None:
        super().__init__()
        self._scaled, self._seat = scaled, seat

    def select(self, timeout: float | None = None) -> Events:
        events = super().select(0 if timeout == 0 else TICK)
        if timeout != 0 and not (events or _a_query_is_under_way() or _a_thread_is_at_work()):
            self._scaled.keep_pace_with(self._seat)
        return events


def as_work(query: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """The same call, during which the bot is not idle, since Postgres is working for it."""

    async def counted(*args: Any, **options: Any) -> Any:
        _queries[this := object()] = time.monotonic()
        try:
            return await query(*args, **options)
        finally:
            del _queries[this]

    return counted


def _a_query_is_under_way() -> bool:
    return time.monotonic() - max(_queries.values(), default=-math.inf) < LONGEST_QUERY


def _a_thread_is_at_work() -> bool:
    """A loop that waits for SQLite's thread is not idle, unless that waits for a lock in turn."""
    with contextlib.suppress(OSError):  # a thread may end as we look
        for thread in Path("/proc/self/task").iterdir():
            if thread.name != str(os.getpid()) and b") S " not in (thread / "stat").read_bytes():
                return True
    return False
