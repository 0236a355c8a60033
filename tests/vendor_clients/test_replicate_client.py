import time

import pytest
from replicate import Client
from replicate.exceptions import ReplicateError

from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan


@pytest.fixture
def predictions(stand_ins):
    env = stand_ins.env
    return Client(env["REPLICATE_API_TOKEN"], base_url=env["REPLICATE_BASE_URL"]).predictions


def test_progress_and_result(stand_ins, predictions):
    job = stand_ins.submit("replicate", plan=Plan(queued=2, running=8, images=2))
    assert predictions.get(job.id).status == "starting"
    time.sleep(6)
    prediction = predictions.get(job.id)
    assert (prediction.progress.percentage, prediction.progress.current) == (0.5, 10)
    prediction.wait()
    assert (prediction.status, prediction.output) == ("succeeded", job.image_urls)
    time.sleep(3600)
    assert predictions.get(job.id).output is None


def test_a_failure_and_a_cancel(stand_ins, predictions):
    broken = stand_ins.submit("replicate", plan=Plan(ends=State.FAILED, error="No GPU"))
    assert predictions.get(broken.id).error == "No GPU"
    slow = stand_ins.submit("replicate", plan=Plan(running=60))
    assert predictions.cancel(slow.id).status == "canceled"


def test_an_unknown_job_and_a_refused_key(stand_ins, predictions):
    with pytest.raises(ReplicateError, match="Not found"):
        predictions.get("nothing")
    stand_ins.refuse_key("replicate")
    with pytest.raises(ReplicateError, match="valid authentication token"):
        predictions.get("nothing")


def test_predictions_are_created_and_listed_by_pages(stand_ins, predictions):
    for _ in range(100):
        stand_ins.submit("replicate", plan=Plan(model="acme/dusk", version="ab12", images=0))
    by_version = predictions.create(version="ab12", input={"seed": 1})
    official = predictions.create(model="acme/official", input={"seed": 2})
    assert (by_version.model, official.input) == ("acme/dusk", {"seed": 2})
    first = predictions.list()
    assert [each.id for each in first.results[:2]] == [official.id, by_version.id]
    assert len(predictions.list(first.next).results) == 2
