"""Jobs whose text is streamed."""

import asyncio

from jobbot.core.snapshot import State
from jobbot.testing.backends import Scripted
from tests.team import FOREVER, until

WORDS = [f"word{number} " for number in range(40)]
TEXT = "".join(WORDS).strip()


def streaming(team, **plan):
    return team.job(endpoint="llm", **{"chunks": WORDS, "running": 20, "images": 0} | plan)


async def test_the_text_grows_in_the_thread_and_ends_whole(team):
    thread = await team.watch(streaming(team))
    assert "drains" in thread.card.reads
    (growing,) = await until(lambda: thread.replies)
    assert "word39" not in growing.reads

    ending = await thread.ending()
    assert thread.replies == [growing, ending]
    assert TEXT in growing.reads
    assert TEXT in ending.reads
    assert "incomplete" not in growing.reads + ending.reads


async def test_only_the_stream_form_reads_the_stream(team):
    job = streaming(team)
    await (await team.watch(text=f"runpod llm {job.id}")).ending()
    assert job.actions == []


async def test_asking_for_the_stream_of_a_watched_job_uses_its_thread(team):
    job = streaming(team)
    thread = await team.watch(text=f"runpod llm {job.id}")
    assert "already being watched" in await team.type(job.words)
    assert TEXT in (await thread.ending()).reads


async def test_the_stream_of_a_job_that_has_ended_is_still_read(team):
    job = streaming(team, running=0)
    plain = await team.watch(text=f"runpod llm {job.id}")
    await plain.ending()
    assert TEXT in (await (await team.watch(job)).ending()).reads
    assert len(plain.endings) == 1


async def test_a_clean_restart_loses_nothing(team):
    thread = await team.watch(streaming(team))
    await asyncio.sleep(5.1)
    await team.restart()
    ending = await thread.ending()
    assert TEXT in ending.reads
    assert "incomplete" not in ending.reads


async def test_a_lost_read_is_owned_up_to(team):
    job = streaming(team)
    thread = await team.watch(job)
    job.script(Scripted(cut=True))
    ending = await thread.ending()
    assert TEXT not in ending.reads
    assert "possibly incomplete" in ending.reads


async def test_a_read_that_was_turned_away_loses_nothing(team):
    job = streaming(team)
    job.script(Scripted(429, b"{}"))
    assert "incomplete" not in (await (await team.watch(job)).ending()).reads


async def test_a_failed_stream_gives_its_error_and_its_text(team):
    job = streaming(team, ends=State.FAILED, error="context is too long")
    ending = await (await team.watch(job)).ending()
    assert "failed" in ending.text
    assert "context is too long" in ending.reads
    assert TEXT in ending.reads


async def test_a_long_stream_also_comes_whole_as_a_file(team):
    chunks = [f"{number:04} " * 50 for number in range(100)]
    thread = await team.watch(streaming(team, chunks=chunks))
    await thread.ending()
    (file,) = team.slack.files.values()
    assert file.data.decode() == "".join(chunks)
    assert file.shares


async def test_unwatching_stops_the_draining_but_not_another_channels_watch(team):
    job = streaming(team, running=FOREVER)
    await team.watch(job)
    other = team.slack.add_channel("other")
    plain = await team.watch(text=f"runpod llm {job.id}", user=team.grace, channel=other)
    await team.type(f"unwatch {job.id}")
    await asyncio.sleep(5)
    reads = len(job.actions)
    job.finish()
    await plain.ending()
    assert len(job.actions) == reads


async def test_a_key_split_across_chunks_stays_hidden(team):
    key = team.backends.env["RUNPOD_API_KEY"]
    thread = await team.watch(streaming(team, chunks=["key ", key[:6], key[6:], " end"]))
    await thread.ending()
    assert all("[hidden]" in reply.reads for reply in thread.replies)
