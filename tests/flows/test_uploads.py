"""How soon files reach Slack, with its latency, its processing and its rate limits."""

import asyncio
import io
import zipfile

import pytest

from jobbot.core.clock import HOUR
from jobbot.testing.backends import Scripted
from jobbot.testing.backends.samples import photo, tint, tints_in
from jobbot.testing.slack import Fault
from tests.team import FOREVER, until

LATENCY, PROCESSING = 0.2, 1.7
FLOOR = 5 * LATENCY + PROCESSING  # the download, three upload calls and the post


def far_away(team):
    team.slack.latency = team.backends.files.latency = LATENCY
    team.slack.processing_delay = PROCESSING


def job_of(team, numbers, **plan):
    urls = [team.backends.host(f"{n}.png", photo(n, side=32), "image/png") for n in numbers]
    return team.job(output={"images": urls}, **plan)


def pictures(team, message):
    return [team.slack.files[each] for each in message.images if each in team.slack.files]


def seen(team, channels):
    """The tints of the photos that are shown, alone or on a sheet."""
    posts = [post for channel in set(channels) for post in team.posts(channel)]
    posts += [reply for post in posts for reply in team.slack.replies(post)]
    return {each for post in posts for f in pictures(team, post) for each in tints_in(f.data)}


async def burst(team, channels, each):
    """End one job in each of the channels at once. Returns their threads."""
    jobs = [
        job_of(team, range(n * each, (n + 1) * each), running=FOREVER) for n in range(len(channels))
    ]
    threads = [await team.watch(job, channel=c) for job, c in zip(jobs, channels, strict=True)]
    far_away(team)
    for job in jobs:
        job.finish()
    return threads


@pytest.mark.parametrize(("count", "most"), [(1, 1.15 * FLOOR), (10, 1.4 * FLOOR)])
async def test_an_ending_and_its_pictures_take_little_more_than_the_floor(team, count, most):
    far_away(team)
    job = job_of(team, range(count))
    ending = await (await team.watch(job)).ending()
    assert [file.data for file in pictures(team, ending)] == [photo(n, 32) for n in range(count)]
    assert float(ending.ts) - job.polls[0] <= most
    assert len(team.calls("files.info")) <= 4 + 2 * count


@pytest.mark.parametrize(("spread", "each", "most"), [(False, 1, 35), (True, 4, 45)])
@pytest.mark.slow
async def test_fifty_jobs_that_end_together_are_all_seen_soon(team, spread, each, most):
    channels = [team.slack.add_channel(f"c{n}") if spread else team.channel for n in range(50)]
    await burst(team, channels, each)
    await asyncio.sleep(most)
    assert seen(team, channels) == set(map(tint, range(50 * each)))
    assert "ratelimited" not in dict(map(reversed, team.slack.calls))


async def test_in_a_burst_the_originals_follow_each_sheet_once_across_a_restart(team, monkeypatch):
    monkeypatch.setattr("jobbot.results.uploader.BURST", 12)
    await team.restart()
    threads = await burst(team, [team.slack.add_channel(f"c{n}") for n in range(3)], 8)
    await until(lambda: all(thread.endings for thread in threads))
    await team.restart()
    await asyncio.sleep(60)
    sheets = [thread for thread in threads if len(thread.endings[0].images) == 1]
    assert len(sheets) >= 2
    assert "The full-size pictures follow in a reply." in sheets[0].endings[0].reads
    for number, thread in enumerate(threads):
        (ending,) = thread.endings
        files = [file for reply in thread.replies for file in pictures(team, reply)]
        originals = [file.data for file in files if file.name != "pictures.jpg"]
        assert sorted(originals) == sorted(photo(8 * number + n, 32) for n in range(8))
        assert not ending.broken


async def test_a_fold_shows_all_of_a_jobs_pictures_when_there_is_no_sheet(team):
    await burst(team, [team.channel] * 24, 2)
    await asyncio.sleep(14)
    assert [post for post in team.posts() if post.images]
    assert seen(team, [team.channel]) == set(map(tint, range(48)))


async def test_a_fold_whose_pictures_are_refused_goes_without_them(team):
    def forbid_files(method, args):
        shows_a_file = method == "chat.postMessage" and "slack_file" in str(args)
        return "slack_connect_file_link_sharing_blocked" if shows_a_file else None

    team.slack.fault = forbid_files
    await burst(team, [team.channel] * 30, 1)
    assert await until(lambda: [p for p in team.posts() if "too fast for a post each" in p.text])


@pytest.mark.parametrize(("jobs", "uploads"), [(1, 2), (2, 3)], ids=["pictures", "bundles"])
async def test_watches_that_end_together_share_each_upload(team, jobs, uploads):
    watched = [job_of(team, [2 * n, 2 * n + 1], running=FOREVER) for n in range(jobs)]
    threads = [await team.watch(*watched, channel=team.slack.add_channel(c)) for c in "abc"]
    far_away(team)
    for job in watched:
        job.finish()
    assert len({tuple((await thread.ending()).images) for thread in threads}) == 1
    assert len(team.slack.files) == uploads


async def test_a_429_repeats_one_call_and_not_the_upload(team):
    faults = iter([Fault.RATE_LIMIT])
    team.slack.fault = lambda method, _: next(faults, None) if "complete" in method else None
    ending = await (await team.watch(job_of(team, [0]))).ending()
    assert (len(pictures(team, ending)), len(team.slack.files)) == (1, 1)


async def test_a_file_that_keeps_failing_holds_back_no_other(team):
    videos = [b"\0\0\0\x18ftypmp42" + bytes(size) for size in (100, 200)]
    urls = [team.backends.host(f"{n}.mp4", video) for n, video in enumerate(videos)]
    stuck = str(len(videos[0]))
    team.slack.fault = lambda _, args: Fault.SERVER_ERROR if args.get("length") == stuck else None
    thread = await team.watch(team.job(output={"videos": urls}))
    await thread.ending()
    assert [file.data for reply in thread.replies for file in reply.files] == videos[1:]
    team.slack.fault = lambda *_: None
    await asyncio.sleep(70)
    assert [file.data for reply in thread.replies for file in reply.files] == videos[::-1]


@pytest.mark.parametrize("fault", [Scripted(503), Scripted(delay=HOUR)], ids=["down", "slow"])
async def test_a_batchs_late_picture_gets_a_sheet_and_a_zip_of_its_own(team, fault):
    team.backends.fault = lambda request: fault if request.path.endswith("/1.png") else None
    thread = await team.watch(*(job_of(team, [n]) for n in range(3)))
    ending = await thread.ending()
    (sheet,) = pictures(team, ending)
    assert set(tints_in(sheet.data)) == {tint(0), tint(2)}
    assert "Still copying" in ending.reads

    team.backends.fault = lambda _: None
    await asyncio.sleep(120)
    assert seen(team, [team.channel]) == set(map(tint, range(3)))
    zips = [f for reply in thread.replies for f in reply.files if f.name.endswith(".zip")]
    names = [zipfile.ZipFile(io.BytesIO(file.data)).namelist() for file in zips]
    assert [[name[:3] for name in each] for each in names] == [["001", "003"], ["002"]]
    assert "not copied" not in ending.reads
    assert "Still copying" not in ending.reads


async def test_zips_take_turns_on_the_disk_across_messages(team, monkeypatch):
    monkeypatch.setattr("jobbot.results.uploader.TEMPORARY_BYTES", 1)
    await team.restart()
    far_away(team)
    asked_at = []
    team.slack.fault = lambda _, args: (
        asked_at.append(team.clock()) if args.get("filename") == "originals.zip" else None
    )
    jobs = [job_of(team, [n], running=FOREVER) for n in range(4)]
    for name, some in ("a", jobs[:2]), ("b", jobs[2:]):
        await team.watch(*some, channel=team.slack.add_channel(name))
    for job in jobs:
        job.finish()
    await until(lambda: len(asked_at) == 2)
    assert asked_at[1] - asked_at[0] > PROCESSING
