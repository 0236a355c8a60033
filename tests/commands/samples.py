"""Catalogs, ids and expected commands shared by the parser's tests."""

import pytest

from jobbot.backends.registry import Backends
from jobbot.commands import parse
from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.snapshot import JobKey

VARIABLES = ("RUNPOD_API_KEY", "SDRM_API_KEY", "ACEDATACLOUD_API_TOKEN", "FINEDATA_API_KEY")
A = "7f3a91c2-1b4d-4e6f-8a90-0c1d2e3f4a5b-u1"
B = "0e9d8c7b-6a5f-4e3d-9c2b-1a0f9e8d7c6b"
SEEDREAM = ("runpod", "seedream-v4-t2i")
NANO_BANANA = ("runpod", "nano-banana-pro-edit")
OWN = ("runpod", "ep0llm")
SIDEARM, ACEDATA, FINEDATA = ("sidearm", ""), ("acedata", ""), ("finedata", "")
URL = f"https://api.runpod.ai/v2/seedream-v4-t2i/status/{A}"


def catalog_with(*variables):
    return Backends.from_env(dict.fromkeys(variables, "not-a-real-key"))


CATALOG = catalog_with(*VARIABLES)


def job(job_id, *places, named=True):
    return Candidates(tuple(JobKey(*place, job_id) for place in places), named)


def bare(job_id):
    return job(job_id, SEEDREAM, NANO_BANANA, SIDEARM, ACEDATA, FINEDATA, named=False)


def watching(place, *job_ids, **more):
    return WatchJobs(tuple(job(job_id, place) for job_id in job_ids), **more)


def refusal(text, catalog=CATALOG, read=parse):
    with pytest.raises(Mistake) as caught:
        read(text, catalog)
    return caught.value


def all_of(mistake):
    return f"{mistake.cause} {mistake.example} {mistake.hint}"
