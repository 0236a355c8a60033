"""python -m bench.delivery [part ...]. Exits 1 if a goal is missed."""

import argparse
import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial

from bench.delivery import bursts, lateness, pictures, videos
from bench.load.figure import HEADING, Figure

Part = Callable[[], Awaitable[list[Figure]]]

# The parts of a group run at once, since they mostly wait.
GROUPS: list[dict[str, Part]] = [
    {
        "first": lateness.without_history,
        "history": lateness.with_history,
        "pictures": pictures.measure,
    },
    {
        "burst": partial(bursts.last_picture, channels=1),
        "burst-spread": partial(bursts.last_picture, channels=bursts.SPREAD),
        "sheets": partial(bursts.first_sight, channels=1),
        "sheets-spread": partial(bursts.first_sight, channels=bursts.SPREAD),
    },
    {"videos": videos.measure},
]
NAMES = [name for group in GROUPS for name in group]


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure from a job's end to its visible result.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    names = parser.parse_args().parts or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(NAMES)}")
    print(HEADING, flush=True)
    return int(asyncio.run(_misses_a_goal(names)))


async def _misses_a_goal(names: list[str]) -> bool:
    missed = False
    for group in GROUPS:
        parts = [part() for name, part in group.items() if name in names]
        for figures in await asyncio.gather(*parts):
            print(*figures, sep="\n", flush=True)
            missed |= any(figure.holds is False for figure in figures)
    return missed


if __name__ == "__main__":
    sys.exit(main())
