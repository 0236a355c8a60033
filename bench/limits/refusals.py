"""Each trial goes past one limit, and returns what the person or the script is then told."""

import asyncio
import gzip
import io
import math
from collections.abc import Awaitable, Callable

from PIL import Image

from bench.limits.bot import MB, TOKEN, CappedBot, completed, repeated
from jobbot.alerts.channels import MOST_SUBSCRIPTIONS
from jobbot.backends.extraction.files import MOST_OUTPUTS
from jobbot.backends.wire import MOST_CONTAINERS
from jobbot.commands import LONGEST_COMMAND, LONGEST_LABEL
from jobbot.core.commands import MOST_JOBS
from jobbot.core.streams import LONGEST_STREAM
from jobbot.core.watch import MOST_MENTIONS
from jobbot.net.client import LARGEST_REPLY
from jobbot.results.pictures import MOST_PIXELS
from jobbot.tracker.watching import MOST_WATCHES
from jobbot.web.hooks import LARGEST_HOOK
from jobbot.web.server import LARGEST_BODY

Trial = Callable[[CappedBot], Awaitable[str]]


def typing(text: str) -> Trial:
    async def trial(bot: CappedBot) -> str:
        async with bot.measured():
            return await bot.type(text)

    return trial


def posting(path: str, body: Callable[[], bytes]) -> Trial:
    async def trial(bot: CappedBot) -> str:
        data = io.BytesIO(body())
        async with bot.measured():
            return "{} {}".format(*await bot.request("POST", path, data=data))

    return trial


def replying(body: Callable[[], bytes], **headers: str) -> Trial:
    async def trial(bot: CappedBot) -> str:
        job = bot.job_with_reply(body(), **headers)
        async with bot.measured():
            await bot.type(job.words)
            return (await bot.until(lambda each: "Can't" in each.reads or each.pings)).reads

    return trial


async def _ending_of(bot: CappedBot, **plan: object) -> str:
    async with bot.measured():
        await bot.type(bot.job(**plan).words)
        return (await bot.ending()).reads


async def too_many_pixels(bot: CappedBot) -> str:
    side, file = math.isqrt(MOST_PIXELS) + 1, io.BytesIO()
    Image.new("1", (side, side)).save(file, "PNG")
    reads = await _ending_of(bot, output=bot.backends.host("huge.png", file.getvalue()))
    assert "[image]" not in reads
    return reads


async def too_large_a_download(bot: CappedBot) -> str:
    return await _ending_of(bot, output=bot.backends.host("film.mp4", bytes(101 * MB)))


async def too_many_outputs(bot: CappedBot) -> str:
    urls = [bot.backends.host(f"{n}.txt", b"%d" % n) for n in range(10 * MOST_OUTPUTS)]
    return await _ending_of(bot, output=urls)


async def too_long_a_stream(bot: CappedBot) -> str:
    return await _ending_of(bot, chunks=["word " * 200] * (LONGEST_STREAM // 500), running=2)


async def too_many_subscriptions(bot: CappedBot) -> str:
    for number in range(MOST_SUBSCRIPTIONS // 3):
        await bot.type(f"subscribe all label=team{number}")
        await asyncio.sleep(0.2)  # each asks Slack about the channel, within its rate limit
    return await typing("subscribe label=another")(bot)


async def too_many_followers(bot: CappedBot) -> str:
    job = bot.job(running=math.inf)
    for number in range(MOST_MENTIONS):
        await bot.type(job.words, bot.slack.add_user(f"person{number}"))
    return await typing(job.words)(bot)


async def too_many_watches(bot: CappedBot) -> str:
    for _ in range(MOST_WATCHES // 20):
        await asyncio.gather(*(bot.submit(bot.job(running=math.inf)) for _ in range(20)))
    return await typing(bot.job().words)(bot)


async def too_many_requests(bot: CappedBot) -> str:
    async with bot.measured():
        for _ in range(500):
            requests = (bot.request("GET", "/api/v1/watches/-") for _ in range(50))
            status, answer = max(await asyncio.gather(*requests))
            if status == 429:
                break
    return f"{status} {answer}"


API, HOOK = "/api/v1/watches", f"/hooks/seedream?token={TOKEN}"

# Each limit's trial, and words that must be in what it returns.
REFUSALS: dict[str, tuple[Trial, str]] = {
    "command length": (typing("x" * (LONGEST_COMMAND + 1)), "150,000"),
    "words in a command": (typing("x " * 10_001), "10,000 words"),
    "ids in a watch": (
        typing("seedream " + " ".join(f"j{n}" for n in range(MOST_JOBS + 1))),
        "500",
    ),
    "id length": (typing("seedream " + "x" * 201), "job id"),
    "label length": (typing(f"seedream j1 label={'x' * (LONGEST_LABEL + 1)}"), "100"),
    "mute length": (typing("mute 31d"), "30 days"),
    "subscriptions": (too_many_subscriptions, "at most 150"),
    "followers": (too_many_followers, "50 people"),
    "open watches": (too_many_watches, "20,000 open watches"),
    "request body": (posting(API, lambda: bytes(10 * LARGEST_BODY)), "larger than 1 MB"),
    "request depth": (posting(API, lambda: b"[" * 100_000), "nests too deeply"),
    "request rate": (too_many_requests, "requests a second"),
    "webhook body": (posting(HOOK, lambda: bytes(LARGEST_HOOK + 1)), "larger than 32 MB"),
    "webhook values": (posting(HOOK, lambda: repeated(b"[]", 30 * MB)), "lists and objects"),
    "reply size": (replying(lambda: bytes(LARGEST_REPLY + 1)), "larger than 64 MB"),
    "reply size, 1 GB gzipped": (
        replying(lambda: gzip.compress(bytes(MB)) * 1024, Content_Encoding="gzip"),
        "larger than 64 MB",
    ),
    "reply depth": (replying(lambda: completed(b"[" * 100_000 + b"]" * 100_000)), "too deeply"),
    "reply values": (
        replying(lambda: completed(repeated(b"[]", 4 * MOST_CONTAINERS))),
        "lists and objects",
    ),
    "outputs of a job": (too_many_outputs, "Only the first 200"),
    "image pixels": (too_many_pixels, "huge.png"),
    "download size": (too_large_a_download, "larger than the limit"),
    "stream length": (too_long_a_stream, "passed the size limit"),
}
