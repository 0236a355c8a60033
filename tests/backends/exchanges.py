"""Run a backend's exchanges against canned replies."""

import base64
import json
import re
from hashlib import sha256
from pathlib import Path

from jobbot.backends.configured import ConfigFile
from jobbot.backends.registry import BUILT_IN, Backends
from jobbot.backends.wire import Reply
from jobbot.core.snapshot import EXCERPT_LENGTH, Media, Output, Snapshot, State
from tests.backends.configured import examples

REPLIES = Path(__file__).parents[1] / "replies"
KEYS = {each.key_variable: f"secret-of-{each.name}" for each in BUILT_IN}
ENV = KEYS | {"COMFYUI_URL": "http://comfy.example:8188"} | examples.ENV
BACKENDS = Backends.from_env(ENV, ConfigFile("examples.toml", examples.TOML))
FILES = "https://files.example/"

RED_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
BLUE_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYPgPAAEDAQAIicLsAAAAAElFTkSuQmCC"
)
RED, BLUE = base64.b64decode(RED_BASE64), base64.b64decode(BLUE_BASE64)


def job_at(name, job_id=None):
    placeholder = max(each.placeholder for each in BACKENDS.get(name).aliases)
    endpoint = re.sub(r"\w+", "ep", placeholder.strip("<>"))
    return BACKENDS.key(
        name, endpoint, examples.IDS.get(name, "job-1") if job_id is None else job_id
    )


def reply(body, status=200, **headers):
    return Reply(status, body if isinstance(body, bytes) else json.dumps(body).encode(), headers)


def saved_names(backend):
    return sorted(path.name.partition(".")[0] for path in (REPLIES / backend).iterdir())


def saved_poll(backend, name):
    """Every reply to one poll."""
    files = sorted((REPLIES / backend).glob(f"{name}/*")) or (REPLIES / backend).glob(f"{name}.*")
    return [Reply(int(file.stem.partition(".")[2] or 200), file.read_bytes()) for file in files]


def saved(backend, name):
    (only,) = saved_poll(backend, name)
    return only


def talk(exchange, *replies):
    """The requests that it makes, given these replies for as long as it asks, and its result."""
    requests = [next(exchange)]
    try:
        for each in replies:
            requests.append(exchange.send(each))
    except StopIteration as finished:
        return requests, finished.value
    raise AssertionError(f"one request too many: {requests[-1]}")


def run(exchange, *replies):
    """What the exchange returns. It must ask for exactly these replies."""
    requests, result = talk(exchange, *replies)
    assert len(requests) == len(replies)
    return result


def poll(name, *answers):
    return run(BACKENDS.get(name).poll(job_at(name)), *answers)


def success(*outputs, **fields):
    return Snapshot(state=State.SUCCEEDED, outputs=outputs, **fields)


def failure(error, **fields):
    return Snapshot(state=State.FAILED, error=error, **fields)


def link(name, media=Media.IMAGE):
    return Output(media=media, name=name, url=FILES + name)


def inline(name, data, media=Media.IMAGE):
    return Output(media=media, name=name, data=data, digest=sha256(data).hexdigest()[:16])


def assert_fit_to_store(snapshot):
    assert not snapshot.state.lost and snapshot.state is not State.UNSEEN
    lengths = {"error": 600, "traceback": 1500, "note": 600, "prompt": 300, "seed": 20, "size": 20}
    lengths |= {"text": EXCERPT_LENGTH, "logs": 600, "model": 300}
    texts = [(getattr(snapshot, name), most) for name, most in lengths.items()]
    assert len(snapshot.fields) <= 8
    for text, most in texts + [(text, 200) for field in snapshot.fields for text in field]:
        assert len(text) <= most
        assert b"\0" not in text.encode()  # which also refuses a lone surrogate
        assert RED_BASE64[:32] not in text
    for amount in snapshot.queued_for, snapshot.ran_for, snapshot.cost:
        assert amount is None or 0 <= amount < 1e9
    assert snapshot.progress is None or 0 <= snapshot.progress <= 1
    assert len({output.name for output in snapshot.outputs}) == len(snapshot.outputs)
    assert sum(output.media is not Media.TEXT for output in snapshot.outputs) <= 200
    for output in snapshot.outputs:
        assert output.url or output.data
        assert output.name == Path(output.name).name and not output.name.startswith(".")
    assert snapshot.state.ended or not snapshot.outputs
    snapshot.model_dump_json()
