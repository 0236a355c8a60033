import asyncio

from jobbot.backends.wire import Request
from jobbot.core.secrets import Scrubber
from jobbot.net.client import LARGE_AT_ONCE, REQUEST_SECONDS, BackendClient
from jobbot.net.transfer import LARGE_BODY
from tests.net.raw_server import RawServer, response

SIZE = 2 * LARGE_BODY


def length_of(url):
    return len((yield Request("GET", url)).body)


async def test_large_replies_take_turns_and_hold_up_no_others():
    async def slow(writer):
        writer.write(response(bytes(SIZE - 1), content_length=SIZE))
        await asyncio.sleep(REQUEST_SECONDS - 5)
        writer.write(b".")

    answers = [*[slow] * LARGE_AT_ONCE, response(bytes(SIZE)), response(b"small")]
    async with (
        RawServer(*answers) as busy,
        RawServer(response(bytes(SIZE))) as other,
        BackendClient(Scrubber([])) as client,
    ):
        first = asyncio.gather(*(client.run(length_of(busy.url)) for _ in range(LARGE_AT_ONCE)))
        await asyncio.sleep(1)
        waiting = asyncio.create_task(client.run(length_of(busy.url)))
        await asyncio.sleep(1)
        assert await client.run(length_of(busy.url)) == len(b"small")
        assert await client.run(length_of(other.url)) == SIZE
        assert not waiting.done()
        assert {*await first, await waiting} == {SIZE}
