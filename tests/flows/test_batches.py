"""Watches with many jobs."""

import asyncio
import csv
import io
import zipfile

import pytest

from jobbot.testing.backends import Scripted
from tests.team import FOREVER, until


def files(message):
    return {file.name: file.data for file in message.files}


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


async def test_a_batch_is_one_card_and_one_ending_with_sheets_originals_and_a_list(team):
    good = [team.job(running=10 + number) for number in range(27)]
    bad = [team.failing(f"CUDA out of memory: {size} MiB") for size in (512, 2048)]
    jobs = [*bad, *good, team.failing("=HYPERLINK(1)")]
    thread = await team.watch(*jobs)
    await until(lambda: "3 failed" in thread.card.reads and "running" in thread.card.reads)

    ending = await thread.ending()
    assert ending.text == f"⚠️ <@{team.ada}> 30 RunPod jobs ended: 27 succeeded, 3 failed."
    assert f"*2 failed:* #1 `{bad[0].id[:8]}`, #2 `{bad[1].id[:8]}`" in ending.reads
    assert (len(ending.images), ending.buttons) == (2, ["Retry failed"])
    assert "30 of 30" in thread.card.reads
    assert (len(team.posts()), len(thread.replies)) == (1, 2)

    shared = files(thread.replies[1])
    archive = zipfile.ZipFile(io.BytesIO(shared["originals.zip"]))
    assert {name[:12]: archive.read(name) for name in archive.namelist()} == {
        f"{number:03}-{job.id[:8]}": job.images[0] for number, job in enumerate(good, 3)
    }
    listed = rows(shared["jobs.csv"])
    assert [row["id"].lstrip("'") for row in listed] == [job.id for job in jobs]
    assert (listed[2]["state"], listed[2]["links"]) == ("succeeded", good[0].image_urls[0])
    assert listed[-1]["error"] == "'=HYPERLINK(1)"


async def test_retry_failed_retries_only_those_and_ends_once_more(team):
    good, bad = team.job(), [team.failing(running=seconds) for seconds in (0, 5, 9)]
    thread = await team.watch(good, *bad)
    await team.press(await thread.ending(), "Retry failed")
    await asyncio.sleep(60)
    assert (good.actions, [job.actions for job in bad]) == ([], [["retry"]] * 3)
    _, second = thread.endings
    assert second.text.endswith("4 RunPod jobs ended: 4 succeeded.")
    archive = zipfile.ZipFile(io.BytesIO(files(thread.replies[-1])["originals.zip"]))
    assert [name[:3] for name in archive.namelist()] == ["002", "003", "004"]


async def test_stragglers_do_not_hold_up_the_rest(team):
    slow = team.job(running=FOREVER)
    thread = await team.watch(slow, *(team.job() for _ in range(5)))
    await asyncio.sleep(200)
    meanwhile, _ = thread.replies
    assert meanwhile.text == "⏳ Results so far of 6 RunPod jobs: 5 succeeded, 1 running."
    assert (len(meanwhile.images), thread.endings) == (1, [])
    slow.finish()
    assert "6 succeeded" in (await thread.ending()).text
    assert len(thread.replies) == 4


async def test_results_are_fetched_before_their_links_die(team):
    early, late = team.job(), team.job(running=30, images=0)
    thread = await team.watch(early, late)
    await asyncio.sleep(5)
    team.backends.fault = lambda request: Scripted(403) if ".jp" in request.path else None
    await team.restart()
    await thread.ending()
    archive = zipfile.ZipFile(io.BytesIO(files(thread.replies[-1])["originals.zip"]))
    assert [archive.read(name) for name in archive.namelist()] == early.images
    assert early.images[0][2000:2040] not in team.on_disk()


async def test_an_unknown_id_does_not_spoil_a_batch(team):
    job = team.job()
    thread = await team.watch(text=f"{job.words}, 0badc0de{job.id[8:]}")
    assert (await thread.ending()).text.endswith("1 succeeded, 1 not found.")


async def test_cancel_stops_every_unfinished_job(team):
    done, running = team.job(), [team.job(running=FOREVER) for _ in range(3)]
    thread = await team.watch(done, *running)
    await asyncio.sleep(3)
    await team.press(thread.card, "Cancel")
    assert (await thread.ending()).text.endswith("1 succeeded, 3 cancelled.")
    assert done.actions == []


async def test_unwatching_one_job_lets_the_rest_of_the_batch_end(team):
    slow = team.job(running=FOREVER)
    thread = await team.watch(team.job(), slow, team.job())
    assert "rest of its thread goes on" in await team.type(f"unwatch {slow.id[:8]}")
    assert (await thread.ending()).text.endswith("2 RunPod jobs ended: 2 succeeded.")


@pytest.mark.slow
async def test_500_jobs_are_taken_and_501_are_not(team):
    jobs = [team.job(images=0, text="done") for _ in range(501)]
    assert "500" in await team.type("seedream " + " ".join(job.id for job in jobs))
    thread = await team.watch(*jobs[:500])
    assert (await thread.ending()).text.endswith("500 succeeded.")
    assert len(rows(files(thread.replies[-1])["jobs.csv"])) == 500
