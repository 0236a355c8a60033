"""Slack's rate limits, as token buckets."""

import math

from jobbot.core.clock import MINUTE, Clock
from jobbot.testing.slack.wire import RateLimited

POST_BURST = 4
_ROUNDING = 1e-3  # a caller that waited exactly as long as it was told must get through


class Rates:
    """Raises RateLimited for a call over its method's or its channel's limit."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}  # tokens, and when they were counted

    def admit_call(self, method: str, per_minute: int) -> None:
        self._take(method, per_second=per_minute / MINUTE, burst=per_minute)

    def admit_post(self, channel: str) -> None:
        self._take(channel, per_second=1, burst=POST_BURST)

    def _take(self, bucket: str, per_second: float, burst: int) -> None:
        now = self._clock()
        tokens, counted_at = self._buckets.get(bucket, (burst, now))
        tokens = min(burst, tokens + max(0, now - counted_at) * per_second)
        if tokens < 1 - _ROUNDING:
            self._buckets[bucket] = tokens, now
            raise RateLimited(math.ceil((1 - tokens) / per_second))
        self._buckets[bucket] = tokens - 1, now
