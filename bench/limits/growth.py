"""The main paths, each at a size that can be scaled. A trial ends when Slack shows the result."""

import base64
import io
import math
import random
from collections.abc import Awaitable, Callable

from PIL import Image

from bench.limits.bot import MB, CappedBot, completed, repeated

Trial = Callable[[CappedBot, int], Awaitable[None]]


async def batch(bot: CappedBot, size: int) -> None:
    urls = [bot.backends.host(f"{number}.png", _noise(50_000, number)) for number in range(size)]
    ids = [bot.job(output=url).id for url in urls]
    async with bot.measured():
        await bot.type(f"runpod worker {' '.join(ids)}")
        ending = await bot.ending()
    assert f"{size} succeeded" in ending.text and ending.images


async def sweep(bot: CappedBot, size: int) -> None:
    """Up to the card's full count: the ending waits a minute for more jobs to join."""
    async with bot.measured():
        for _ in range(size):
            await bot.submit(bot.job(), channel=bot.channel, label="sweep")
        await bot.until(lambda card: f"{size} of {size}" in card.reads)


async def stream(bot: CappedBot, characters: int) -> None:
    async with bot.measured():
        await bot.type(bot.job(chunks=["word " * 20] * (characters // 100), running=5).words)
        await bot.ending()
    (file,) = bot.slack.files.values()
    assert file.length == characters - 1  # all but the last space


def replies(output: Callable[[int], bytes], at_once: int = 1) -> Trial:
    async def trial(bot: CappedBot, megabytes: int) -> None:
        body = completed(output(megabytes * MB))
        ids = [bot.job_with_reply(body).id for _ in range(at_once)]
        async with bot.measured():
            await bot.type(f"runpod worker {' '.join(ids)}")
            ending = await bot.ending()
        assert ending.text.startswith("✅") and bot.slack.files

    return trial


def _base64(size: int) -> bytes:
    return b'{"image":"%s"}' % base64.b64encode(_noise(size * 3 // 4))


def _text(size: int) -> bytes:
    line = rb"The quick brown fox, they say, jumps over the lazy dog.\n"
    return b'{"text":"%s"}' % (line * (size // len(line)))


def _noise(size: int, seed: int = 0) -> bytes:
    """A PNG of about that many bytes."""
    side, file = math.isqrt(size // 3), io.BytesIO()
    pixels = random.Random(seed).randbytes(3 * side * side)
    Image.frombytes("RGB", (side, side), pixels).save(file, "PNG", compress_level=0)
    return file.getvalue()


# Each path's trial, and its usual size.
GROWTH: dict[str, tuple[Trial, int]] = {
    "batch of {} images": (batch, 50),
    "sweep of {} requests": (sweep, 50),
    "stream of {} characters": (stream, 200_000),
    "{} MB reply, base64": (replies(_base64), 2),
    "{} MB reply, text": (replies(_text), 2),
    "{} MB reply, numbers": (replies(lambda size: repeated(b"0", size)), 2),
    "{} MB reply, tiny objects": (replies(lambda size: repeated(b'{"a":1}', size)), 2),
    "{} MB reply, tiny lists": (replies(lambda size: repeated(b"[1,2]", size)), 2),
    "32 replies of {} MB at once": (replies(_base64, at_once=32), 2),
}
