import asyncio

import pytest

from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import steady_time


def drained(bucket):
    return sum(bucket.try_take() for _ in range(100))


async def test_it_allows_a_burst_and_then_its_rate():
    bucket = Bucket(per_second=2, burst=3)
    assert (drained(bucket), bucket.delay()) == (3, 0.5)
    await asyncio.sleep(1)
    assert drained(bucket) == 2


async def test_idling_earns_no_more_than_one_burst():
    bucket = Bucket(per_second=2, burst=3)
    await asyncio.sleep(3600)
    assert drained(bucket) == 3


async def test_waiting_out_the_delay_is_enough():
    bucket = Bucket(per_second=0.7, burst=1)
    for _ in range(50):
        await asyncio.sleep(bucket.delay())
        assert bucket.try_take()


async def test_those_who_wait_are_served_in_turn_and_cannot_be_overtaken():
    bucket, start = Bucket(per_second=2, burst=2), steady_time()

    async def served_at():
        await bucket.take()
        return steady_time() - start

    waiting = asyncio.gather(*(served_at() for _ in range(5)))
    await asyncio.sleep(0.75)
    assert not bucket.try_take()
    assert await waiting == pytest.approx([0, 0, 0.5, 1, 1.5])
