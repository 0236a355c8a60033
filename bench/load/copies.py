"""Filling a SQLite file quickly, with copies of rows that the bot itself wrote."""

import contextlib
import sqlite3
from collections.abc import Collection
from pathlib import Path

from jobbot.core.snapshot import JobKey

# How to find the job and the watch that each table's row belongs to.
BELONGS = {
    "jobs": "t.key = m.job_key",
    "watches": "t.id = m.watch_id",
    "members": "t.job_key = m.job_key",
    "outcomes": "t.job_key = m.job_key",
    "messages": "t.watch_id = m.watch_id",
}
TIMES = ("created_at", "closed_at", "joined_at", "ended_at")


def multiply(database: Path, times: int, over: float = 0, without: Collection[str] = ()) -> None:
    """Copy each watch and its one job under new ids, evenly over the last `over` seconds."""
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000;
                CREATE TEMP TABLE copies AS
                    WITH RECURSIVE c(n) AS (SELECT {times - 1} UNION ALL
                                            SELECT n - 1 FROM c WHERE n > 1)
                    SELECT printf('%08x', n * 2654435761 % 4294967296) AS tag,
                           n * {over / times} AS age FROM c"""
        )
        tables = [table for table in BELONGS if table not in without]
        for table in tables:
            db.execute(
                f"""CREATE TEMP TABLE seed_{table} AS
                    SELECT t.*, j.id AS old_job, m.watch_id AS old_watch
                    FROM members m JOIN jobs j ON j.key = m.job_key
                    JOIN {table} t ON {BELONGS[table]}"""
            )
        for table in tables:
            _copy_rows(db, table)


def job_keys(database: Path) -> list[JobKey]:
    with contextlib.closing(sqlite3.connect(database)) as db:
        return [JobKey.parse(key) for (key,) in db.execute("SELECT key FROM jobs")]


def _copy_rows(db: sqlite3.Connection, table: str) -> None:
    """Indexes are quicker to build afresh than to keep up."""
    sql = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql <> ''"
    indexes = db.execute(sql, [table]).fetchall()
    for name, _ in indexes:
        db.execute(f"DROP INDEX {name}")
    columns = db.execute("SELECT name, type FROM pragma_table_info(?)", [table])
    values = ", ".join(_copied(name, kind) for name, kind in columns)
    db.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN seed_{table}")
    for _, definition in indexes:
        db.execute(definition)


def _copied(column: str, kind: str) -> str:
    if column in TIMES:
        return f"{column} - age"
    if column == "minute":
        return "CAST((ended_at - age) / 60 AS INTEGER)"
    if kind != "TEXT":
        return column
    with_new_job = f"replace({column}, old_job, tag || substr(old_job, 9))"
    return f"replace({with_new_job}, old_watch, 'w' || tag || substr(old_watch, 10))"
