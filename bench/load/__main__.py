"""python -m bench.load [part ...]. Exits 1 if a target is missed."""

import argparse
import asyncio
import sys

from bench.load import archive, burst, capacity, crowd, following, memory
from bench.load.figure import HEADING

PARTS = {
    "memory": memory.measure,
    "following": following.measure,
    "crowd": crowd.measure,
    "burst": burst.measure,
    "archive": archive.measure,
    "capacity": capacity.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the real process against stand-ins.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(PARTS)}")

    print(HEADING, flush=True)
    missed = False
    for name in names:
        for figure in asyncio.run(PARTS[name]()):
            print(figure, flush=True)
            missed |= figure.holds is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
