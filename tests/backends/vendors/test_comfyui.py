import json

import pytest

from jobbot.backends.vendors.comfyui_history import NOTHING_MADE
from jobbot.backends.wire import Reply
from jobbot.core.errors import GiveUp
from jobbot.core.snapshot import Media, Output, Snapshot, State
from tests.backends.exchanges import (
    BACKENDS,
    failure,
    inline,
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
PREVIEW = f"{BASE}/view?filename=preview.png&subfolder=&type=temp"
MORE = json.dumps({"text": ["A fox."], "previews": [PREVIEW]}, indent=2).encode()
NO_ROUTE = Reply(405, b"405: Method Not Allowed")
SNAPSHOTS = {
    "queued": Snapshot(state=State.QUEUED, note="2 jobs ahead"),
    "running": Snapshot(state=State.RUNNING),
    "images": success(
        Output(media=Media.IMAGE, name="a fox_1.png", url=FOX),
        Output(media=Media.VIDEO, name="clip.mp4", url=CLIP),
        inline("output.json", MORE, Media.TEXT),
        text="A fox.",
        **ENDED,
    ),
    "nothing_saved": success(note=NOTHING_MADE, **ENDED),
    "failed": failure(
        "Out of memory\nIn KSampler (node 3)", traceback='  File "nodes.py", line 9', **ENDED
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


def node(**inputs):
    return {"class_type": "Node", "inputs": inputs}


def finished(graph, outputs, **client_data):
    entry = {"prompt": [1, "job-1", graph, client_data, list(outputs)], "outputs": outputs}
    return poll("comfyui", queue(), reply({"job-1": entry}))


def saved_as(name):
    return {"images": [{"filename": name, "subfolder": "", "type": "output"}]}


PROMPTS = {"no": node(text="blurry", clip=["c", 1]), "yes": node(text="a fox", clip=["c", 1])}
NO, YES, NEXT, LAST = (["no", 0], ["yes", 0], ["next", 0], ["last", 0])


@pytest.mark.parametrize(
    "graph",
    [
        {"s": node(negative=NO, positive=NEXT), "next": node(conditioning=YES)},
        {"s": node(negative=["next", 1], positive=NEXT), "next": node(negative=NO, positive=YES)},
        {"s": node(guider=NEXT), "next": node(uncond=NO, cond=LAST), "last": node(c=YES)},
        {"s": node(text="Draft", image=NEXT), "next": node(positive=YES)},
        {"s": node(positive=NEXT), "next": node(text=LAST), "last": node(value="a fox")},
        {"s": node(api_key=NEXT, a=LAST), "next": node(text="hunter2"), "last": node(b=["p", 0])},
    ],
    ids=["guidance", "controlnet", "guider", "overlay", "primitive", "secret"],
)
def test_the_prompt_is_the_positive_one(graph):
    graph = graph | PROMPTS | {"p": node(prompt="a fox"), "save": node(images=["s", 0])}
    snapshot = finished(graph, {"save": saved_as("a.png")}, api_key_comfy_org="hunter2")
    assert snapshot.prompt == "a fox"
    assert "hunter2" not in snapshot.model_dump_json()


def test_pictures_that_differ_say_how():
    graph = PROMPTS | {
        "a": node(seed=1, positive=YES) | {"_meta": {"title": "First"}},
        "b": node(seed=2, positive=YES) | {"_meta": {"title": "Second"}},
    }
    snapshot = finished(graph, {"a": saved_as("a.png"), "b": saved_as("b.png")})
    assert [each.caption for each in snapshot.outputs] == ["First · seed 1", "Second · seed 2"]
    assert (snapshot.prompt, snapshot.seed) == ("a fox", "")


@pytest.mark.parametrize(
    ("made", "files", "text"),
    [
        (
            {"gifs": [{"filename": "a.mp4", "type": "output", "fps": 8}]},
            ["a.mp4", "output.json"],
            "",
        ),
        ({"audio": [{"filename": "a.flac", "type": "output"}]}, ["a.flac"], ""),
        (saved_as("a.webp") | {"animated": [True]}, ["a.webp"], ""),
        ({"result": ["mesh/a.glb", None]}, ["a.glb"], ""),
        ({"tags": ["boat, fog"]}, [], "boat, fog"),
        ({"text": list("a boat")}, [], "a boat"),
        ({"value": [7]}, [], '{\n  "node 1.value": [\n    7\n  ]\n}'),
    ],
)
def test_a_node_names_its_outputs_freely(made, files, text):
    snapshot = finished({}, {"1": made})
    assert ([each.name for each in snapshot.outputs], snapshot.text) == (files, text)
