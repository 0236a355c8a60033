"""`jobbot backup`: copy the SQLite database to a file."""

from argparse import Namespace
from pathlib import Path

from jobbot.cli.terminal import Exit, say
from jobbot.settings import Settings
from jobbot.store.backup import back_up
from jobbot.store.drivers.location import described


def main(arguments: Namespace) -> Exit:
    database, target = Settings.load().database, Path(arguments.file)
    back_up(database, target, overwrite=arguments.force)
    say(f"Backed up {described(database)} to {target} ({target.stat().st_size / 1e6:,.1f} MB).")
    return Exit.SUCCESS
