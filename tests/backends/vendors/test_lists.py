"""Lists of jobs and of endpoints, queues, and frames. Replies not `recorded` follow the docs."""

import json

import pytest

from jobbot.backends.registry import Backends
from jobbot.backends.values import Progressed, QueueChanged
from jobbot.core.errors import GiveUp, Mistake
from jobbot.core.snapshot import JobKey, Snapshot, State
from tests.backends.exchanges import BACKENDS, FILES, link, reply, run, saved_poll, talk

COMFYUI, REPLICATE, RUNPOD, FAL = map(BACKENDS.get, ("comfyui", "replicate", "runpod", "fal"))
NOON, NOON_ISO = 1767268800, "2026-01-01T12:00:00Z"
IDLE = reply({"queue_running": [], "queue_pending": []})


def ids(found):
    return [job.key.id for job in found.jobs]


def history(numbers):
    """Job n ended n seconds after noon."""

    def entry(n):
        messages = [["execution_success", {"timestamp": (NOON + n) * 1000}]]
        return {"outputs": {}, "status": {"status_str": "success", "messages": messages}}

    return reply({f"j{n}": entry(n) for n in numbers})


def test_comfyui_lists_its_queue_and_then_its_history():
    extra = {"create_time": NOON * 1000, "auth_token_comfy_org": "account-token"}
    queue = {
        "queue_running": [[1, "j2", {}, {}]],
        "queue_pending": [[3, "later", {}, extra], [2, "next", {}, extra], [4, "../x", {}, {}]],
    }
    requests, found = talk(COMFYUI.list_jobs("", NOON), reply(queue), history([-1, 1, 2]))
    assert [each.url.rpartition("/")[2] for each in requests] == ["queue", "history?max_items=8"]
    assert ids(found) == ["j1", "j2", "next", "later"]
    assert [job.state for job in found.jobs] == [State.SUCCEEDED] * 2 + [State.QUEUED] * 2
    assert found.jobs[-1].created_at == NOON and "account-token" not in repr(found)


def test_a_listed_comfyui_ending_is_the_one_that_a_poll_gives():
    replies = saved_poll("recorded/comfyui", "text_to_image")
    (job,) = run(COMFYUI.list_jobs("", 0), *replies).jobs
    assert job.snapshot.outputs and job.snapshot == run(COMFYUI.poll(job.key), *replies)


def test_comfyuis_history_is_read_back_only_as_far_as_is_new():
    last = history(range(12, 20))
    found = run(COMFYUI.list_jobs("", NOON + 5), IDLE, last, history(range(20)))
    assert len(found.jobs) == 15 and not found.is_cut
    found = run(COMFYUI.list_jobs("", NOON, {COMFYUI.key("", "j12")}), IDLE, last)
    assert [bool(job.snapshot) for job in found.jobs] == [False] + [True] * 7
    pages = (history(range(1000 - length, 1000)) for length in (8, 64, 1000))
    assert run(COMFYUI.list_jobs("", NOON), IDLE, *pages).is_cut


def predictions(*results, next=None):
    return reply({"next": next, "results": results})


def test_replicate_pages_without_leaving_its_own_host():
    def job(id, model="acme/flux"):
        return {"id": id, "model": model, "status": "starting", "created_at": NOON_ISO}

    requests, found = talk(
        REPLICATE.list_jobs(REPLICATE.scope("Acme/Flux:abc123"), NOON),
        predictions(job("c"), job("b"), next="https://elsewhere.example/v1/predictions?cursor=x"),
        predictions(job("b"), job("other", "acme/sdxl"), job("a")),
    )
    assert [each.url for each in requests] == [
        f"https://api.replicate.com/v1/predictions?created_after={NOON_ISO}",
        "https://api.replicate.com/v1/predictions?cursor=x",
    ]
    assert ids(found) == ["a", "b", "c"] and found.jobs[0].created_at == NOON


def test_a_list_that_never_ends_is_cut():
    page = predictions({"id": "a"}, next="/v1/predictions?cursor=x")
    assert run(REPLICATE.list_jobs("", NOON), *[page] * 10).is_cut


def test_replicate_gives_a_snapshot_only_with_the_whole_result():
    page = predictions(
        {"id": "whole", "status": "succeeded", "output": [f"{FILES}a.png"]},
        {"id": "no-output", "status": "succeeded"},
        {"id": "no-logs", "status": "failed", "error": "boom"},
        {"id": "running", "status": "processing"},
        {"id": "odd", "status": "paused"},
    )
    *others, whole = run(REPLICATE.list_jobs("", NOON), page).jobs
    assert whole.snapshot.outputs == (link("a.png"),)
    assert [job.snapshot for job in others] == [None] * 4
    queue = run(REPLICATE.read_queue(""), page)
    assert (queue.running, queue.waiting, ids(queue)) == (1, 0, ["running"])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"requests": [{"id": "b", "status": "FAILED"}, 7, {"id": "a"}]}, ["a", "b"]),
        ([{"id": "a"}], ["a"]),
        ({"requests": None}, []),
        ({}, []),
    ],
)
def test_runpods_list_needs_only_ids(body, expected):
    assert ids(run(RUNPOD.list_jobs("ep", NOON), reply(body))) == expected


def test_a_key_that_may_not_list_is_not_called_a_bad_key():
    for exchange in RUNPOD.list_jobs("ep", NOON), RUNPOD.read_queue("ep"):
        with pytest.raises(GiveUp, match="may not read this endpoint's"):
            run(exchange, reply({}, 403))


def test_fal_lists_by_the_whole_path_and_keys_by_the_app():
    requests, found = talk(
        FAL.list_jobs(FAL.scope("/fal-ai/flux/dev"), NOON),
        reply({"items": [{"request_id": "b"}], "next_cursor": "Mg==", "has_more": True}),
        reply({"items": [{"request_id": "a", "sent_at": NOON_ISO}], "has_more": False}),
    )
    assert requests[1].url == (
        "https://api.fal.ai/v1/models/requests/by-endpoint?endpoint_id=fal-ai%2Fflux%2Fdev"
        "&start=2026-01-01T12%3A00%3A00Z&limit=100&cursor=Mg%3D%3D"
    )
    assert [job.key for job in found.jobs] == [JobKey("fal", "fal-ai/flux", id) for id in "ab"]


def test_a_gateways_key_is_not_sent_to_the_vendor():
    keys = {"FAL_KEY": "k", "RUNPOD_API_KEY": "k"}
    urls = dict.fromkeys(("FAL_QUEUE_RUN_HOST", "RUNPOD_ENDPOINT_BASE_URL"), "https://gate.example")
    backends = Backends.from_env(keys | urls)
    assert list(backends.get("runpod").endpoint_names()) == []
    with pytest.raises(GiveUp, match="set FAL_API_URL"):
        next(backends.get("fal").list_jobs("a/b", NOON))


@pytest.mark.parametrize("backend", [REPLICATE, RUNPOD, FAL])
@pytest.mark.parametrize(
    "body",
    ["ok", {"jobs": [{"id": "a"}]}, {n: [{"name": "a"}] for n in ("results", "requests", "items")}],
)
def test_a_list_that_is_not_understood_is_not_an_empty_one(backend, body):
    with pytest.raises(GiveUp, match="does not understand"):
        run(backend.list_jobs("a", NOON), reply(body))


@pytest.mark.parametrize(
    ("backend", "text"), [(COMFYUI, "ep"), (REPLICATE, "flux"), (RUNPOD, ""), (FAL, "a/b/../c")]
)
def test_a_malformed_scope_is_a_mistake(backend, text):
    with pytest.raises(Mistake):
        backend.scope(text)


@pytest.mark.parametrize(
    ("unhealthy", "problem"), [(0, ""), (2, "2 workers are unhealthy (crashing).")]
)
def test_runpods_queue_tells_of_crashing_workers(unhealthy, problem):
    workers = {"idle": 1, "unhealthy": unhealthy}
    health = reply({"jobs": {"inProgress": 1, "inQueue": 7}, "workers": workers})
    queue = run(RUNPOD.read_queue("ep"), health)
    assert (queue.running, queue.waiting, queue.workers, queue.problem) == (1, 7, workers, problem)


def test_only_ids_and_names_are_read_from_runpods_endpoints():
    endpoints = [{"id": "ep1", "name": "flux\nprod", "env": {"A": "b"}}, {"id": 3, "name": "x"}, 5]
    assert run(RUNPOD.endpoint_names(), reply({"endpoints": endpoints})) == {"ep1": "flux prod"}
    for status in 200, 400, 401, 403:
        with pytest.raises(GiveUp) as raised:
            run(RUNPOD.endpoint_names(), reply({"error": "worker-secret"}, status))
        assert "worker-secret" not in str(raised.value)


def test_comfyuis_frames():
    def read(type, **data):
        return COMFYUI.read_frame(json.dumps({"type": type, "data": data}))

    assert read("status", status={"exec_info": {"queue_remaining": 1}}) == QueueChanged()
    step = Snapshot(state=State.RUNNING, progress=0.25, note="Step 5 of 20")
    assert read("progress", value=5, max=20, prompt_id="j") == Progressed(
        ("comfyui", "", "j"), step
    )
    assert read("progress", value=5, max=20) is None
    assert read("progress", value=0, max=0, prompt_id="j") is None
    assert read("executing", prompt_id="j") is COMFYUI.read_frame("{not JSON") is None
