import time

import pytest
from sidearm import Sidearm, SidearmError

from jobbot.core.snapshot import State
from jobbot.testing.backends import Plan


@pytest.fixture
def jobs(stand_ins):
    env = stand_ins.env
    return Sidearm(api_key=env["SDRM_API_KEY"], base_url=env["SDRM_BASE_URL"]).jobs


def test_progress_and_result(stand_ins, jobs):
    job = stand_ins.submit("sidearm", plan=Plan(queued=2, running=8))
    assert jobs.get(job.id)["status"] == "queued"
    time.sleep(6)
    assert jobs.get(job.id)["progress"] == {"completed": 10, "total": 20}
    assert jobs.handle(job.id).wait()["result"] == {"download_url": job.image_urls[0]}


def test_a_failure(stand_ins, jobs):
    job = stand_ins.submit("sidearm", plan=Plan(running=3, ends=State.FAILED, error="Bad codec"))
    ended = jobs.handle(job.id).wait()
    assert (ended["status"], ended["error"]) == ("failed", "Bad codec")


def test_an_unknown_job_and_a_refused_key(stand_ins, jobs):
    with pytest.raises(SidearmError, match="Job not found"):
        jobs.get("nothing")
    stand_ins.refuse_key("sidearm", True)
    with pytest.raises(SidearmError, match="Invalid API key"):
        jobs.get("nothing")
