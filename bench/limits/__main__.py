"""Go past each limit, then scale the main paths tenfold: python -m bench.limits [words]

Each row has a bot of its own. With words, only the rows whose names hold one of them are run.
"""

import asyncio
import sys
from collections.abc import Sequence

from bench.limits.bot import Cost, capped_bot
from bench.limits.growth import GROWTH
from bench.limits.refusals import REFUSALS
from bench.limits.repetition import REPETITION, slowest
from jobbot.core.text import clip


async def refusals(names: Sequence[str]) -> None:
    _head("Past the limit on", "Time", "Peak memory", "What is said")
    for name in names:
        trial, expected = REFUSALS[name]
        async with capped_bot() as bot:
            said = await trial(bot)
        line = next((line for line in said.splitlines() if expected in line), None)
        if line is None:
            sys.exit(f"{name}: expected {expected!r} in {said!r}")
        _row(name, f"{bot.cost.seconds:.2f} s", _memory(bot.cost), clip(line, 120))


async def growth(names: Sequence[str]) -> None:
    _head("Work", "Time", "CPU", "Peak memory", "Slowest acknowledgement")
    for name in names:
        trial, usual = GROWTH[name]
        for size in usual, 10 * usual:
            async with capped_bot() as bot:
                await trial(bot, size)
            cost = bot.cost
            times = f"{cost.seconds:.1f} s", f"{cost.cpu:.1f} s"
            _row(name.format(f"{size:,}"), *times, _memory(cost), f"{cost.slowest_ack:.2f} s")


async def repetition(names: Sequence[str]) -> None:
    _head("Text", "Time for the costliest")
    for name in names:
        read, pieces, usual = REPETITION[name]
        for length in usual, 10 * usual:
            _row(name.format(f"{length:,}"), f"{slowest(read, pieces, length) * 1000:.0f} ms")


def _memory(cost: Cost) -> str:
    return f"{cost.peak_mb:.0f} MB"


def _head(*titles: str) -> None:
    print()
    _row(*titles)
    _row(*["---"] * len(titles))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(words: Sequence[str]) -> None:
    for table, trials in (refusals, REFUSALS), (growth, GROWTH), (repetition, REPETITION):
        if names := [name for name in trials if any(word in name for word in words or [""])]:
            asyncio.run(table(names))


if __name__ == "__main__":
    main(sys.argv[1:])
