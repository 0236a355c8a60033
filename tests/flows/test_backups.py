import asyncio
import contextlib
import shutil
import sqlite3
import tracemalloc
from hashlib import sha256

import pytest

from jobbot.store import open_store
from jobbot.store.backup import back_up
from jobbot.store.drivers import PIECE
from jobbot.store.files import in_pieces
from jobbot.store.outputs import OutputKey
from jobbot.testing.backends.samples import video
from jobbot.testing.slack import Fault
from tests.team import until


@pytest.mark.sqlite_only
async def test_a_busy_bots_backup_ends_every_job_with_its_pictures(team, tmp_path):
    """Some jobs are running, and the others' pictures exist only in the bot's own files."""
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    jobs = [team.job(endpoint="comfy", running=n, images=2, inline=True) for n in range(4)]
    jobs += [team.job(running=20 + n, images=2) for n in range(4)]
    threads = await asyncio.gather(
        *(team.watch(job, channel=team.slack.add_channel(job.id)) for job in jobs)
    )
    await asyncio.sleep(5)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    await asyncio.to_thread(back_up, str(team.database), elsewhere / "jobbot.db")
    await team.stop()

    for job in jobs[:4]:
        job.forget()
    team.slack.fault = lambda *_: None
    await team.start(JOBBOT_DATABASE=str(elsewhere / "jobbot.db"))
    await asyncio.gather(*(thread.ending() for thread in threads))

    def pictures(thread):
        shown = {image for reply in thread.replies for image in reply.images}
        return [team.slack.files[each].data for each in shown if each in team.slack.files]

    await until(lambda: all(len(pictures(thread)) == 2 for thread in threads), 120)
    assert [sorted(pictures(each)) for each in threads] == [sorted(job.images) for job in jobs]


KEYS = [OutputKey("runpod/flux/a", 1, place) for place in (1, 2)]


@pytest.fixture
async def backup(tmp_path, clock):
    """A backup in which two outputs share one file of 24 pieces."""
    async with open_store(str(tmp_path / "live.db"), clock) as store:
        file = await store.files.write(in_pieces(b"".join(video(1, 24 * PIECE))))
    with contextlib.closing(sqlite3.connect(tmp_path / "live.db")) as db, db:
        db.executemany(
            """INSERT INTO outputs (job_key, attempt, place, file, size, digest,
                   url, to_fetch, held)
               VALUES (?, ?, ?, ?, ?, ?, '', 0, 1)""",
            [(*key, *file) for key in KEYS],
        )
    back_up(str(tmp_path / "live.db"), tmp_path / "backup.db")
    return tmp_path / "backup.db"


async def test_a_restored_file_is_read_in_pieces_and_leaves_the_database(backup, clock):
    tracemalloc.start()
    try:
        async with open_store(str(backup), clock) as store:
            for key in KEYS:
                file = await store.files.open(key, await store.read.outputs.get(key))
                digest = sha256()
                async for piece in file.chunks():
                    digest.update(piece)
                assert digest.hexdigest() == file.digest
        assert tracemalloc.get_traced_memory()[1] < 12 * PIECE
    finally:
        tracemalloc.stop()
    assert backup.stat().st_size < 4 * PIECE


async def test_a_restore_onto_a_full_disk_costs_only_the_files(backup, clock, monkeypatch, caplog):
    full = shutil.disk_usage(backup)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    async with open_store(str(backup), clock) as store:
        assert await store.files.open(KEYS[0], await store.read.outputs.get(KEYS[0])) is None
    assert "disk is full" in caplog.text
