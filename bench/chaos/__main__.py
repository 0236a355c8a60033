"""python -m bench.chaos [--short] [--database postgres] [--seed N]"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.chaos import databases, report
from bench.chaos.run import run
from bench.chaos.world import Setup
from jobbot.core.clock import MINUTE


def main() -> int:
    options = _options()
    folder = Path(tempfile.mkdtemp(prefix="jobbot-chaos-"))
    print(f"Chaos on {options.database} with seed {options.seed}, in {folder}", flush=True)
    with databases.fresh(options.database, folder) as database:
        setup = Setup(folder, database, options.seed)
        if options.short:
            setup = replace(setup, jobs=400, kills=20, outage=5 * MINUTE)
        setup = replace(setup, jobs=options.jobs or setup.jobs, kills=options.kills or setup.kills)
        outcome = run(setup)

    print(*report.violations(outcome), "", *report.summary(outcome), sep="\n")
    if outcome.findings.violations:
        everything = report.violations(outcome, len(outcome.findings.violations))
        (folder / "violations.log").write_text("\n".join(everything))
        print(f"FAILED with seed {setup.seed}. The logs and the database are in {folder}")
        return 1
    if not options.keep:
        shutil.rmtree(folder)
    return 0


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Run the bot under faults, and audit Slack.")
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="400 jobs, 20 kills, a short outage")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--kills", type=int)
    parser.add_argument("--keep", action="store_true", help="keep the logs even if all is well")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
