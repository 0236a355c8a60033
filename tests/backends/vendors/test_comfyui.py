import json

import pytest

from jobbot.backends.vendors.comfyui import NOTHING_SAVED
from jobbot.backends.wire import Reply
from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import Media, Output, Snapshot, State
from tests.backends.exchanges import (
    BACKENDS,
    failure,
    job_at,
    poll,
    reply,
    run,
    saved_poll,
    success,
    talk,
)

COMFYUI, JOB = BACKENDS.get("comfyui"), job_at("comfyui")
BASE = "http://comfy.example:8188"
FOX = f"{BASE}/view?filename=a%20fox%261.png&subfolder=x%2Fy&type=output"
CLIP = f"{BASE}/view?filename=clip.mp4&subfolder=&type=output"
ENDED = {"ran_for": 4, "dashboard": BASE}
NO_ROUTE = Reply(405, b"405: Method Not Allowed")
SNAPSHOTS = {
    "queued": Snapshot(state=State.QUEUED, note="2 jobs ahead"),
    "running": Snapshot(state=State.RUNNING),
    "images": success(
        Output(media=Media.IMAGE, name="a_fox_1.png", url=FOX),
        Output(media=Media.VIDEO, name="clip.mp4", url=CLIP),
        text="A fox.",
        **ENDED,
    ),
    "nothing_saved": success(note=NOTHING_SAVED, **ENDED),
    "failed": failure(
        "KSampler (node 3): Out of memory", traceback='File "nodes.py", line 9', **ENDED
    ),
    "interrupted": Snapshot(state=State.CANCELLED, **ENDED),
}


def queue(running=(), pending=()):
    items = [[[turn, each] for turn, each in enumerate(ids)] for ids in (running, pending)]
    return reply({"queue_running": items[0], "queue_pending": items[1]})


def posts_of_cancel(*replies):
    requests, _ = talk(COMFYUI.cancel(JOB), NO_ROUTE, *replies)
    return [
        (each.url.removeprefix(BASE), json.loads(each.body)) for each in requests[1:] if each.body
    ]


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_saved_replies(name):
    assert poll("comfyui", *saved_poll("comfyui", name)) == SNAPSHOTS[name]


def test_only_its_files_may_be_fetched_from_its_private_address():
    assert COMFYUI.download_headers(FOX) == {}
    assert COMFYUI.download_headers(f"{BASE}/system_stats") is None


def test_a_batch_reads_the_queue_once_and_survives_one_bad_history():
    jobs = [job_at("comfyui", each) for each in ("a", "b", "c")]
    found = run(COMFYUI.poll_many(jobs), queue(["a"]), reply({"b": 7}), reply({}))
    assert found == {jobs[0]: Snapshot(state=State.RUNNING), jobs[2]: None}


def test_a_waiting_job_is_dequeued_and_nothing_is_interrupted():
    replies = NO_ROUTE, queue(["theirs"], ["job-1"]), Reply(200), queue(["theirs"])
    assert posts_of_cancel(*replies) == [("/queue", {"delete": ["job-1"]})]


def test_a_job_that_starts_as_it_is_dequeued_is_interrupted():
    replies = NO_ROUTE, queue(["theirs"], ["job-1"]), Reply(200), queue(["job-1"]), Reply(200)
    assert posts_of_cancel(*replies)[-1] == ("/interrupt", {"prompt_id": "job-1"})


def test_with_others_waiting_only_a_server_that_honours_the_id_is_interrupted():
    busy = queue(["job-1"], ["theirs"])
    assert posts_of_cancel(reply({}), busy, Reply(200)) == [("/interrupt", {"prompt_id": "job-1"})]
    with pytest.raises(GiveUp, match="wrong one"):
        posts_of_cancel(NO_ROUTE, busy)


def test_a_job_that_has_left_the_queue_is_not_interrupted():
    with pytest.raises(GiveUp, match="already ended"):
        posts_of_cancel(reply({}), queue(["theirs"]))
