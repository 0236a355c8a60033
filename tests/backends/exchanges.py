"""Run a backend's exchanges against canned replies."""

import base64
import json
from pathlib import Path

from jobbot.backends.registry import BUILT_IN, Backends
from jobbot.backends.wire import Reply
from jobbot.core.snapshot import EXCERPT_LENGTH, Media, Output, Snapshot, State

REPLIES = Path(__file__).parents[1] / "replies"
BACKENDS = Backends.from_env({each.key_variable: f"secret-of-{each.name}" for each in BUILT_IN})
FILES = "https://files.example/"

RED_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
BLUE_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYPgPAAEDAQAIicLsAAAAAElFTkSuQmCC"
)
RED, BLUE = base64.b64decode(RED_BASE64), base64.b64decode(BLUE_BASE64)


def job_at(name, job_id="job-1"):
    needs_endpoint = any(each.placeholder for each in BACKENDS.get(name).spellings)
    return BACKENDS.key(name, "ep" if needs_endpoint else "", job_id)


def reply(body, status=200, **headers):
    return Reply(status, body if isinstance(body, bytes) else json.dumps(body).encode(), headers)


def saved_names(backend):
    return sorted(path.name.partition(".")[0] for path in (REPLIES / backend).glob("*.json"))


def saved(backend, name):
    (path,) = (REPLIES / backend).glob(f"{name}.*")
    status = path.stem.partition(".")[2]
    return Reply(int(status or 200), path.read_bytes())


def run(exchange, *replies):
    """What the exchange returns. It must ask for exactly these replies."""
    next(exchange)
    for each in replies[:-1]:
        exchange.send(each)
    try:
        request = exchange.send(replies[-1])
    except StopIteration as finished:
        return finished.value
    raise AssertionError(f"one request too many: {request}")


def poll(name, answer):
    return run(BACKENDS.get(name).poll(job_at(name)), answer)


def success(*outputs, **fields):
    return Snapshot(state=State.SUCCEEDED, outputs=outputs, **fields)


def failure(error, **fields):
    return Snapshot(state=State.FAILED, error=error, **fields)


def link(name, media=Media.IMAGE):
    return Output(media=media, name=name, url=FILES + name)


def inline(name, data, media=Media.IMAGE):
    return Output(media=media, name=name, data=data)


def assert_fit_to_store(snapshot):
    assert not snapshot.state.lost and snapshot.state is not State.UNSEEN
    lengths = {"error": 600, "traceback": 1500, "note": 300, "prompt": 300, "seed": 20, "size": 20}
    for name, most in (lengths | {"text": EXCERPT_LENGTH}).items():
        text = getattr(snapshot, name)
        assert len(text) <= most
        assert b"\0" not in text.encode()  # which also refuses a lone surrogate
        assert RED_BASE64[:32] not in text
    for amount in snapshot.queued_for, snapshot.ran_for, snapshot.cost:
        assert amount is None or 0 <= amount < 1e9
    assert snapshot.progress is None or 0 <= snapshot.progress <= 1
    assert len({output.name for output in snapshot.outputs}) == len(snapshot.outputs) <= 200
    for output in snapshot.outputs:
        assert bool(output.url) != bool(output.data)
        assert output.name == Path(output.name).name and not output.name.startswith(".")
    assert snapshot.state is State.SUCCEEDED or not snapshot.outputs
    snapshot.model_dump_json()
