"""The file host, and the sample files that it serves."""

from collections import Counter
from hashlib import sha256

import aiohttp
import pytest

from jobbot.results.pictures import thumbnail
from jobbot.results.sheets import contact_sheet
from jobbot.testing.backends import BackendStandIns
from jobbot.testing.backends.samples import photo, tint, tints_in, video_digest


@pytest.fixture
async def stand_ins(clock):
    async with BackendStandIns(clock) as running:
        yield running


async def get(url):
    async with aiohttp.request("GET", url) as reply:
        return reply.status, await reply.read()


async def test_a_host_can_be_far_slow_or_down_while_another_is_well(stand_ins, clock):
    slow, other = stand_ins.files, await stand_ins.second_file_host()
    here, there = (files.host("a", b"x" * 500, "text/plain") for files in (slow, other))
    slow.latency, slow.bytes_per_second, began = 2, 100, clock()
    assert await get(here) == (200, b"x" * 500)
    assert clock() - began == pytest.approx(7, abs=0.1)
    slow.down = True
    assert [(await get(url))[0] for url in (here, there)] == [503, 200]
    assert (slow.requests, other.requests) == ([here, here], [there])


async def test_a_video_has_its_size_and_digest(stand_ins):
    _, body = await get(stand_ins.files.video_url(1, 600_000))
    assert (len(body), body[4:8]) == (600_000, b"ftyp")
    assert sha256(body).hexdigest() == video_digest(1, 600_000) != video_digest(2, 600_000)


def test_a_photo_is_as_large_as_a_real_one():
    assert 1e6 < len(photo(0)) < 2e6


@pytest.mark.parametrize(
    "numbers",
    # In the last, the edges of neighbouring tiles blend into the colour of another photo.
    [[7], [1727, 0, 0], range(100, 125), range(5, 1700, 70), range(482, 495)],
)
def test_photos_are_recognized_on_a_sheet(numbers):
    tiles = [(f"{number % 30}.2", thumbnail(photo(number, side=32))) for number in numbers]
    assert tints_in(contact_sheet(tiles)) == Counter(map(tint, numbers))
