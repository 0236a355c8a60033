"""A token bucket."""

import asyncio

from jobbot.runtime.tasks import steady_time


class Bucket:
    """A rate limit that allows a burst."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._level, self._at = burst, steady_time()

    def delay(self) -> float:
        """Seconds until there is a token to take."""
        now = steady_time()
        self._level = min(self._burst, self._level + (now - self._at) * self._per_second)
        self._at = now
        return 0 if self._level > 0.999 else (1 - self._level) / self._per_second

    def try_take(self) -> bool:
        if self.delay():
            return False
        self._level -= 1
        return True

    async def take(self) -> None:
        delay = self.delay()
        self._level -= 1  # taken on credit, so that those who wait are served in turn
        if delay:
            await asyncio.sleep(delay)
