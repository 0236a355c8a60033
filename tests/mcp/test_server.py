"""The MCP server through the SDK's own client, against the stand-ins."""

import asyncio
import base64
import contextlib
import io
import json
import math
import random
import sys
import tempfile

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from jobbot.core.snapshot import State
from jobbot.mcp.server import open_server
from jobbot.settings import Settings
from jobbot.testing.backends import BackendStandIns, Plan, Scripted
from tests.flows.conftest import team  # noqa: F401
from tests.flows.test_endings import RED, encoded
from tests.flows.test_results import picture
from tests.team import API_TOKEN

FOREVER = Plan(running=math.inf)
UNKNOWN_ID = "7f3a91c2-0000-4000-8000-000000000000"
VENDORS_TOOLS = {
    "check_job_status": ["job_id", "endpoint_type"],
    "stream-job": ["endpointId", "jobId"],
    "check_job": ["job_id"],
    "nanobanana_get_task": ["task_id"],
    "get_job_status": ["job_id"],
}


@pytest.fixture
async def backends(clock, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    async with BackendStandIns(clock) as stand_ins:
        yield stand_ins


@contextlib.asynccontextmanager
async def connected(env):
    async with open_server(Settings.from_env(env)) as server, Client(server) as client:
        yield client


async def call(env, tool, **arguments):
    async with connected(env) as client:
        return await client.call_tool(tool, arguments)


def text_of(result):
    return "\n".join(part.text for part in result.content if part.type == "text")


def pictures_in(result):
    parts = [part for part in result.content if part.type == "image"]
    return [Image.open(io.BytesIO(base64.b64decode(part.data))) for part in parts]


def only_job(result):
    assert not result.is_error, text_of(result)
    (job,) = result.structured_content["jobs"]
    return job


def now():
    return asyncio.get_running_loop().time()


async def test_only_the_tools_that_can_work_are_listed(backends):
    async def tools(env):
        async with connected(env) as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    assert set(await tools({})) == {"job_status", "wait_for_job"}
    assert set(await tools({"SDRM_API_KEY": "k" * 20})) == {
        "job_status",
        "wait_for_job",
        "check_job",
    }
    every = await tools(backends.env | {"JOBBOT_API_TOKEN": API_TOKEN})
    assert {name: every[name].input_schema["required"] for name in VENDORS_TOOLS} == VENDORS_TOOLS
    changing = {name for name, tool in every.items() if not tool.annotations.read_only_hint}
    assert changing == {"stream-job", "watch_in_slack"}


async def test_a_success_has_its_fields_its_link_and_its_picture(backends):
    job = backends.submit("runpod", "", Plan())
    result = await call(backends.env, "job_status", job=job.words)
    fields, (url,) = only_job(result), job.image_urls
    assert (fields["id"], fields["state"], fields["outputs"][0]["url"]) == (
        job.id,
        "succeeded",
        url,
    )
    assert url in text_of(result)
    assert len(pictures_in(result)) == 1


@pytest.mark.parametrize(
    ("tool", "backend", "id_name", "more"),
    [
        ("check_job_status", "runpod", "job_id", {"endpoint_type": "seedream"}),
        ("check_job", "sidearm", "job_id", {}),
        ("nanobanana_get_task", "acedata", "task_id", {}),
        ("get_job_status", "finedata", "job_id", {}),
    ],
)
async def test_a_failed_job_is_a_result_with_its_cause(backends, tool, backend, id_name, more):
    job = backends.submit(backend, "", Plan(ends=State.FAILED, error="no face was found"))
    result = await call(backends.env, tool, **{id_name: job.id}, **more)
    assert only_job(result)["state"] == "failed"
    assert "no face was found" in only_job(result)["error"]
    assert "no face was found" in text_of(result)


async def test_what_the_agent_can_mend_is_a_tool_error_that_says_how(backends):
    async def error(words):
        result = await call(backends.env, "job_status", job=words)
        assert result.is_error
        return text_of(result)

    job = backends.submit("runpod", "", FOREVER)
    assert f"seedream {job.id}" in await error(f"sedream {job.id}")
    assert "only in Slack" in await error("list")
    assert "Check the id" in await error(f"seedream {UNKNOWN_ID}")
    job.script(Scripted(503))
    assert "try again" in await error(job.words)
    backends.refuse_key("runpod")
    assert "RUNPOD_API_KEY" in await error(job.words)


async def test_one_unknown_id_does_not_hide_the_others(backends):
    job = backends.submit("runpod", "", Plan())
    result = await call(backends.env, "job_status", job=f"{job.words} {UNKNOWN_ID}")
    states = [each["state"] for each in result.structured_content["jobs"]]
    assert (result.is_error, states) == (False, ["succeeded", "not_found"])


async def test_large_results_fit_a_client_and_say_what_was_cut(backends):
    def noise(seed):
        file = io.BytesIO()
        Image.frombytes("RGB", (600, 600), random.Random(seed).randbytes(1_080_000)).save(
            file, "PNG"
        )
        return encoded(file.getvalue())

    output = {"images": [noise(seed) for seed in range(9)], "text": "And then. " * 20_000}
    job = backends.submit("runpod", "ep", Plan(output=output))
    result = await call(backends.env, "job_status", job=job.words)
    written = text_of(result) + json.dumps(result.structured_content)
    assert len(result.model_dump_json()) < 1_000_000
    assert len(written) < 40_000
    assert output["images"][0][:40] not in written
    assert len(pictures_in(result)) == 8
    notes = " ".join(result.structured_content["notes"])
    assert "8 of 9 pictures" in notes
    assert "were cut" in notes


async def test_hundreds_of_jobs_all_keep_their_state(backends):
    jobs = [backends.submit("runpod", "ep", Plan(images=0, text="x y " * 99)) for _ in range(300)]
    words = "runpod ep " + " ".join(job.id for job in jobs)
    found = (await call(backends.env, "job_status", job=words)).structured_content["jobs"]
    assert [(each["id"], each["state"]) for each in found] == [(j.id, "succeeded") for j in jobs]
    assert len(json.dumps(found)) < 40_000


async def test_a_picture_at_a_private_address_is_linked_and_not_fetched(backends):
    job = backends.submit("runpod", "", Plan())
    result = await call(
        backends.env | {"JOBBOT_MEDIA_ALLOW_HOSTS": ""}, "job_status", job=job.words
    )
    assert not pictures_in(result)
    assert only_job(result)["outputs"][0]["url"] == job.image_urls[0]
    assert "private address" in result.structured_content["notes"][0]


async def test_waiting_returns_at_the_end_and_tells_of_progress(backends):
    job, told = backends.submit("runpod", "", Plan(queued=3, running=9)), []

    async def on_progress(done, total, message):
        told.append(message)

    async with connected(backends.env) as client:
        result = await client.call_tool(
            "wait_for_job", {"job": job.words}, progress_callback=on_progress
        )
    assert only_job(result)["state"] == "succeeded"
    assert now() < 15
    assert {message.split(":")[0] for message in told} == {"Queued", "Running"}


async def test_at_its_limit_waiting_gives_the_last_known_state(backends):
    job = backends.submit("runpod", "", FOREVER)
    asyncio.get_running_loop().call_later(5, job.pin, Scripted(503))
    result = await call(backends.env, "wait_for_job", job=job.words, seconds=10)
    assert (only_job(result)["state"], round(now())) == ("running", 10)
    assert "Call wait_for_job" in result.structured_content["notes"][0]
    assert "503" in result.structured_content["notes"][1]


@pytest.mark.parametrize("tool", ["wait_for_job", "stream-job"])
async def test_cancelling_a_call_stops_its_requests(backends, tool):
    job = backends.submit("runpod", "ep", FOREVER)
    arguments = {"job": job.words, "endpointId": "ep", "jobId": job.id}
    async with connected(backends.env) as client:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.call_tool(tool, arguments), 6)
        await asyncio.sleep(0.1)
        requests = len(job.polls + job.actions)
        await asyncio.sleep(30)
    assert 0 < requests == len(job.polls + job.actions)


async def test_a_read_only_tool_leaves_the_stream_alone(backends):
    job = backends.submit("runpod", "llm", Plan(images=0, chunks=["a "]))
    result = await call(backends.env, "job_status", job=f"stream llm {job.id}")
    assert not job.actions
    assert "stream-job reads it" in text_of(result)


async def whole_stream(client, job):
    parts = []
    while not parts or "Call stream-job again" in text_of(parts[-1]):
        parts.append(await client.call_tool("stream-job", {"endpointId": "llm", "jobId": job.id}))
    return "".join(only_job(part).get("streamed", "") for part in parts), parts


@pytest.mark.parametrize(
    ("running", "chunks"),
    [(100, [f"word{n} " for n in range(50)]), (0, [f"word{n} " * 900 for n in range(9)])],
    ids=["slow", "long"],
)
async def test_a_stream_comes_whole_over_several_calls(backends, running, chunks):
    job = backends.submit("runpod", "llm", Plan(running=running, images=0, chunks=chunks))
    async with connected(backends.env) as client:
        text, parts = await whole_stream(client, job)
    assert text == "".join(chunks)
    assert len(parts) > 2
    assert only_job(parts[-1])["state"] == "succeeded"


async def test_chunks_read_by_a_call_that_timed_out_come_with_the_next(backends):
    chunks = [f"word{n} " for n in range(20)]
    job = backends.submit("runpod", "llm", Plan(running=20, images=0, chunks=chunks))
    async with connected(backends.env) as client:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(whole_stream(client, job), 9)
        assert (await whole_stream(client, job))[0] == "".join(chunks)


async def test_a_streams_files_and_fields_are_kept(backends, tmp_path):
    chunks = [{"image": encoded(RED)}, "a ", {"voice_id": "v-77"}]
    job = backends.submit("runpod", "llm", Plan(running=8, images=0, chunks=chunks))
    result = await call(backends.env, "stream-job", endpointId="llm", jobId=job.id)
    assert "v-77" in only_job(result)["streamed_data"]
    assert len(pictures_in(result)) == 1
    (saved,) = tmp_path.glob("*/*.png")
    assert (str(saved.parent), saved.read_bytes()) == (only_job(result)["saved_in"], RED)


async def test_a_key_split_between_chunks_is_hidden(backends):
    key = backends.env["RUNPOD_API_KEY"]
    job = backends.submit("runpod", "llm", Plan(running=9, images=0, chunks=[key[:5], key[5:]]))
    result = await call(backends.env, "stream-job", endpointId="llm", jobId=job.id)
    assert only_job(result)["streamed"]
    assert key not in result.model_dump_json()


def stream_call(client, job):
    return client.call_tool("stream-job", {"endpointId": "llm", "jobId": job.id})


async def test_two_calls_at_once_share_a_stream_and_a_later_one_is_told_so(backends):
    job = backends.submit("runpod", "llm", Plan(running=4, chunks=["a ", "b "]))
    async with connected(backends.env) as client:
        both = await asyncio.gather(stream_call(client, job), stream_call(client, job))
        later = await stream_call(client, job)
    assert "".join(only_job(each).get("streamed", "") for each in both) == "a b "
    assert "read only once" in text_of(later)


@pytest.mark.parametrize(
    ("status", "state", "goes_on"),
    [(503, "running", True), (404, "not_found", False), (401, "unknown", False)],
)
async def test_a_fault_in_mid_stream_keeps_the_chunks(backends, status, state, goes_on):
    job = backends.submit("runpod", "llm", Plan(running=math.inf, chunks=["a ", "b "]))
    reply = Scripted(status, json={"error": "job not found"} if status == 404 else {})
    asyncio.get_running_loop().call_later(5, job.pin, reply)
    result = await call(backends.env, "stream-job", endpointId="llm", jobId=job.id)
    assert (only_job(result)["streamed"], only_job(result)["state"]) == ("a b ", state)
    assert ("Call stream-job again" in text_of(result)) == goes_on
    assert len(result.structured_content["notes"]) > goes_on


async def test_a_read_that_outlasts_the_call_comes_with_the_next(backends):
    chunks = [f"word{n} " for n in range(60)]
    job = backends.submit("runpod", "llm", Plan(running=60, images=0, chunks=chunks))
    asyncio.get_running_loop().call_later(40, job.script, Scripted(delay=15))
    async with connected(backends.env) as client:
        assert (await whole_stream(client, job))[0] == "".join(chunks)


async def test_pages_have_whole_rows_repeat_nothing_and_keep_a_failures_cause(backends):
    rows = [{"n": n, "tag": f"row-{n}"} for n in range(900)]
    chunks = ["Once upon a time. ", "and then " * 3000, *rows]
    plan = Plan(images=0, chunks=chunks, ends=State.FAILED, error="no face was found")
    job = backends.submit("runpod", "llm", plan)
    async with connected(backends.env) as client:
        text, parts = await whole_stream(client, job)
    lines = [row for part in parts for row in only_job(part).get("streamed_data", "").splitlines()]
    assert (text, list(map(json.loads, lines))) == ("".join(chunks[:2]), rows)
    assert "".join(json.dumps(part.structured_content) for part in parts).count("Once upon") == 1
    assert "no face was found" in only_job(parts[-1])["error"]


async def test_a_streams_text_comes_though_its_files_cannot_be_saved(backends, monkeypatch):
    job = backends.submit("runpod", "llm", Plan(images=0, chunks=["a ", {"voice_id": "v-77"}]))
    monkeypatch.setattr("tempfile.tempdir", f"{tempfile.tempdir}/missing")
    result = await call(backends.env, "stream-job", endpointId="llm", jobId=job.id)
    assert only_job(result)["streamed"] == "a "
    assert "could not be saved" in text_of(result)


async def test_a_bug_while_reading_is_an_error_and_loses_nothing(backends, monkeypatch):
    job = backends.submit("runpod", "llm", Plan(images=0, chunks=["a "]))
    async with connected(backends.env) as client:
        with monkeypatch.context() as patch:
            patch.setattr("jobbot.standalone.following.Follower._gap_after", None)
            assert (await stream_call(client, job)).is_error
        assert (await whole_stream(client, job))[0] == "a "


@pytest.mark.parametrize("seconds", [0, 1])
async def test_a_short_wait_still_gives_a_slow_backends_answer(backends, seconds):
    job = backends.submit("runpod", "", FOREVER)
    job.pin(Scripted(delay=2.5))
    result = await call(backends.env, "wait_for_job", job=job.words, seconds=seconds)
    assert only_job(result)["state"] == "running"
    assert now() < 4


async def test_a_link_with_no_extension_is_shown_if_it_is_a_picture(backends):
    links = [backends.host("one", picture("webp", "red")), backends.host("two", b"<html>" * 9)]
    job = backends.submit("runpod", "ep", Plan(output={"result": links}))
    result = await call(backends.env, "job_status", job=job.words)
    assert [each["media"] for each in only_job(result)["outputs"]] == ["file", "file"]
    assert (len(pictures_in(result)), result.structured_content["notes"]) == (1, [])


async def test_a_key_among_the_arguments_is_not_quoted(backends):
    key = backends.env["RUNPOD_API_KEY"]
    for arguments in ({"job": f"runpod {key}"}, {"job": [key]}, {"jbo": key}):
        result = await call(backends.env, "job_status", **arguments)
        assert result.is_error
        assert key[-8:] not in text_of(result)


async def test_an_agent_hands_a_job_to_slack(team):  # noqa: F811
    job, env = team.job(running=5), {"JOBBOT_API_TOKEN": API_TOKEN, "JOBBOT_URL": team.url}
    result = await call(env, "watch_in_slack", job=job.words, channel="#renders", user=team.ada)
    assert result.structured_content["id"].startswith("w")
    assert (await (await team.thread(team.channel)).ending()).pings == {team.ada}

    refused = await call(env, "watch_in_slack", job=job.words, channel="#rendrs")
    assert refused.is_error
    assert "rendrs" in text_of(refused)


def test_the_command_speaks_the_protocol_on_standard_output(tmp_path):
    async def talk():
        async with BackendStandIns(asyncio.get_running_loop().time) as backends:
            job = backends.submit("runpod", "", Plan())
            env = backends.env | {"JOBBOT_LOG_LEVEL": "debug", "JOBBOT_MISTYPED": "warns"}
            program = StdioServerParameters(
                command=sys.executable, args=["-m", "jobbot", "mcp"], env=env, cwd=tmp_path
            )
            async with Client(program, message_handler=note) as client:
                return await client.call_tool("job_status", {"job": job.words})

    async def note(message):
        unparsed.extend([message] if isinstance(message, Exception) else [])

    unparsed = []
    assert only_job(asyncio.run(talk()))["state"] == "succeeded"
    assert not unparsed
