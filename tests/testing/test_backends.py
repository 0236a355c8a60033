"""The real backends and client against the stand-ins, over real HTTP."""

import asyncio
import io
import math

import aiohttp
import pytest
from PIL import Image

from jobbot.backends.registry import BUILT_IN, Backends
from jobbot.core.clock import DAY, MINUTE
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.core.snapshot import State, Stream
from jobbot.net.client import BackendClient
from jobbot.net.downloads import Downloader
from jobbot.testing.backends import BackendStandIns, Plan, Scripted
from jobbot.testing.backends.finedata import FineData
from jobbot.testing.backends.pictures import landscape
from jobbot.testing.backends.sidearm import Sidearm
from tests.net.raw_server import joined

every_backend = pytest.mark.parametrize("name", [backend.name for backend in BUILT_IN])


@pytest.fixture
async def stand_ins(clock):
    async with BackendStandIns(clock) as running:
        yield running


@pytest.fixture
async def ask(stand_ins):
    backends = Backends.from_env(stand_ins.env)
    async with BackendClient(Scrubber(backends.secrets)) as client:

        async def ask(method, job, argument=None, **more):
            exchange = getattr(backends.get(job.key.backend), method)
            return await client.run(exchange(argument or job.key, **more))

        yield ask


@every_backend
async def test_a_job_follows_its_plan(stand_ins, ask, name):
    job = stand_ins.submit(name, plan=Plan(queued=2, running=5))
    assert job.state is State.QUEUED
    assert not (await ask("poll", job)).state.ended
    await asyncio.sleep(3)
    assert (await ask("poll", job)).state is State.RUNNING
    await asyncio.sleep(5)
    (output,) = (await ask("poll", job)).outputs
    async with Downloader(["127.0.0.1"], max_bytes=2**20) as downloader:
        assert [output.data or await downloader.fetch(output.url, joined)] == job.images
    assert len(job.polls) == 3


@every_backend
async def test_a_job_fails_and_is_forgotten(stand_ins, ask, name):
    job = stand_ins.submit(name, plan=Plan(running=math.inf, ends=State.FAILED, error="No GPU"))
    job.finish()
    assert "No GPU" in (await ask("poll", job)).error
    job.forget()
    assert await ask("poll", job) is None


@pytest.mark.parametrize("name", ["runpod", "sidearm", "acedata", "finedata", "replicate", "fal"])
async def test_inline_images_arrive_whole(stand_ins, ask, name):
    job = stand_ins.submit(name, plan=Plan(inline=True))
    assert [output.data for output in (await ask("poll", job)).outputs] == job.images


@every_backend
async def test_keys_are_checked(stand_ins, ask, name):
    job = stand_ins.submit(name)
    async with BackendClient(Scrubber([])) as client:
        await client.run(Backends.from_env(stand_ins.env).probe(name))
    if (backend := Backends.from_env(stand_ins.env).get(name)).secrets:
        wrong = Backends.from_env(stand_ins.env | {backend.key_variable: "wrong"})
        async with BackendClient(Scrubber([])) as client:
            with pytest.raises(NeedsAdmin):
                await client.run(wrong.probe(name))
    stand_ins.refuse_key(name, True)
    with pytest.raises(NeedsAdmin):
        await ask("poll", job)
    stand_ins.refuse_key(name, False)
    assert await ask("poll", job)


@every_backend
async def test_a_script_comes_before_the_plan(stand_ins, ask, clock, name):
    job = stand_ins.submit(name)
    job.script(Scripted(503, headers={"Retry-After": "4"}), Scripted(cut=True), Scripted(delay=9))
    with pytest.raises(TryLater) as raised:
        await ask("poll", job)
    assert raised.value.after == 4
    with pytest.raises(TryLater):
        await ask("poll", job)
    assert (await ask("poll", job)).state is State.SUCCEEDED
    assert clock() - job.polls[-1] == pytest.approx(9, abs=0.1)


async def test_a_pin_or_a_fault_holds_until_lifted(stand_ins, ask):
    job = stand_ins.submit("runpod", "ep", id="j1")
    job.pin(Scripted(json={"status": "IN_QUEUE"}))
    assert [(await ask("poll", job)).state for _ in range(2)] == [State.QUEUED] * 2
    job.pin(None)
    stand_ins.fault = lambda request: Scripted(502, b"<html>")
    with pytest.raises(TryLater, match="502"):
        await ask("poll", job)
    assert stand_ins.requests == [("GET", "/v2/ep/status/j1")] * 3


@pytest.mark.parametrize("name", ["runpod", "finedata", "replicate", "fal", "comfyui"])
async def test_cancel(stand_ins, ask, name):
    job = stand_ins.submit(name, plan=Plan(running=math.inf))
    await asyncio.sleep(1)
    await ask("cancel", job)
    assert ((await ask("poll", job)).state, job.actions) == (State.CANCELLED, ["cancel"])
    with pytest.raises(GiveUp):
        await ask("cancel", stand_ins.submit(name))


async def test_a_retry_runs_a_failed_job_again(stand_ins, ask):
    job = stand_ins.submit("runpod", plan=Plan(running=5, ends=State.FAILED, traceback="in run"))
    await asyncio.sleep(6)
    assert (await ask("poll", job)).traceback == "in run"
    await ask("retry", job)
    assert job.state is State.RUNNING
    await asyncio.sleep(6)
    assert job.state is State.SUCCEEDED
    with pytest.raises(GiveUp):
        await ask("retry", job)


async def test_a_stream_is_held_and_drained(stand_ins, ask):
    job = stand_ins.submit("runpod", "llm", Plan(queued=3, running=4, chunks=("a", "b", "c")))
    reads = [await ask("read_stream", job, stream=Stream())]
    while not reads[-1].snapshot.state.ended:
        reads.append(await ask("read_stream", job, stream=Stream()))
    assert [read.text for read in reads if read.text] == ["a", "b", "c"]
    assert len(reads) <= 6


async def test_runpod_forgets_a_job_half_an_hour_after_it_ends(stand_ins, ask, clock):
    job = stand_ins.submit("runpod", plan=Plan(running=math.inf))
    clock.jump(DAY)
    job.plan = Plan()
    clock.jump(29 * MINUTE)
    assert (await ask("poll", job)).state is State.SUCCEEDED
    clock.jump(2 * MINUTE)
    assert await ask("poll", job) is None


async def test_runpod_forgets_a_sync_job_after_a_minute_and_says_so(stand_ins, ask, clock):
    job = stand_ins.submit("runpod", id="sync-j1")
    clock.jump(MINUTE + 1)
    assert await ask("poll", job) is None
    backends = Backends.from_env(stand_ins.env)
    assert "one minute" in backends.retention_of(job.key)
    assert "30 minutes" in backends.retention_of(job.key._replace(id="j1"))


async def test_a_fal_job_that_timed_out_ends(stand_ins, ask):
    job = stand_ins.submit("fal", plan=Plan(ends=State.TIMED_OUT))
    assert (await ask("poll", job)).state is State.TIMED_OUT


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        ({"json": {"detail": "Request was throttled. Your rate limit resets in ~30s."}}, 30),
        ({"json": {"detail": "Request was throttled.", "status": 429, "retry_after": 7}}, 7),
        ({"json": {"retry_after": 7}, "headers": {"Retry-After": "4"}}, 4),
        ({"json": {"retry_after": DAY}}, 60 * MINUTE),
        ({"json": {"detail": "x" * 100_000}}, None),
        ({}, None),
    ],
)
async def test_replicate_gives_its_wait_in_the_body(stand_ins, ask, answer, wait):
    job = stand_ins.submit("replicate")
    job.script(Scripted(429, **answer))
    with pytest.raises(TryLater, match="rate limited") as raised:
        await ask("poll", job)
    assert raised.value.after == wait


async def test_a_full_acedata_batch_is_answered_whole(stand_ins, ask):
    jobs = [stand_ins.submit("acedata", plan=Plan(running=math.inf)) for _ in range(50)]
    snapshots = await ask("poll_many", jobs[0], [job.key for job in jobs])
    assert [snapshot.state for snapshot in snapshots.values()] == [State.RUNNING] * 50


async def test_health_reports_the_workers_and_the_queue(stand_ins, ask):
    jobs = [stand_ins.submit("runpod", "ep", Plan(queued=math.inf)) for _ in range(2)]
    stand_ins.workers = {"initializing": 1}
    assert await ask("explain_wait", jobs[0], "ep") == "1 worker is starting; 2 jobs are queued."


async def test_acedata_answers_a_batch(stand_ins, ask):
    jobs = done, scripted, lost = [stand_ins.submit("acedata") for _ in range(3)]
    scripted.script(Scripted(json={"id": scripted.id}))
    lost.forget()
    snapshots = await ask("poll_many", done, [job.key for job in jobs])
    states = [snapshot and snapshot.state for snapshot in snapshots.values()]
    assert states == [State.SUCCEEDED, State.RUNNING, None]
    assert len(stand_ins.requests) == 1


async def test_files_are_served(stand_ins):
    (picture_url,) = stand_ins.submit("runpod").image_urls
    async with aiohttp.ClientSession() as session:
        picture = await session.get(picture_url)
        assert Image.open(io.BytesIO(await picture.read())).size == (768, 512)
        note = await session.get(stand_ins.host("a note.txt", b"hello", "text/plain"))
        assert (note.content_type, await note.read()) == ("text/plain", b"hello")


def test_every_seed_paints_its_own_picture():
    assert len({landscape(seed) for seed in range(30)}) == 30


def test_two_stand_ins_may_not_share_a_route(monkeypatch, clock):
    monkeypatch.setattr(FineData, "routes", lambda self: Sidearm(clock).routes())
    with pytest.raises(ValueError, match="give finedata a base_path"):
        BackendStandIns(clock)
