"""A result's way into the store: file hosts that fail or crawl, restarts, and a full disk."""

import asyncio
import contextlib
import os
import shutil
import sqlite3

import pytest

from jobbot.core.clock import DAY, HOUR
from jobbot.store import open_driver, open_store
from jobbot.store.backup import including_files
from jobbot.store.drivers import PIECE, folder
from jobbot.store.files import in_pieces
from jobbot.testing.backends import Scripted
from jobbot.testing.backends.samples import photo, video
from jobbot.testing.slack import Fault
from tests.team import until


def copied(team, thread):
    """The bytes of each file that can be seen in a thread."""
    ids = [each for reply in thread.replies for each in reply.images if each in team.slack.files]
    files = [team.slack.files[each] for each in ids]
    return [file.data for file in files + [f for reply in thread.replies for f in reply.files]]


async def names(database):
    async with open_driver(str(database)) as driver:
        return await driver.storage.names()


async def test_a_picture_outlasts_an_outage_and_a_restart_and_the_ending_does_not_wait(team):
    host, job, asked_at = team.backends.files, team.job(), team.clock()
    host.down = True
    thread = await team.watch(job)
    assert float((await thread.ending()).ts) - asked_at < 6
    await asyncio.sleep(40)
    await team.restart()
    await asyncio.sleep(40)
    assert len(host.requests) == 7  # after 0, 1, 3, 7, 15, 31 and 63 s
    host.down = False
    assert await until(lambda: copied(team, thread), 120) == job.images
    assert len(thread.endings) == 1


async def test_a_host_that_stays_down_is_given_up(team, monkeypatch):
    monkeypatch.setattr("jobbot.results.fetcher.RETRY_FOR", 30)
    host = team.backends.files
    host.down = True
    ending = await (await team.watch(team.job())).ending()
    await until(lambda: "again" in ending.reads)
    await until(lambda: "again" not in ending.reads, 120)
    assert "HTTP 503" in ending.reads
    asked = len(host.requests)
    team.clock.jump(HOUR)
    await asyncio.sleep(60)
    assert len(host.requests) == asked


@pytest.mark.parametrize("fault", [Scripted(503), Scripted(404)], ids=["503", "404"])
@pytest.mark.parametrize("jump", [DAY, -HOUR / 2])
async def test_a_jump_of_the_clock_loses_no_picture(team, fault, jump):
    team.backends.fault = lambda request: fault if ".jp" in request.path else None
    thread = await team.watch(job := team.job())
    await thread.ending()
    team.clock.jump(jump)
    await asyncio.sleep(30)
    team.backends.fault = lambda _: None
    assert await until(lambda: copied(team, thread), 120) == job.images


async def test_maintenance_pages_at_the_end_of_an_outage_lose_no_picture(team):
    page = Scripted(body=b"<html>We'll be right back</html>")
    faults = iter([Scripted(503)] * 7 + [page] * 3)
    team.backends.fault = lambda request: next(faults, None) if ".jp" in request.path else None
    thread = await team.watch(job := team.job())
    assert await until(lambda: copied(team, thread), 300) == job.images


async def test_a_maintenance_page_in_a_pictures_place_is_a_passing_fault(team):
    url = team.backends.host("a.png", b"<html>We'll be right back</html>")
    thread = await team.watch(team.job(output={"image": url}))
    await thread.ending()
    team.backends.host("a.png", picture := photo(1, side=32))
    assert await until(lambda: copied(team, thread)) == [picture]


@pytest.mark.parametrize(
    "fault", [Scripted(403), Scripted(404), Scripted(cut=True)], ids=["403", "404", "cut"]
)
async def test_a_link_that_fails_for_a_while_loses_no_picture(team, fault):
    team.backends.fault = lambda request: fault if ".jp" in request.path else None
    thread = await team.watch(job := team.job())
    await thread.ending()
    team.backends.fault = lambda _: None
    assert await until(lambda: copied(team, thread)) == job.images


async def test_a_dead_link_is_given_up_after_two_minutes(team):
    url = f"{team.backends.files.url}/files/gone.png"
    ending = await (await team.watch(team.job(output={"image": url}))).ending()
    await until(lambda: "again" not in ending.reads, 140)
    assert "Not copied: the link answered HTTP 404" in ending.reads
    assert len(team.backends.files.requests) == 9


async def test_pictures_that_crawl_do_not_make_anothers_wait_behind_a_sheet(team, monkeypatch):
    monkeypatch.setattr("jobbot.results.uploader.BURST", 12)
    await team.restart()
    team.backends.fault = lambda request: Scripted(delay=HOUR) if "slow" in request.path else None
    for name in "ab":
        urls = [f"{team.backends.files.url}/files/slow-{name}{n}.png" for n in range(8)]
        await team.watch(team.job(output={"images": urls}))
    await asyncio.sleep(30)
    ending = await (await team.watch(team.job(images=3))).ending()
    assert len(ending.images) == 3


async def test_a_slow_host_delays_no_other(team):
    slow = await team.backends.second_file_host()
    await team.restart()
    slow.bytes_per_second = 20
    urls = [slow.host(f"{n}.png", photo(n, side=32), "image/png") for n in range(40)]
    for start in range(0, 40, 2):
        channel = team.slack.add_channel(f"slow-{start}")
        await team.watch(team.job(output={"images": urls[start : start + 2]}), channel=channel)
    await asyncio.sleep(1)
    job, asked_at = team.job(), team.clock()
    thread = await team.watch(job)
    assert float((await thread.ending()).ts) - asked_at < 4
    assert copied(team, thread) == job.images


async def test_a_file_of_many_pieces_arrives_whole_without_a_key_that_spans_two(team):
    key = team.backends.env["RUNPOD_API_KEY"].encode()
    start = b"".join(video(1, PIECE - 5))
    url = team.backends.host("a.mp4", start + key * 40_000)
    thread = await team.watch(team.job(output={"video_url": url}))
    assert await until(lambda: copied(team, thread)) == [start + b"[hidden]" * 40_000]
    await asyncio.sleep(5)
    await team.stop()
    assert await names(team.database) == []


@pytest.mark.sqlite_only
async def test_a_full_disk_costs_only_the_copy_and_a_download_follows_later(team, monkeypatch):
    full = shutil.disk_usage(team.database.parent)._replace(total=2**40, free=folder.RESERVE)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: full)
        linked = team.job()
        threads = [await team.watch(job) for job in (linked, team.job("runpod", "c", inline=True))]
        for thread in threads:
            assert "jobbot's disk is full" in (await thread.ending()).reads
    assert await until(lambda: copied(team, threads[0])) == linked.images


@pytest.mark.sqlite_only
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 999)])
async def test_a_file_that_left_the_folder_or_was_cut_is_downloaded_again(team, damage):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    thread = await team.watch(job := team.job())
    await thread.ending()
    damage(*team.database.parent.glob("jobbot.db-files/*"))
    team.slack.fault = lambda *_: None
    assert await until(lambda: copied(team, thread)) == job.images


@pytest.mark.sqlite_only
async def test_a_backup_holds_a_file_that_is_delivered_while_it_is_made(team, tmp_path):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    thread = await team.watch(job := team.job(endpoint="comfy", inline=True))
    await thread.ending()
    job.forget()
    assert job.images[0][2000:2040] not in b"".join(
        path.read_bytes() for path in team.database.parent.glob("jobbot.db*") if path.is_file()
    )
    with including_files(team.database, copy := tmp_path / "copy.db"):
        with contextlib.closing(sqlite3.connect(team.database)) as source:
            source.execute("VACUUM INTO ?", (str(copy),))
        team.slack.fault = lambda *_: None
        await until(lambda: copied(team, thread))
        await asyncio.sleep(5)
        assert await folder.Folder(team.database).names() == []
    async with open_driver(str(copy)) as restored:
        (name,) = await restored.storage.names()
        assert [piece async for piece in restored.storage.read(name)] == job.images


async def test_one_file_gets_through_a_disk_with_room_for_only_one(tmp_path, monkeypatch):
    storage, disk = folder.Folder(tmp_path / "jobbot.db"), shutil.disk_usage(tmp_path)

    def usage(path):
        used = sum(each.stat().st_size for each in path.iterdir())
        return disk._replace(total=2**40, free=folder.RESERVE + 5 * PIECE - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    together = asyncio.Barrier(3)

    async def pieces():
        yield bytes(PIECE)
        await together.wait()
        for _ in range(4):
            yield bytes(PIECE)

    writes = (storage.write(name, pieces()) for name in "abc")
    assert (await asyncio.gather(*writes, return_exceptions=True)).count(None) == 1


async def test_a_file_that_a_kill_left_unnamed_is_swept_up_after_an_hour(database, clock):
    async with open_store(str(database), clock) as store:
        file = await store.files.write(in_pieces(b"half a picture"))
        await store.reclaim()
    assert await names(database) == [file.name]
    clock.jump(HOUR + 1)
    async with open_store(str(database), clock) as store:
        await store.reclaim()
    assert await names(database) == []


async def test_a_download_that_runs_out_of_time_leaves_no_part_behind(database, clock):
    async def crawl():
        yield b"half a picture"
        limit.reschedule(0)
        await asyncio.sleep(HOUR)

    async with open_store(str(database), clock) as store:
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                await store.files.write(crawl())
    assert await names(database) == []


async def test_a_postgres_with_no_room_for_files_costs_only_the_copy(team):
    if not isinstance(team.database, str):
        pytest.skip("it is about Postgres")
    async with open_driver(team.database) as driver:
        await driver.reader.run(
            """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN RAISE disk_full; END'"""
        )
        await driver.reader.run(
            "CREATE TRIGGER t BEFORE INSERT ON pieces EXECUTE FUNCTION refuse()"
        )
    linked = team.job()
    threads = [await team.watch(job) for job in (linked, team.job("runpod", "c", inline=True))]
    for thread in threads:
        assert "jobbot's disk is full" in (await thread.ending()).reads
    async with open_driver(team.database) as driver:
        await driver.reader.run("DROP TRIGGER t ON pieces")
    assert await until(lambda: copied(team, threads[0])) == linked.images
