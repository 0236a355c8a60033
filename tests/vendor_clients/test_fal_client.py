import time

import fal_client
import pytest
from fal_client.client import FalClientHTTPError

from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan


@pytest.fixture
def handle(stand_ins, monkeypatch):
    # Its own variable sets only the host, and always with https.
    monkeypatch.setattr(fal_client.client, "QUEUE_URL_FORMAT", stand_ins.env["FAL_QUEUE_URL"] + "/")
    client = fal_client.SyncClient(stand_ins.env["FAL_KEY"])
    return lambda job_id: client.get_handle("fal-ai/flux/dev", job_id)


def test_progress_and_result(stand_ins, handle):
    job = stand_ins.submit("fal", plan=Plan(queued=2, running=8))
    assert handle(job.id).status() == fal_client.Queued(position=0)
    time.sleep(6)
    assert "10/20" in handle(job.id).status(with_logs=True).logs[0]["message"]
    assert [image["url"] for image in handle(job.id).get()["images"]] == job.image_urls


def test_a_failure_shows_in_the_result(stand_ins, handle):
    job = stand_ins.submit("fal", plan=Plan(ends=State.FAILED, error="Flagged"))
    assert isinstance(handle(job.id).status(), fal_client.Completed)
    with pytest.raises(FalClientHTTPError, match="Flagged"):
        handle(job.id).get()


def test_a_cancel(stand_ins, handle):
    job = stand_ins.submit("fal", plan=Plan(queued=60))
    handle(job.id).cancel()
    with pytest.raises(FalClientHTTPError) as raised:
        handle(job.id).get()
    assert raised.value.error_type == "client_cancelled"


def test_an_unknown_job_and_a_refused_key(stand_ins, handle):
    with pytest.raises(FalClientHTTPError, match="NOT_FOUND"):
        handle("nothing").status()
    stand_ins.refuse_key("fal")
    with pytest.raises(FalClientHTTPError, match="Authentication"):
        handle("nothing").status()
