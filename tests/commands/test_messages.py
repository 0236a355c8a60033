import pytest

from jobbot.commands import find_jobs
from jobbot.core.commands import WatchJobs
from tests.commands.samples import (
    CATALOG,
    OWN,
    SEEDREAM,
    SIDEARM,
    URL,
    A,
    B,
    bare,
    catalog_with,
    job,
    refusal,
)


@pytest.mark.parametrize(
    ("text", "jobs"),
    [
        (f"Started seedream job {A}, back soon.", [job(A, SEEDREAM)]),
        (f"<@U0ANN> `{A}`—the Seedream one—is slow, 1024x1024, v2", [job(A, SEEDREAM)]),
        (f"seedream: {A} and {B}", [job(A, SEEDREAM), job(B, SEEDREAM)]),
        (f"seedream has {A}; sidearm has {B}.", [job(A, SEEDREAM), job(B, SIDEARM)]),
        ("sidearm job j1 is at 40%, on gpu4", [job("j1", SIDEARM)]),
        ("sidearm 482 10048212 are slow", [job("482", SIDEARM), job("10048212", SIDEARM)]),
        (f"seedream batch:\nsku\tjob_id\nSKU-1040\t{A}", [job(A, SEEDREAM)]),
        (f"see <{URL}|this> and <https://example.com/{B}>", [job(A, SEEDREAM)]),
        (f"runpod ep0llm {A}", [job(A, OWN)]),
        (f"stream ep0llm {A}", [job(A, OWN)]),
        (f"RunPod job {A} on endpoint ep0llm is stuck", [job(A, OWN)]),
        (f"job {A} on endpoint ep0llm is stuck", [job(A, OWN)]),
        (f"the endpoint returned {A}", [bare(A)]),
        (f"RunPod returned {A}", [bare(A)]),
        (f"I'll stream the demo once {A} ends", [bare(A)]),
        (f"2026-01-05T09:00:01Z INFO trace_id={B} job={A} took=1200ms", [bare(A)]),
        (f"[worker-3] backend=seedream submitted[{A}] saved {B}.png", [job(A, SEEDREAM)]),
        (f'seedream said ```{{"id":"{A}","workerId":"{B}"}}```', [job(A, SEEDREAM)]),
        (f'{{"level":"info","msg":"queued sidearm job {B}"}}', [job(B, SIDEARM)]),
        (f'{{"backend":"runpod","endpoint":"ep0llm","job_id":"{A}"}}', [job(A, OWN)]),
        ("try gm3qorzdhgbfurvjtvhg6dckhu", [bare("gm3qorzdhgbfurvjtvhg6dckhu")]),
    ],
)
def test_jobs_are_found(text, jobs):
    found = find_jobs(text, CATALOG)
    assert found == WatchJobs(tuple(jobs))


@pytest.mark.parametrize(
    "text",
    [
        *("", "seedream is slow today", "the job took 45s on 2026-01-05", "list", "job a1/../b"),
        *("user id U012345 is waiting", "job 2 and 3"),
        *("try stable-diffusion-xl-base-1", f"Authorization: Bearer {B}", 'label="open'),
    ],
)
def test_a_message_without_jobs(text):
    assert refusal(text, read=find_jobs).cause == "There is no job id in that message."


def test_a_backend_that_is_off_is_not_swapped_for_another():
    catalog = catalog_with("RUNPOD_API_KEY")
    assert "SDRM_API_KEY" in refusal(f"sidearm job {B}", catalog, find_jobs).cause
