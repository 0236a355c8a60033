"""What the store can take: transactions a second, and the bytes that a job leaves behind."""

import asyncio
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.load.archive import write_seeds
from bench.load.copies import job_keys, multiply
from bench.load.figure import Figure
from bench.load.stage import open_stage
from jobbot.backends.registry import Backends
from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.policy import Policy
from jobbot.core.run_times import Expectations
from jobbot.core.secrets import Scrubber
from jobbot.core.snapshot import JobKey, Media, Output, Snapshot, State
from jobbot.core.watch import Asker
from jobbot.store import open_store
from jobbot.tracker import Tracker
from jobbot.tracker.recorder import Report
from tests import postgres

WRITERS = 16
SECONDS = 4
COPIES = 500
IMAGE = Output(media=Media.IMAGE, name="dusk.jpg", url="https://files.example/dusk.jpg")
SNAPSHOTS = (
    Snapshot(state=State.RUNNING),
    Snapshot(state=State.SUCCEEDED, outputs=(IMAGE,), ran_for=45),
)


async def measure() -> list[Figure]:
    with TemporaryDirectory(prefix="jobbot-bench-") as folder:
        on_sqlite = await _transactions_a_second(str(Path(folder, "jobbot.db")))
    on_postgres = "not measured: Postgres is not installed"
    if postgres.programs():
        with postgres.postgres_server() as url:
            on_postgres = f"{await _transactions_a_second(url):,.0f}"
    return [
        Figure("transactions a second, SQLite", f"{on_sqlite:,.0f}"),
        Figure("transactions a second, Postgres on this machine", on_postgres),
        Figure("stored for each ended job, SQLite", f"{await _bytes_per_job() / 1000:.1f} kB"),
    ]


async def _transactions_a_second(database: str) -> float:
    """Times a job's three heaviest transactions: its command, first snapshot and ending."""
    async with open_store(database) as store:
        policy = Policy(copying=False)
        tracker = Tracker(store, Backends.from_env({}), policy, Scrubber([]), time.time)
        began = time.monotonic()
        counts = await asyncio.gather(
            *(_write(tracker, n, began + SECONDS) for n in range(WRITERS))
        )
        return sum(counts) / (time.monotonic() - began)


async def _write(tracker: Tracker, writer: int, until: float) -> int:
    asker, transactions = Asker(f"U{writer}", f"C{writer}"), 0
    while time.monotonic() < until:
        key = JobKey("runpod", "endpoint", str(uuid.uuid4()))
        await tracker.watching.watch(asker, WatchJobs((Candidates((key,), named=True),)))
        for seen in SNAPSHOTS:
            await tracker.recorder.record(key, Report(seen, Expectations()))
        transactions += 1 + len(SNAPSHOTS)
    return transactions


async def _bytes_per_job() -> float:
    async with open_stage(channels=20) as stage:
        await write_seeds(stage)
        multiply(stage.database, COPIES)
        return stage.database.stat().st_size / len(job_keys(stage.database))
