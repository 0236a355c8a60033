import pytest

from jobbot.backends.vendors.replicate import EXPIRED
from jobbot.core.snapshot import Snapshot, State
from tests.backends.exchanges import (
    BACKENDS,
    failure,
    link,
    poll,
    reply,
    saved,
    saved_names,
    success,
)

TRACEBACK = '  File "predict.py", line 9\nRuntimeError: CUDA out of memory'
SNAPSHOTS = {
    "starting": Snapshot(state=State.QUEUED),
    "progress": Snapshot(state=State.RUNNING, progress=0.25, note="Step 5 of 20", seed="7"),
    "images": success(
        link("a.png"),
        link("b.png"),
        prompt="a fox",
        queued_for=2,
        ran_for=3.5,
        finished_at=1_767_225_606,
    ),
    "tokens": success(text="Hello."),
    "data_removed": success(note=EXPIRED),
    "failed": failure("RuntimeError: CUDA out of memory", traceback=TRACEBACK),
    "canceled": Snapshot(state=State.CANCELLED),
    "aborted": Snapshot(state=State.TIMED_OUT, error="Its deadline passed in the queue."),
}


@pytest.mark.parametrize("name", sorted(set(saved_names("replicate")) - {"bad_key", "not_found"}))
def test_saved_replies(name):
    expected = SNAPSHOTS[name].model_copy(update={"dashboard": "https://replicate.com/p/job-1"})
    assert poll("replicate", saved("replicate", name)) == expected


@pytest.mark.parametrize("logs", [" 40%|██  | 1.2G/3.0G [00:01]", "GPU at 40%", "0%| | 0/0", None])
def test_only_a_bar_of_steps_is_progress(logs):
    assert poll("replicate", reply({"status": "processing", "logs": logs})).progress is None


@pytest.mark.parametrize("page", ["p/abc1", "predictions/abc1", "predictions/abc1/?tab=json"])
def test_a_link_to_a_predictions_page_names_it(page):
    assert BACKENDS.key_in_url(f"https://replicate.com/{page}") == ("replicate", "", "abc1")


def test_a_cancelled_prediction_shows_what_it_made():
    snapshot = poll("replicate", reply({"status": "canceled", "output": [link("a.png").url]}))
    assert (snapshot.outputs, snapshot.error) == ((link("a.png"),), "")


def test_a_picture_that_the_logs_say_was_flagged_gives_a_warning():
    logs = "Using seed: 7\nNSFW content detected in image 1\n"
    body = {"status": "succeeded", "output": ["https://files.example/a.png"], "logs": logs}
    assert poll("replicate", reply(body)).note == "Warning: NSFW content detected in image 1"
