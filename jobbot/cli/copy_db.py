"""`jobbot copy-db`: move a team to another database."""

import asyncio
from argparse import Namespace

from jobbot.cli.terminal import Exit, say
from jobbot.core.errors import NeedsAdmin, StoreUnavailable
from jobbot.core.text import count
from jobbot.store.copy_db import copy_database
from jobbot.store.drivers.location import described


def main(arguments: Namespace) -> Exit:
    try:
        rows = asyncio.run(copy_database(arguments.source, arguments.target))
    except StoreUnavailable as fault:
        raise NeedsAdmin(f"Nothing was copied: {fault}. Check both databases, and retry.") from None
    jobs, total = count(rows["jobs"], "job"), count(sum(rows.values()), "row")
    say(f"Copied {jobs} ({total} in all) to {described(arguments.target)}.")
    say("Set JOBBOT_DATABASE to it, and start jobbot. Do not start the old one again.")
    return Exit.SUCCESS
