import json
import math
import time

import pytest
import requests
import runpod
from runpod.endpoint.runner import Job

from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan


@pytest.fixture
def endpoint(stand_ins, monkeypatch):
    monkeypatch.setattr(runpod, "endpoint_url_base", stand_ins.env["RUNPOD_ENDPOINT_BASE_URL"])
    return runpod.Endpoint("seedream-v4-t2i", api_key=stand_ins.env["RUNPOD_API_KEY"])


def handle(endpoint, job_id):
    return Job(endpoint.endpoint_id, job_id, endpoint.rp_client)


def test_status_and_output(stand_ins, endpoint):
    job = stand_ins.submit("runpod", plan=Plan(queued=2, running=5))
    theirs = handle(endpoint, job.id)
    assert theirs.status() == "IN_QUEUE"
    time.sleep(3)
    assert theirs.status() == "IN_PROGRESS"
    assert theirs.output(timeout=10) == {"result": job.image_urls[0], "cost": 0.027}


def test_an_exception(stand_ins, endpoint):
    job = stand_ins.submit("runpod", plan=Plan(ends=State.FAILED, error="No GPU", traceback="…"))
    assert handle(endpoint, job.id).status() == "FAILED"
    report = endpoint.rp_client.get(f"{job.endpoint}/status/{job.id}")
    assert json.loads(report["error"])["error_message"] == "No GPU"


def test_a_stream_can_be_read_once(stand_ins, endpoint):
    job = stand_ins.submit("runpod", plan=Plan(running=3, chunks=("a", {"text": "b"}, "c")))
    assert list(handle(endpoint, job.id).stream()) == ["a", {"text": "b"}, "c"]
    assert list(handle(endpoint, job.id).stream()) == []


def test_health_and_cancel(stand_ins, endpoint):
    job = stand_ins.submit("runpod", plan=Plan(queued=math.inf))
    assert endpoint.health()["jobs"]["inQueue"] == 1
    assert handle(endpoint, job.id).cancel() == {"id": job.id, "status": "CANCELLED"}
    assert endpoint.health()["jobs"]["inQueue"] == 0


def test_an_unknown_job_and_a_wrong_key(endpoint):
    with pytest.raises(requests.HTTPError, match="404"):
        handle(endpoint, "nothing").status()
    with pytest.raises(RuntimeError, match="401"):
        runpod.Endpoint(endpoint.endpoint_id, api_key="wrong").health()
