"""Jobs whose text is streamed."""

import asyncio
import re

from jobbot.core.snapshot import State
from jobbot.testing.backends import Scripted
from jobbot.testing.slack import Fault
from tests.flows.test_endings import BLUE, RED, encoded
from tests.flows.test_results import shown
from tests.team import FOREVER, until

WORDS = [f"word{number} " for number in range(40)]
TEXT = "".join(WORDS).strip()


def streaming(team, **plan):
    return team.job(endpoint="llm", **{"chunks": WORDS, "running": 20, "images": 0} | plan)


async def whole(thread):
    """All that the thread says once it has ended."""
    await thread.ending()
    return "\n".join(reply.reads for reply in thread.replies)


async def test_the_text_grows_in_the_thread_and_ends_whole(team):
    thread = await team.watch(streaming(team))
    assert "drains" in thread.card.reads
    (growing,) = await until(lambda: thread.replies)
    assert "word39" not in growing.reads

    ending = await thread.ending()
    assert thread.replies == [growing, ending]
    assert TEXT in growing.reads
    assert "word0" not in ending.reads
    assert "No output" not in ending.reads
    assert "incomplete" not in growing.reads + ending.reads


async def test_only_the_stream_form_reads_the_stream(team):
    job = streaming(team)
    await (await team.watch(text=f"runpod llm {job.id}")).ending()
    assert job.actions == []


async def test_asking_for_the_stream_of_a_watched_job_uses_its_thread(team):
    job = streaming(team)
    thread = await team.watch(text=f"runpod llm {job.id}")
    assert "already being watched" in await team.type(job.words)
    assert TEXT in await whole(thread)


async def test_the_stream_of_a_job_that_has_ended_is_still_read(team):
    job = streaming(team, running=0)
    plain = await team.watch(text=f"runpod llm {job.id}")
    await plain.ending()
    assert TEXT in await whole(await team.watch(job))
    assert len(plain.endings) == 1


async def test_a_clean_restart_loses_nothing(team):
    thread = await team.watch(streaming(team))
    await asyncio.sleep(5.1)
    await team.restart()
    reads = await whole(thread)
    assert TEXT in reads
    assert "incomplete" not in reads


async def test_a_lost_read_is_owned_up_to(team):
    job = streaming(team)
    thread = await team.watch(job)
    job.script(Scripted(cut=True))
    ending = await thread.ending()
    assert TEXT not in await whole(thread)
    assert "possibly incomplete" in ending.reads


async def test_a_read_that_was_turned_away_loses_nothing(team):
    job = streaming(team)
    job.script(Scripted(429, b"{}"))
    assert "incomplete" not in (await (await team.watch(job)).ending()).reads


async def test_a_failed_stream_gives_its_error_and_its_text(team):
    job = streaming(team, ends=State.FAILED, error="context is too long")
    thread = await team.watch(job)
    ending = await thread.ending()
    assert "failed" in ending.text
    assert "context is too long" in ending.reads
    assert TEXT in await whole(thread)


async def test_a_long_stream_also_comes_whole_as_a_file(team):
    chunks = [f"{number:04} " * 50 for number in range(100)]
    thread = await team.watch(streaming(team, chunks=chunks))
    await thread.ending()
    (file,) = team.slack.files.values()
    assert file.data.decode() == "".join(chunks).strip()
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
    assert "key [hidden] end" in thread.replies[0].reads
    assert key not in await whole(thread)


async def test_files_and_fields_in_chunks_survive_a_restart_and_reach_a_second_watch(team):
    chunks = [{"image": encoded(RED)}, {"voice_id": "v-77"}, *WORDS[:6], {"image": encoded(BLUE)}]
    job = streaming(team, chunks=chunks)
    thread = await team.watch(job)
    await asyncio.sleep(7.1)
    await team.restart()
    first = await thread.ending()
    second = await (await team.watch(job, channel=team.slack.add_channel("b"))).ending()
    for ending in first, second:
        assert shown(team, ending) == [RED, BLUE]
        assert "v-77" in ending.reads


async def test_a_job_that_is_forgotten_still_shows_what_it_streamed(team):
    job = streaming(team, chunks=[{"image": encoded(RED)}, {"voice_id": "v-77"}], running=FOREVER)
    thread = await team.watch(job)
    await asyncio.sleep(6)
    job.forget()
    ending = await thread.ending()
    assert "expired" in ending.text
    assert shown(team, ending) == [RED]
    assert "v-77" in ending.reads


async def test_a_stream_read_after_the_ending_does_not_mix_up_the_files(team):
    job = streaming(team, chunks=[{"image": encoded(RED)}], output={"image": encoded(BLUE)})
    assert shown(team, await (await team.watch(text=f"runpod llm {job.id}")).ending()) == [BLUE]
    assert shown(team, await (await team.watch(job)).ending()) == [RED, BLUE]


async def test_a_progress_chunk_moves_the_bar_and_it_stays(team):
    chunks = [{"step": 5, "total": 20}, *WORDS]
    thread = await team.watch(streaming(team, chunks=chunks, running=FOREVER))
    await until(lambda: "25%" in thread.card.reads)
    await asyncio.sleep(20)
    assert "25%" in thread.card.reads


async def test_an_event_split_between_reads_is_joined(team):
    event = 'data: {"choices": [{"delta": {"content": "High tide"}}]}\n\n'
    reads = await whole(await team.watch(streaming(team, chunks=[event[:44], event[44:]])))
    assert "High tide" in reads
    assert "choices" not in reads


async def test_a_watcher_without_the_stream_gets_the_text_in_the_ending(team):
    job = streaming(team)
    await team.watch(job)
    plain = await team.watch(text=f"runpod llm {job.id}", channel=team.slack.add_channel("b"))
    assert TEXT in (await plain.ending()).reads


async def test_a_job_with_no_output_suggests_a_command_that_reads_its_stream(team):
    job = streaming(team, running=0)
    ending = await (await team.watch(text=f"runpod llm {job.id}")).ending()
    (command,) = re.findall("`@jobbot (.*)`", ending.reads)
    reads = await whole(await team.watch(text=command))
    assert TEXT in reads
    assert "no output" not in reads.lower()


async def test_the_whole_text_follows_a_thread_that_has_moved(team):
    thread = await team.watch(streaming(team))
    await until(lambda: thread.replies)
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if method == "chat.update" else None
    team.slack.archive(team.channel)
    direct = await until(lambda: team.slack.bot_dm(team.ada))
    moved = await team.thread(direct)
    await moved.ending()
    team.slack.fault = lambda *_: None
    await until(lambda: any(TEXT in reply.reads for reply in moved.replies))
