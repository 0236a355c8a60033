"""ComfyUI's socket, which brings news sooner and is never needed."""

import asyncio
import re

from jobbot.tracker.recorder import Recorder
from tests.team import FOREVER, until


def connections(team):
    return [path for _, path in team.backends.requests if path.startswith("/comfyui/ws")]


async def send(team, kind, **data):
    (socket,) = team.backends.comfyui.sockets
    await socket.send_json({"type": kind, "data": data})


async def running_job(team):
    job = team.job("comfyui", running=FOREVER)
    thread = await team.watch(job)
    await until(lambda: team.backends.comfyui.sockets and "Running" in thread.card.reads)
    return job, thread


async def test_an_ending_is_polled_for_as_soon_as_the_queue_changes(team):
    job, thread = await running_job(team)
    await asyncio.sleep(100)  # polls are by now far apart
    polls = len(job.polls)
    await until(lambda: job.polls[polls:])
    job.finish()
    await asyncio.sleep(0.6)
    assert job.polls[-1] >= job.ended_at
    assert "finished" in (await thread.ending()).reads


async def test_a_server_has_one_socket_with_no_client_id_and_only_while_it_has_jobs(team):
    assert not connections(team)
    threads = [await team.watch(team.job("comfyui", running=20, client_id="ada")) for _ in "ab"]
    await threads[1].ending()
    assert connections(team) == ["/comfyui/ws"]
    await until(lambda: not team.backends.comfyui.sockets, 90)
    await running_job(team)


async def test_a_feed_looks_as_soon_as_the_queue_changes_and_shares_the_socket(team):
    await team.type("feed comfyui", team.admin)
    await asyncio.sleep(5)
    for _ in range(4):  # at different moments between the usual looks
        job = team.job("comfyui", running=FOREVER)
        await asyncio.sleep(0.9)
        assert job.polls
        await asyncio.sleep(3)
    assert connections(team) == ["/comfyui/ws"]

    await team.type("feed off", team.admin)
    await asyncio.sleep(2)
    await send(team, "progress", value=1, max=4, prompt_id=job.id, node="3")
    await until(lambda: any("25%" in post.reads for post in team.posts()))


async def test_a_flood_of_frames_makes_few_polls_and_writes(team, monkeypatch):
    job, thread = await running_job(team)
    writes, write = [], Recorder.progress_pushed
    monkeypatch.setattr(Recorder, "progress_pushed", lambda *a: writes.append(a) or write(*a))
    polls = len(job.polls)
    for step in range(1, 201):
        await send(team, "status", status={"exec_info": {"queue_remaining": 1}})
        await send(team, "progress", value=step, max=400, prompt_id=job.id, node="3")
        await send(team, "progress", value=step, max=400, prompt_id="unwatched", node="3")
        await asyncio.sleep(0.02)
    assert len(job.polls) - polls <= 8
    await until(lambda: "50%" in thread.card.reads)
    assert len(writes) <= 4


async def test_previews_and_nonsense_change_nothing(team):
    job, thread = await running_job(team)
    (socket,) = team.backends.comfyui.sockets
    await socket.send_bytes(bytes(500_000))
    for text in "", "[]", "{", '{"type": "progress", "data": 1}', "[" * 50_000:
        await socket.send_str(text)
    await send(team, "execution_success", prompt_id=job.id)
    await send(team, "progress", value=1, max=4, prompt_id=job.id, node="3")
    await until(lambda: "25%" in thread.card.reads)
    assert len(connections(team)) == 1 and not thread.endings


async def test_a_closed_socket_is_opened_again(team):
    thread = await team.watch(team.job("comfyui", running=60))
    await until(lambda: team.backends.comfyui.sockets)
    await team.backends.comfyui.sockets[0].close()
    await until(lambda: re.search(r"[4-9]\d%", thread.card.reads))
    assert len(connections(team)) == 2


async def test_a_server_with_no_socket_is_seldom_asked_and_loses_nothing(team, caplog):
    team.backends.comfyui.has_socket = False
    thread = await team.watch(team.job("comfyui", running=100))
    assert "finished" in (await thread.ending(150)).reads
    assert len(connections(team)) <= 7
    assert not [each for each in caplog.records if each.levelname in ("WARNING", "ERROR")]
