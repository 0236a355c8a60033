import asyncio
import json
import math
import re
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from jobbot.backends.registry import BUILT_IN
from jobbot.cli.status import status
from jobbot.core.pacing import GRACE
from jobbot.core.snapshot import State
from jobbot.settings import Settings
from jobbot.testing.backends import BackendStandIns, Plan, Scripted
from tests.flows.test_endings import CROWDED, RED, accepted_with_errors, encoded

OUT_OF_MEMORY = Plan(ends=State.FAILED, error="CUDA out of memory")
FOREVER = Plan(running=math.inf)
UNKNOWN_ID = "7f3a91c2-0000-4000-8000-000000000000"
NOT_THERE = Scripted(404, json={"status": 404, "detail": "job not found"})
OUTAGE = [Scripted(503)] * 8


@pytest.fixture
async def backends(clock):
    async with BackendStandIns(clock) as stand_ins:
        yield stand_ins


@pytest.fixture
def ask(backends, capsys):
    async def call(words, **options):
        words = words.split() if isinstance(words, str) else words
        code = await status(Settings.from_env(backends.env), words, **options)
        return code, *capsys.readouterr()

    return call


def elapsed():
    return asyncio.get_running_loop().time()


async def test_a_success_prints_its_link_and_details(backends, ask):
    job = backends.submit("runpod", plan=Plan(queued=2, running=48, prompt="a quiet harbour"))
    await asyncio.sleep(60)
    assert await ask(job.words) == (
        0,
        f"Succeeded: RunPod job {job.id}\n"
        f"{job.image_urls[0]}\n"
        "Prompt: a quiet harbour\n"
        "Queued for: 2s\n"
        "Ran for: 48s\n"
        "Cost: $0.027\n",
        "",
    )


@pytest.mark.parametrize("backend", [backend.name for backend in BUILT_IN])
@pytest.mark.parametrize(("plan", "code"), [(Plan(), 0), (OUT_OF_MEMORY, 1), (FOREVER, 3)])
async def test_the_exit_status_on_every_backend(backends, ask, backend, plan, code):
    exited, out, _ = await ask(backends.submit(backend, plan=plan).words)
    assert exited == code
    assert plan.error in out


@pytest.mark.parametrize(
    ("ends", "headline"), [(State.CANCELLED, "Cancelled: "), (State.TIMED_OUT, "Timed out: ")]
)
async def test_other_endings_are_not_successes(backends, ask, ends, headline):
    code, out, _ = await ask(backends.submit("runpod", plan=Plan(ends=ends)).words)
    assert code == 1
    assert out.startswith(headline)


async def test_a_failure_prints_its_traceback_without_controls_or_the_key(backends, ask):
    error = f"\x1b[31mbad\x1b[0m\x1b]0;title\x07\x9b key {backends.env['RUNPOD_API_KEY']}"
    plan = Plan(ends=State.FAILED, error=error, traceback='File "handler.py", line 7\x1b[2J')
    _, out, _ = await ask(backends.submit("runpod", plan=plan).words)
    assert "key [hidden]\n" in out
    assert '  File "handler.py", line 7' in out
    assert out.replace("\n", "").isprintable()


@pytest.mark.parametrize("as_json", [False, True])
async def test_base64_is_never_printed(backends, ask, as_json):
    job = backends.submit("runpod", "comfy", Plan(inline=True))
    code, out, _ = await ask(job.words, as_json=as_json)
    assert code == 0
    assert "dusk_00001.jpg" in out
    assert job.images_as_sent()[0][:40] not in out


async def test_json_is_one_line_for_each_job_in_the_order_given(backends, ask):
    good, silent = backends.submit("runpod"), backends.submit("runpod")
    silent.pin(Scripted(status=502))
    code, out, _ = await ask(f"seedream {good.id} {UNKNOWN_ID} {silent.id}", as_json=True)
    jobs = [json.loads(line) for line in out.splitlines()]
    assert code == 2
    assert [(job["id"], job["state"]) for job in jobs] == [
        (good.id, "succeeded"),
        (UNKNOWN_ID, "not_found"),
        (silent.id, "unknown"),
    ]
    assert jobs[0]["outputs"][0]["url"] == good.image_urls[0]


async def test_the_manual_names_every_field_of_the_json(backends, ask):
    manual = (Path(__file__).parents[2] / "docs/watching.md").read_text("utf-8")
    rows = manual.partition("| field |")[2].splitlines()[2:]
    named = {name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    _, out, _ = await ask(backends.submit("runpod").words, as_json=True)
    assert set(json.loads(out)) == named - {"streamed", "streamed_data", "saved_in"}


async def test_no_answer_is_not_a_failure(backends, ask):
    job = backends.submit("runpod")
    job.pin(Scripted(status=503))
    complaint = f"jobbot: No answer from RunPod about job {job.id[:8]}: HTTP 503\n"
    assert await ask(job.words) == (2, "", complaint)


async def test_a_refused_key_ends_even_a_wait_and_is_said_once(backends, ask):
    first, second = backends.submit("runpod"), backends.submit("runpod")
    backends.refuse_key("runpod")
    code, out, err = await ask(f"{first.words} {second.id}", wait=True)
    assert (code, out) == (2, "")
    assert err.count("RUNPOD_API_KEY") == 1


async def test_the_other_nano_banana_is_tried_and_then_kept_to(backends, ask):
    job = backends.submit("acedata", plan=Plan(running=30))
    code, out, _ = await ask(f"nano_banana {job.id}", wait=True)
    assert (code, out.splitlines()[0]) == (0, f"Succeeded: AceData job {job.id}")
    assert sum(path.startswith("/v2/") for _, path in backends.requests) == 1


async def test_not_found_is_not_claimed_while_a_candidate_is_silent(backends, ask):
    backends.fault = lambda request: Scripted(status=503) if request.method == "POST" else None
    code, _, err = await ask(f"nano_banana {UNKNOWN_ID}")
    assert code == 2
    assert "No answer from AceData" in err


async def test_a_label_survives_the_shell(backends, ask):
    job = backends.submit("runpod")
    code, out, _ = await ask(["seedream", job.id, "label=two words"])
    assert (code, out.count("RunPod job")) == (0, 1)


async def test_waiting_prints_each_change_once_as_a_plain_line(backends, ask):
    job = backends.submit("sidearm", plan=Plan(queued=10, running=100))
    code, out, err = await ask(job.words, wait=True)
    lines = err.splitlines()
    assert code == 0
    assert out.startswith("Succeeded")
    assert lines[0] == f"Queued: Sidearm job {job.id[:8]}"
    assert lines[-1].startswith(f"Running: Sidearm job {job.id[:8]} ██████████")
    assert len(lines) == len(set(lines))
    assert 100 < len(job.polls) < 120  # a person is waiting, and there are requests to spare


async def test_in_a_terminal_the_bar_is_redrawn_and_then_erased(backends, ask, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, _, err = await ask(backends.submit("sidearm", plan=Plan(running=20)).words, wait=True)
    assert "█" in err
    assert "\n" not in err
    assert err.endswith("\r\x1b[K")


async def test_waiting_outlasts_poll_errors_and_honours_retry_after(backends, ask):
    job = backends.submit("runpod")
    slow_down = Scripted(status=429, headers={"Retry-After": "120"})
    job.script(slow_down, Scripted(status=500), Scripted(body=b"<html>"), Scripted(cut=True))
    code, _, err = await ask(job.words, wait=True)
    assert code == 0
    assert job.polls[1] - job.polls[0] >= 120
    assert "HTTP 500. Asking again." in err


async def test_a_new_id_may_be_unknown_for_a_moment(backends, ask):
    asking = asyncio.create_task(ask(f"seedream {UNKNOWN_ID}", wait=True))
    await asyncio.sleep(GRACE - 2)
    backends.submit("runpod", id=UNKNOWN_ID)
    assert (await asking)[0] == 0


@pytest.mark.parametrize(
    "replies",
    [
        pytest.param([NOT_THERE, NOT_THERE, replace(NOT_THERE, delay=GRACE + 5)], id="slow"),
        pytest.param([*OUTAGE, NOT_THERE], id="after an outage"),
        pytest.param([NOT_THERE, *OUTAGE, NOT_THERE], id="either side of an outage"),
    ],
)
async def test_a_wait_does_not_end_on_a_doubtful_404(backends, ask, replies):
    job = backends.submit("runpod")
    job.script(*replies)
    assert (await ask(job.words, wait=True))[0] == 0


@pytest.mark.parametrize(("wait", "least", "most"), [(False, 0, 1), (True, GRACE, 2 * GRACE)])
async def test_an_unknown_id_is_not_found(ask, wait, least, most):
    code, out, _ = await ask(f"seedream {UNKNOWN_ID}", wait=wait)
    assert code == 1
    assert out.startswith(f"Not found: RunPod job {UNKNOWN_ID}\nCheck the id")
    assert "30 minutes" in out
    assert least <= elapsed() < most


async def test_many_jobs_share_one_bar_and_keep_to_the_rate_limit(backends, ask):
    jobs = [backends.submit("sidearm", plan=Plan(running=n)) for n in range(29)]
    jobs.append(backends.submit("sidearm", plan=OUT_OF_MEMORY))
    code, out, err = await ask(["sidearm", *(job.id for job in jobs)], wait=True)
    assert (code, out.count("Succeeded"), out.count("Failed")) == (1, 29, 1)
    assert err.endswith("████████████ 30 of 30 jobs ended\n")
    limits = Settings.from_env(backends.env).backends.get("sidearm").limits
    polls = sorted(poll for job in jobs for poll in job.polls)
    assert min(b - a for a, b in pairwise(polls)) > 0.99 / limits.per_second


def story(backends):
    return backends.submit("runpod", "llm", Plan(running=40, images=0, chunks=["a ", "b ", "c"]))


async def test_a_stream_is_printed_as_it_arrives_and_read_to_its_end(backends, ask, capsys):
    job = story(backends)
    asking = asyncio.create_task(ask(job.words))
    await asyncio.sleep(25)
    assert capsys.readouterr().out == "a b "
    code, out, _ = await asking
    assert code == 0
    assert out.startswith(f"c\nSucceeded: RunPod job {job.id}\n")


async def test_json_holds_the_whole_stream(backends, ask):
    _, out, _ = await ask(story(backends).words, as_json=True)
    assert json.loads(out)["streamed"] == "a b c"


@pytest.mark.parametrize(("fault", "warned"), [(Scripted(cut=True), True), (Scripted(429), False)])
async def test_only_a_lost_read_marks_the_stream_as_incomplete(backends, ask, fault, warned):
    job = story(backends)
    job.script(fault)
    code, _, err = await ask(job.words)
    assert (code, "may be incomplete" in err) == (0, warned)


async def test_a_streams_files_and_fields_are_kept(backends, ask, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    chunks = [{"image": encoded(RED)}, "a ", {"voice_id": "v-77"}]
    job = backends.submit("runpod", "llm", Plan(running=8, images=0, chunks=chunks))
    _, out, err = await ask(job.words)
    (picture,) = tmp_path.glob("*/*.png")
    assert picture.read_bytes() == RED
    assert str(picture.parent) in err
    assert "voice_id: v-77" in out


async def test_json_holds_what_the_text_leaves_out(backends, ask):
    job = backends.submit("runpod", "ep", Plan(output=CROWDED))
    assert "output.json" in (await ask(job.words))[1]
    _, out, _ = await ask(job.words, as_json=True)
    assert json.loads(json.loads(out)["attachments"]["output.json"])["boxes"] == CROWDED["boxes"]


async def test_a_pasted_warning_is_printed(backends, ask):
    _, _, err = await ask(["comfyui", accepted_with_errors(backends.submit("comfyui"))])
    assert "Invalid image file: missing.png" in err
