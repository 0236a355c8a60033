"""An event loop that skips ahead to its next timer whenever it has nothing to do.

Sockets, threads and the database stay real. Only the waiting is cut out.
"""

import asyncio
import functools
import math
import selectors
import time

import aiosqlite
import asyncpg

EPOCH = 1_780_000_000.0  # 2026-05-28 20:26:40 UTC
RESOLUTION = time.get_clock_info("monotonic").resolution


class _Selector(selectors.DefaultSelector):
    def __init__(self):
        super().__init__()
        self.time = 0.0
        self.holds = 0

    def select(self, timeout=None):
        # asyncio runs the timers that are due before now + RESOLUTION. After some months,
        # rounding swallows that margin, and a timer that is due just now would never run.
        if self.time + RESOLUTION == self.time:
            self.time = math.nextafter(self.time, math.inf)
        if not timeout:
            return super().select(timeout)
        if self.holds:
            return super().select(0.05)
        # A real millisecond lets bytes that are crossing loopback arrive.
        events = super().select(0.001)
        if not events:
            self.time += timeout
        return events


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.selector = _Selector()
        super().__init__(self.selector)

    def time(self):
        return self.selector.time

    def run_in_executor(self, executor, func, *args):
        return self.hold_time_for(super().run_in_executor(executor, func, *args))

    def hold_time_for(self, future):
        """Keep time still until the future is done."""

        def release(_):
            self.selector.holds -= 1

        self.selector.holds += 1
        future.add_done_callback(release)
        return future


class VirtualClock:
    """The time of day on a VirtualTimeLoop. `jump` moves it and leaves the loop's timers alone."""

    def __init__(self):
        self._offset = EPOCH

    def __call__(self):
        return self._offset + asyncio.get_running_loop().time()

    def jump(self, seconds):
        self._offset += seconds


def hold_time_for_databases(monkeypatch):
    """Keep time still during each library call that our database drivers await.

    The loop cannot see aiosqlite's thread or the Postgres server at work, and would skip ahead.
    """

    def held(method):
        @functools.wraps(method)
        async def call(*args, **kwargs):
            loop = asyncio.get_running_loop()
            if not isinstance(loop, VirtualTimeLoop):
                return await method(*args, **kwargs)
            done = loop.hold_time_for(loop.create_future())
            try:
                return await method(*args, **kwargs)
            finally:
                done.set_result(None)

        return call

    for owner, names in [
        (
            aiosqlite.Connection,
            ["__aenter__", "execute_fetchall", "executescript", "rollback", "close"],
        ),
        (asyncpg.Connection, ["fetch", "fetchval", "execute", "add_listener"]),
        (asyncpg, ["connect"]),
    ]:
        for name in names:
            monkeypatch.setattr(owner, name, held(getattr(owner, name)))
    create_pool = functools.partial(asyncpg.create_pool, connect=asyncpg.connect)
    monkeypatch.setattr(asyncpg, "create_pool", create_pool)
