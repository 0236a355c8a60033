"""Copy a SQLite database to one file, while the bot goes on writing to it."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jobbot.core.errors import NeedsAdmin
from jobbot.store.drivers import PIECE
from jobbot.store.drivers.folder import NAMES, Folder
from jobbot.store.drivers.location import described, is_postgres, sqlite_path


def back_up(database: str, target: Path, *, overwrite: bool = False) -> None:
    """Write the backup under another name, and rename it once it is whole. Raises NeedsAdmin."""
    if is_postgres(database):
        raise NeedsAdmin(
            "This backs up SQLite only. For Postgres: "
            'pg_dump --format=custom --file=backup.dump "$JOBBOT_DATABASE"'
        )
    try:
        source = sqlite_path(database).resolve()
        if not source.is_file():
            raise NeedsAdmin(f"There is no database at {described(database)}. Set JOBBOT_DATABASE.")
        _check_target(source, target, overwrite)
        with tempfile.TemporaryDirectory(prefix=".jobbot-backup-", dir=target.parent) as folder:
            copy = Path(folder, "partial")
            copy.touch(mode=0o600)
            _copy(source, copy)
            _flush(copy)
            copy.replace(target)
        _flush(target.parent)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise NeedsAdmin(
            f"Cannot back up {described(database)} to {target}: {reason}. "
            "Check JOBBOT_DATABASE, and that the folder exists, can be written and has room."
        ) from None


def _check_target(source: Path, target: Path, overwrite: bool) -> None:
    resolved = target.resolve()
    own = {Path(f"{source}{end}") for end in ("", "-wal", "-shm", "-journal", "-files", ".lock")}
    if own & {resolved, resolved.parent} or (target.exists() and target.samefile(source)):
        raise NeedsAdmin(f"{target} is the database, or part of it. Name another file.")
    if target.exists() and not target.is_file():
        raise NeedsAdmin(f"{target} is not a file. Name one, such as backup.db.")
    if target.exists() and not overwrite:
        raise NeedsAdmin(f"{target} already exists. Name another file, or add --force.")


def _copy(source: Path, copy: Path) -> None:
    """Copy from one snapshot. SQLite's own `.backup` starts again whenever someone writes."""
    with contextlib.closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as live:
        if not live.execute("SELECT 1 FROM sqlite_master WHERE name = 'watches'").fetchall():
            raise sqlite3.DatabaseError("it holds no jobbot data")
        with including_files(source, copy):
            live.execute("VACUUM INTO ?", [str(copy.resolve())])


@contextlib.contextmanager
def including_files(database: Path, copy: Path) -> Iterator[None]:
    """Put the folder's files into the copy that the block makes, so that it stands alone."""
    folder = Folder(database).path
    links = folder / "backup"  # one name, so that each backup clears what a killed one left
    try:
        with contextlib.suppress(OSError):  # the folder may be absent, or read-only
            links.mkdir(exist_ok=True)
        # A running bot deletes each file once it is delivered. A second link keeps its bytes.
        for path in folder.glob(NAMES):
            with contextlib.suppress(OSError):
                (links / path.name).hardlink_to(path)
        yield
        with contextlib.closing(sqlite3.connect(copy)) as db, db:
            if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'pieces'").fetchall():
                held = "SELECT DISTINCT file FROM outputs WHERE held = 1 AND file <> ''"
                for (name,) in db.execute(held).fetchall():
                    link = links / name
                    _insert_pieces(db, link if link.exists() else folder / name)
    finally:
        shutil.rmtree(links, ignore_errors=True)


def _insert_pieces(db: sqlite3.Connection, path: Path) -> None:
    """Store a file as rows. The SQLite driver moves them back to a folder when it opens."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        pieces = enumerate(iter(lambda: file.read(PIECE), b""))
        rows = ((path.name, number, piece) for number, piece in pieces)
        db.executemany("INSERT OR IGNORE INTO pieces VALUES (?, ?, ?)", rows)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
