import pytest

from jobbot.backends.extraction.ending import NO_OUTPUT
from jobbot.backends.wire import Reply
from jobbot.core.errors import GiveUp, TryLater
from jobbot.core.snapshot import Media, Output, Snapshot, State, Stream, StreamRead
from tests.backends.exchanges import (
    BACKENDS,
    BLUE,
    FILES,
    RED,
    failure,
    inline,
    job_at,
    link,
    poll,
    reply,
    run,
    saved,
    success,
)

RUNPOD, JOB = BACKENDS.get("runpod"), job_at("runpod")
DASHBOARD = "https://console.runpod.io/serverless/user/endpoint/ep"

SNAPSHOTS = {
    "queued": Snapshot(state=State.QUEUED),
    "running": Snapshot(state=State.RUNNING, queued_for=0.7),
    "progress": Snapshot(state=State.RUNNING, progress=0.25, note="5/20"),
    "result_url": success(link("fox.jpeg"), cost=0.03, queued_for=0.7, ran_for=4.2),
    "image_list": success(link("fox.png"), seed="7"),
    "comfyui_base64": success(inline("red.png", RED), note="Warning: Skipped a temp image"),
    "comfyui_signed_url": success(
        Output(media=Media.IMAGE, name="fox.png", url=FILES + "a1.png?Expires=60&Signature=a%2Bb")
    ),
    "comfyui_no_images": success(text='{\n  "status": "success_no_images",\n  "images": []\n}'),
    "comfyui_old_success": success(inline("image-1.png", RED), fields=[("status", "success")]),
    "comfyui_old_error": failure(
        "The image is not in the output folder", fields=[("status", "error")]
    ),
    "comfyui_details": failure("Job processing failed\nNode 4: no such checkpoint"),
    "sdxl": success(inline("image-1.png", RED), inline("image-2.png", BLUE), seed="99"),
    "a1111": success(inline("image-1.png", BLUE), prompt="a fox", seed="1234", size="640x512"),
    "video": success(link("surf.mp4", Media.VIDEO)),
    "audio": success(link("song.wav", Media.AUDIO)),
    "llm_tokens": success(text="Hello there", fields=[("usage.input", "3"), ("usage.output", "3")]),
    "llm_text": success(text="Hello there"),
    "no_output": success(note=NO_OUTPUT),
    "exception": failure(
        "OutOfMemoryError: CUDA out of memory",
        traceback='  File "/src/handler.py", line 9, in run\n'
        "    pipe(prompt)\n"
        "OutOfMemoryError: CUDA out of memory",
    ),
    "comfyui_crash": failure(
        "Workflow execution error: Node Type: VAEDecode, Node ID: 8, Message: bad latent",
        outputs=[link("fox.png")],
    ),
    "proxied_422": failure(
        "image_number: Input should be greater than 0", fields=[("detail.type", "greater_than")]
    ),
    "llm_events": success(text="Once upon a", note="Warning: the text stops at the token limit"),
    "run_limit": failure("executionTimeout exceeded"),
    "bad_input": failure("size is not supported"),
    "cancelled": Snapshot(state=State.CANCELLED),
    "timed_out": Snapshot(state=State.TIMED_OUT),
}
WITH_MORE = ("llm_events",)  # than the message shows


def stream(status, *chunks):
    return reply({"status": status, "stream": [{"output": chunk} for chunk in chunks]})


def more_to_come(text):
    return StreamRead(text=text, has_chunks=True, snapshot=Snapshot(state=State.RUNNING))


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_reply(name):
    expected = SNAPSHOTS[name].model_copy(update={"dashboard": DASHBOARD})
    snapshot = poll("runpod", saved("runpod", name))
    files = tuple(each for each in snapshot.outputs if each.name != "output.json")
    assert snapshot.model_copy(update={"outputs": files}) == expected
    assert (files != snapshot.outputs) == (name in WITH_MORE)


def test_requests():
    exchanges = [
        RUNPOD.poll,
        lambda job: RUNPOD.read_stream(job, Stream()),
        RUNPOD.cancel,
        RUNPOD.retry,
    ]
    requests = [next(exchange(JOB)) for exchange in exchanges] + [next(RUNPOD.explain_wait("ep"))]
    assert [f"{request.method} {request.url}" for request in requests] == [
        "GET https://api.runpod.ai/v2/ep/status/job-1",
        "GET https://api.runpod.ai/v2/ep/stream/job-1?wait=2000",
        "POST https://api.runpod.ai/v2/ep/cancel/job-1",
        "POST https://api.runpod.ai/v2/ep/retry/job-1",
        "GET https://api.runpod.ai/v2/ep/health",
    ]


@pytest.mark.parametrize(("endpoint", "media"), [("seedream", Media.IMAGE), ("ep", Media.FILE)])
def test_a_bare_link_is_an_image_on_an_image_endpoint(endpoint, media):
    answer = reply({"status": "COMPLETED", "output": {"result": FILES + "abc"}})
    assert run(RUNPOD.poll(RUNPOD.key(endpoint, "job-1")), answer).outputs == (link("abc", media),)


def test_an_unknown_state_is_named():
    with pytest.raises(TryLater, match='unknown state, "PAUSED"'):
        poll("runpod", reply({"status": "PAUSED"}))


def test_half_an_emoji_does_not_hide_an_ending():
    assert poll("runpod", reply({"status": "FAILED", "error": "no\0 \ud83d"})).error == "no \ufffd"


@pytest.mark.parametrize("amount", [float("nan"), float("inf"), -1, 10**30, True, "soon"])
def test_absurd_numbers_are_dropped(amount):
    body = {"status": "COMPLETED", "delayTime": amount, "output": {"cost": amount}}
    snapshot = poll("runpod", reply(body))
    assert (snapshot.queued_for, snapshot.cost) == (None, None)


def test_a_stream_is_not_final_while_chunks_still_come():
    assert run(RUNPOD.read_stream(JOB, Stream()), stream("COMPLETED", "end")) == more_to_come("end")


def test_a_quiet_stream_gives_the_state():
    assert run(RUNPOD.read_stream(JOB, Stream()), stream("IN_QUEUE")).snapshot.state is State.QUEUED


def test_a_drained_stream_ends_with_the_reason_from_the_status():
    read = run(RUNPOD.read_stream(JOB, Stream()), stream("FAILED"), saved("runpod", "run_limit"))
    assert read.snapshot.error == "executionTimeout exceeded"


def test_a_stopped_job_shows_its_files_or_else_its_last_note():
    made = poll("runpod", reply({"status": "TIMED_OUT", "output": [FILES + "fox.png"]}))
    noted = poll("runpod", reply({"status": "CANCELLED", "output": {"step": 3, "total": 8}}))
    assert (made.state, made.outputs, made.error) == (State.TIMED_OUT, (link("fox.png"),), "")
    assert (noted.note, noted.fields) == ("step 3 of 8", ())


def test_an_ending_stands_if_the_status_has_just_expired():
    read = run(RUNPOD.read_stream(JOB, Stream()), stream("CANCELLED"), saved("runpod", "not_found"))
    assert read.snapshot.state is State.CANCELLED


def test_a_failed_status_request_loses_no_chunk():
    with pytest.raises(TryLater) as raised:
        run(RUNPOD.read_stream(JOB, Stream()), stream("COMPLETED"), Reply(502))
    assert raised.value.unsent


def test_an_unknown_job_has_no_stream():
    assert run(RUNPOD.read_stream(JOB, Stream()), saved("runpod", "not_found")).snapshot is None


def test_a_stream_with_no_state_ends_once_it_is_empty_after_the_job_ends():
    empty, chunk = reply([]), reply([{"metrics": {}, "output": {"text": ["last"]}}])
    ended = saved("runpod", "no_output")
    assert run(RUNPOD.read_stream(JOB, Stream()), chunk) == more_to_come("last")
    assert run(RUNPOD.read_stream(JOB, Stream()), empty, ended, chunk) == more_to_come("last")
    assert (
        run(RUNPOD.read_stream(JOB, Stream()), empty, ended, empty).snapshot.state
        is State.SUCCEEDED
    )


@pytest.mark.parametrize(
    ("action", "answer", "reason"),
    [
        (RUNPOD.cancel, saved("runpod", "no_output"), "already ended"),
        (RUNPOD.cancel, saved("runpod", "not_found"), "does not know this job"),
        (RUNPOD.retry, saved("runpod", "run_limit"), "did not queue"),
        (RUNPOD.retry, reply({"detail": "not retryable"}, 400), "HTTP 400: not retryable"),
    ],
)
def test_a_declined_action_says_why(action, answer, reason):
    with pytest.raises(GiveUp, match=reason):
        run(action(JOB), answer)


@pytest.mark.parametrize(
    ("workers", "queued", "reason"),
    [
        ({"idle": 0, "initializing": 1}, 1, "1 worker is starting."),
        ({"throttled": 2}, 1, "2 workers are throttled (no GPU is free)."),
        ({"unhealthy": 3}, 9, "3 workers are unhealthy (crashing); 9 jobs are queued."),
        ({"idle": 0, "running": 0}, 1, "The endpoint has no workers."),
        ({"idle": 0, "running": 2}, 40, "40 jobs are queued."),
        ({"idle": 0, "running": 2}, 1, "Every worker is busy."),
        ({"idle": 1, "running": 0}, 1, ""),
        (None, None, ""),
    ],
)
def test_the_wait_is_explained(workers, queued, reason):
    health = reply({"jobs": {"inQueue": queued}, "workers": workers})
    assert run(RUNPOD.explain_wait("ep"), health) == reason


def test_health_that_we_may_not_read_is_no_fault_of_the_key():
    assert run(RUNPOD.explain_wait("ep"), Reply(401)) == ""
