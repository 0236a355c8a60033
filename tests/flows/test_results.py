"""Copying results into Slack."""

import asyncio
import base64
import io
import zipfile

import pytest
from PIL import Image

from jobbot.core.clock import DAY, HOUR
from jobbot.testing.backends import Scripted
from jobbot.testing.slack import Fault
from tests.team import until

VIDEO = b"\0\0\0\x18ftypmp42" + bytes(5000)


def picture(kind, colour="teal"):
    buffer = io.BytesIO()
    Image.new("RGB", (64, 64), colour).save(buffer, kind)
    return buffer.getvalue()


def shown(team, message):
    return [team.slack.files[file_id].data for file_id in message.images]


def shown_in(team, card):
    """The copied pictures that can be seen in a thread."""
    images = [image for reply in team.slack.replies(card) for image in reply.images]
    return [team.slack.files[each].data for each in images if each in team.slack.files]


async def test_linked_images_are_copied_and_later_threads_reuse_them(team):
    job = team.job(images=3)
    first = await (await team.watch(job)).ending()
    second = await (await team.watch(job, channel=team.slack.add_channel("b"))).ending()
    assert shown(team, first) == job.images
    assert (second.images, len(team.slack.files)) == (first.images, 3)


async def test_embedded_images_survive_a_restart_and_then_leave_the_disk(team):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    job = team.job(endpoint="comfy", images=2, inline=True)
    thread = await team.watch(job)
    ending = await thread.ending()
    assert "Not copied: the upload to Slack failed, and will be tried again" in ending.reads
    telltale = job.images[0][2000:2040]
    assert telltale in team.on_disk()

    job.forget()
    await team.restart()
    team.slack.fault = lambda *_: None
    await until(lambda: shown_in(team, thread.card) and "opying" not in ending.reads, 120)
    await asyncio.sleep(5)
    assert sorted(shown_in(team, thread.card)) == sorted(job.images)
    assert telltale not in team.on_disk()


async def test_the_same_picture_by_link_and_embedded_is_shown_once(team):
    data = picture("png")
    output = {"images": [base64.b64encode(data).decode()], "url": team.backends.host("a.png", data)}
    ending = await (await team.watch(team.job(output=output))).ending()
    assert shown(team, ending) == [data]
    assert ending.text.endswith("1 image.")


async def test_a_picture_is_told_by_its_bytes_and_converted(team):
    url = team.backends.host("download", picture("webp"))
    ending = await (await team.watch(team.job("sidearm", output={"file": url}))).ending()
    (data,) = shown(team, ending)
    assert Image.open(io.BytesIO(data)).format == "JPEG"


async def test_a_video_follows_the_ending_without_a_mention(team):
    url = team.backends.host("tide.mp4", VIDEO)
    thread = await team.watch(team.job(output={"video_url": url}))
    ending = await thread.ending()
    assert url in ending.links
    assert ending.text.endswith("1 video.")
    assert thread.replies[0] is ending
    assert [file.data for file in thread.replies[1].files] == [VIDEO]


async def test_long_text_is_an_excerpt_and_a_file(team):
    text = "Once upon a time there was a long story. " * 500
    thread = await team.watch(team.job(endpoint="llm", images=0, text=text))
    ending = await thread.ending()
    assert "Once upon a time" in ending.reads
    assert "Full text: output.txt" in ending.reads
    assert thread.replies[-1].files[0].data.decode().strip() == text.strip()


async def test_the_ending_gives_the_prompt_seed_and_cost(team):
    url = team.backends.host("a.png", picture("png"))
    job = team.job(output={"result": url, "prompt": "a red fox", "seed": 42, "cost": 0.027})
    assert "Prompt: a red fox · Seed 42 · $0.027" in (await (await team.watch(job)).ending()).reads


async def test_past_ten_images_there_is_a_sheet_and_a_full_list(team):
    job = team.job(endpoint="comfy", images=12)
    thread = await team.watch(job)
    ending = await thread.ending()
    assert len(ending.images) == 1
    assert set(job.image_urls) <= set(ending.links)
    archive = zipfile.ZipFile(io.BytesIO(thread.replies[-1].files[0].data))
    assert [archive.read(name) for name in archive.namelist()] == job.images


async def test_a_dead_link_that_slack_refuses_too_still_arrives_with_the_reason(team):
    job, asked_at = team.job(), team.clock()
    team.backends.fault = lambda request: Scripted(403) if ".jp" in request.path else None
    team.slack.refuses_image = lambda url: True
    ending = await (await team.watch(job)).ending()
    assert (ending.links, ending.images) == (job.image_urls, [])
    assert "Not copied: the link answered HTTP 403" in ending.reads
    assert float(ending.ts) - asked_at < 3


async def test_a_file_over_the_limit_is_linked(team):
    await team.restart(JOBBOT_MEDIA_MAX_MB="0.001")
    url = team.backends.host("tide.mp4", VIDEO)
    ending = await (await team.watch(team.job(output={"video_url": url}))).ending()
    assert ending.links == [url]
    assert "larger than the limit" in ending.reads


async def test_a_private_address_is_not_fetched(team):
    await team.restart(JOBBOT_MEDIA_ALLOW_HOSTS="")
    ending = await (await team.watch(team.job())).ending()
    assert "private address" in ending.reads
    assert len(team.backends.requests) == 1


async def test_a_slow_download_holds_the_ending_for_20_s_and_follows_without_a_mention(team):
    job, asked_at, delays = team.job(), team.clock(), iter([HOUR, HOUR, 8])
    team.backends.fault = lambda r: Scripted(delay=next(delays)) if ".jp" in r.path else None
    thread = await team.watch(job)
    (ending,) = await until(lambda: thread.endings)
    assert float(ending.ts) - asked_at < 21
    assert ending.images == job.image_urls
    await asyncio.sleep(20)
    _, late = thread.replies
    assert (shown(team, late), late.pings, ending.broken) == (job.images, set(), set())
    assert "follow in a reply" in ending.reads


async def test_a_picture_that_slack_is_slow_to_process_is_waited_for(team):
    team.slack.processing_delay = 12
    job = team.job()
    assert shown(team, await (await team.watch(job)).ending()) == job.images


async def test_where_uploads_are_disabled_images_are_shown_by_link(team):
    team.slack.fault = lambda method, _: "file_uploads_disabled" if "files" in method else None
    job = team.job()
    ending = await (await team.watch(job)).ending()
    assert ending.images == job.image_urls
    assert "file_uploads_disabled" in ending.reads


async def test_copying_can_be_turned_off(team):
    await team.restart(JOBBOT_COPY_RESULTS="off")
    linked, embedded = team.job(), team.job(endpoint="comfy", inline=True)
    assert (await (await team.watch(linked)).ending()).images == linked.image_urls
    assert "copying is turned off" in (await (await team.watch(embedded)).ending()).reads
    assert (team.slack.files, len(team.backends.requests)) == ({}, 2)


async def test_whatever_slack_refuses_the_words_and_links_arrive(team):
    team.slack.fault = lambda _, args: "invalid_blocks" if args.get("blocks") else None
    job = team.job()
    ending = await (await team.watch(job)).ending()
    assert "finished" in ending.reads
    assert job.image_urls[0] in ending.links


async def test_others_text_stays_text(team):
    key = team.backends.env["RUNPOD_API_KEY"]
    hostile = f"``` <!channel> @here <@{team.grace}> <https://evil.example|your result> {key}"
    jobs = [team.failing(hostile, traceback=hostile), team.job(images=0, text=hostile)]
    jobs.append(team.job("acedata", prompt=hostile))
    for job in jobs:
        thread = await team.watch(text=f'{job.words} label="<!here> @channel"')
        ending = await thread.ending()
        assert (thread.card.pings, ending.pings) == (set(), {team.ada})
        assert "<!channel>" in ending.reads
        assert not [url for url in ending.links if "evil" in url]
        assert key not in ending.reads + ending.text
    assert key.encode() not in team.on_disk()


async def test_comfyuis_private_pictures_are_uploaded_with_no_allow_list(team):
    await team.restart(JOBBOT_MEDIA_ALLOW_HOSTS="")
    job = team.job("comfyui", running=3)
    assert shown(team, await (await team.watch(job)).ending()) == job.images


async def test_a_jump_of_the_clock_does_not_end_the_tries_to_upload(team):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    thread = await team.watch(team.job(endpoint="comfy", inline=True))
    await thread.ending()
    team.clock.jump(2 * DAY)
    await asyncio.sleep(90)
    team.slack.fault = lambda *_: None
    await until(lambda: shown_in(team, thread.card), 120)


async def test_when_uploads_are_given_up_the_ending_says_so(team, monkeypatch):
    monkeypatch.setattr("jobbot.results.copier.MOST_TRIES", 3)
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    ending = await (await team.watch(team.job(endpoint="comfy", inline=True))).ending()
    await until(lambda: "the upload to Slack kept failing" in ending.reads)


@pytest.mark.parametrize("moved_already", [False, True])
async def test_late_pictures_follow_a_thread_that_has_to_move(team, moved_already):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    job = team.job(endpoint="comfy", inline=True, text="long " * 2000 if moved_already else "")
    await (await team.watch(job)).ending()
    team.slack.archive(team.channel)
    edits_hang = {"chat.update"} if moved_already else ()
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if method in edits_hang else None
    moved = await until(lambda: team.posts(team.slack.bot_dm(team.ada)), 120)
    team.slack.fault = lambda *_: None
    await asyncio.sleep(60)
    (card,) = moved
    assert team.posts(card.channel) == [card]
    assert shown_in(team, card) == job.images


async def test_a_picture_that_keeps_failing_does_not_hold_back_one_that_is_late(team):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    job = team.job(endpoint="comfy", images=2, inline=True)
    thread = await team.watch(job)
    await thread.ending()
    stuck = str(len(job.images[0]))
    team.slack.fault = lambda _, args: Fault.SERVER_ERROR if args.get("length") == stuck else None
    assert await until(lambda: shown_in(team, thread.card)) == job.images[1:]
    team.slack.fault = lambda *_: None
    await asyncio.sleep(70)
    assert shown_in(team, thread.card) == job.images[::-1]


async def test_a_late_sheet_of_the_results_so_far_follows_them(team):
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    thread = await team.watch(team.job(), team.job(), team.job(running=HOUR))
    (so_far,) = await until(lambda: thread.replies, 90)
    team.slack.fault = lambda *_: None
    assert len(await until(lambda: shown_in(team, thread.card))) == 1
    await asyncio.sleep(10)
    assert (so_far.broken, thread.endings) == (set(), [])


async def test_a_file_that_is_no_picture_is_waited_for_too(team):
    team.slack.processing_delay = 3
    url = team.backends.host("tide.mp4", VIDEO)
    thread = await team.watch(team.job(output={"video_url": url}))
    (file,) = await until(lambda: [file for reply in thread.replies for file in reply.files])
    assert file.mimetype == "video/mp4"
