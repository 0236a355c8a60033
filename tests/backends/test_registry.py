import pytest

from jobbot.backends.registry import Backends
from jobbot.core.errors import Mistake, NeedsAdmin
from jobbot.core.snapshot import JobKey

BACKENDS = Backends.from_env(
    {
        "SDRM_API_KEY": " sidearm-secret\n",
        "SDRM_BASE_URL": "https://gateway.example/sidearm/",
        "RUNPOD_API_KEY": "",
    }
)


def test_a_backend_is_on_when_its_key_is_set():
    assert BACKENDS.on == (BACKENDS.get("sidearm"),)
    assert BACKENDS.secrets == ("sidearm-secret",)
    assert BACKENDS.missing_variable("sidearm") is None
    assert BACKENDS.missing_variable("runpod") == "RUNPOD_API_KEY"
    assert BACKENDS.get("runpod") is BACKENDS.get("retired") is None
    assert (BACKENDS.title("runpod"), BACKENDS.title("retired")) == ("RunPod", "retired")


def test_each_nano_banana_falls_back_to_the_other():
    assert {each.word: each.fallback for each in BACKENDS.aliases if each.fallback} == {
        "nano_banana": "acedata",
        "acedata": "nano_banana",
        "nanobanana": "nano_banana",
    }


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("RUNPOD_API_KEY", "secret\nInjected: 1"),
        ("RUNPOD_API_KEY", "“secret”"),
        ("SDRM_BASE_URL", "secret.example"),
        ("SDRM_BASE_URL", "ftp://secret.example"),
        ("SDRM_BASE_URL", "https://me:secret@api.example"),
        ("SDRM_BASE_URL", "https://api.example:secret"),
        ("SDRM_BASE_URL", "https://api.example/?secret"),
    ],
)
def test_a_malformed_setting_is_named_and_not_repeated(variable, value):
    with pytest.raises(NeedsAdmin, match=variable) as raised:
        Backends.from_env({variable: value})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("backend", "endpoint", "key"),
    [
        ("runpod", "Seedream", "runpod:seedream-v4-t2i:J1"),
        ("runpod", "nano-banana", "runpod:nano-banana-pro-edit:J1"),
        ("seedream", "", "runpod:seedream-v4-t2i:J1"),
        ("stream", "Ep-1", "runpod:Ep-1:J1"),
        ("nanobanana", "", "acedata::J1"),
    ],
)
def test_names_resolve_to_keys(backend, endpoint, key):
    assert BACKENDS.key(backend, endpoint, "J1") == JobKey.parse(key)


@pytest.mark.parametrize(
    ("backend", "endpoint", "field"),
    [
        ("runpod", "", "endpoint"),
        ("runpod", "../admin", "endpoint"),
        ("runpod", "e" * 201, "endpoint"),
        ("sidearm", "ep", "endpoint"),
        ("retired", "", "backend"),
    ],
)
def test_a_mistake_names_its_field(backend, endpoint, field):
    with pytest.raises(Mistake) as raised:
        BACKENDS.key(backend, endpoint, "j1")
    assert raised.value.field == field


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.runpod.ai/v2/ep/status/j1", "runpod:ep:j1"),
        ("https://API.runpod.ai/v2/ep/stream/j1/?wait=1000", "runpod:ep:j1"),
        ("https://proxy.example/runpod/v2/ep/cancel/j1", "runpod:ep:j1"),
        ("https://api.sdrm.io/api/v1/jobs/j%3A1", "sidearm::j:1"),
        ("https://gateway.example/sidearm/api/v1/jobs/j1", "sidearm::j1"),
        ("https://api.finedata.ai/api/v1/async/jobs/j1", "finedata::j1"),
        ("https://api.replicate.com/v1/predictions/j1/cancel", "replicate::j1"),
        ("https://replicate.com/p/j1?output=json", "replicate::j1"),
        ("https://queue.fal.run/fal-ai/flux/dev/requests/j1/status?logs=1", "fal:fal-ai/flux:j1"),
        ("https://queue.fal.run/workflows/me/app/requests/j1", "fal:workflows/me/app:j1"),
        ("https://api.runpod.ai/v2/ep/run", None),
        ("https://api.runpod.ai/v2/ep/status/..%2Fj1", None),
        ("https://social.example/someone/status/123", None),
        ("https://api.sdrm.io.example/api/v1/jobs/j1", None),
        ("https://[", None),
    ],
)
def test_a_pasted_url_names_a_job(url, key):
    assert BACKENDS.key_in_url(url) == (key and JobKey.parse(key))


@pytest.mark.parametrize(
    ("backend", "body", "job_id"),
    [
        ("runpod", {"id": "j1", "status": "COMPLETED"}, "j1"),
        ("sidearm", {"id": "event-9", "data": {"id": "j1"}}, "j1"),
        ("acedata", {"task_id": "j1", "data": []}, "j1"),
        ("finedata", {"job_id": 12}, "12"),
        ("replicate", {"id": "j1", "status": "succeeded"}, "j1"),
        ("fal", {"request_id": "j1", "gateway_request_id": "j2"}, "j1"),
        ("comfyui", {"prompt_id": "j1"}, "j1"),
        ("runpod", {"id": "../j1"}, None),
        ("runpod", {"id": True}, None),
        ("runpod", ["j1"], None),
        ("retired", {"id": "j1"}, None),
    ],
)
def test_a_webhook_names_a_job(backend, body, job_id):
    assert BACKENDS.hook_job_id(backend, body) == job_id
