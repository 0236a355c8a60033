"""What every backend must do, whatever its vendor's words."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobbot.backends.wire import Reply
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from tests.backends.exchanges import (
    BACKENDS,
    FILES,
    RED_BASE64,
    assert_fit_to_store,
    job_at,
    poll,
    reply,
    run,
    saved,
    saved_names,
)

every_backend = pytest.mark.parametrize("name", [backend.name for backend in BACKENDS.on])

NAMES = st.sampled_from(
    [
        *("id", "status", "state", "success", "error", "errors", "message"),
        *("details", "traceback", "code", "data", "output", "result", "text"),
        *("choices", "tokens", "delta", "content", "images", "filename", "input"),
        *("seed", "cost", "width", "height", "prompt", "progress", "total"),
        *("completed", "stream", "items", "count", "workers", "jobs", "meta"),
        *("screenshots", "extract", "detail", "loc"),
    ]
)
AWKWARD = st.sampled_from(
    [
        *("", "\0", "\ud83d", "failed", "COMPLETED", "job-1", "7/0", "40%", "[[", '{"error": 1}'),
        *(
            RED_BASE64,
            f"see {RED_BASE64}",
            "data:;base64,",
            FILES + "a.png",
            "http://[",
            "x" * 2000,
        ),
        *("data: {", "Traceback (most recent call last):", "0001-01-01T00:00+23:00", 10**400),
    ]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20) | AWKWARD,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(NAMES | st.text(), inner, max_size=4)
    ),
    max_leaves=12,
)


def with_one_part_replaced(value, data):
    """Random JSON alone would seldom get past a backend's first check."""
    if isinstance(value, dict) and value and data.draw(st.integers(0, 5)):
        name = data.draw(st.sampled_from(sorted(value)) | NAMES)
        return value | {name: with_one_part_replaced(value.get(name), data)}
    return data.draw(ANY_JSON)


@every_backend
def test_a_poll_goes_to_the_backend_with_the_key_in_a_header_only(name):
    backend = BACKENDS.get(name)
    request = next(backend.poll(job_at(name)))
    assert request.url.startswith(backend.default_url + "/")
    assert "job-1" in request.url + (request.body or b"").decode()
    assert backend.api_key in " ".join(request.headers.values())
    assert backend.api_key not in repr(request) + repr(request.body)


@every_backend
def test_an_unknown_job_is_none_and_passes_the_probe(name):
    assert poll(name, saved(name, "not_found")) is None
    run(BACKENDS.probe(name), saved(name, "not_found"))


@every_backend
def test_a_refused_key_names_its_variable(name):
    variable = BACKENDS.get(name).key_variable
    for refusal in saved(name, "bad_key"), Reply(401), reply({}, 402), reply({}, 403):
        with pytest.raises(NeedsAdmin, match=f"key.* {variable}"):
            poll(name, refusal)
        with pytest.raises(NeedsAdmin):
            run(BACKENDS.probe(name), refusal)


@every_backend
@pytest.mark.parametrize(
    "noise",
    [
        *(Reply(status, b"<html>nginx</html>") for status in (200, 302, 400, 403, 404, 502)),
        Reply(200, b""),
        Reply(200, b'{"id": "job-1", "sta'),
        Reply(200, b"[" * 100_000),
        reply([]),
        reply({"hello": "world"}),
        reply({"id": "job-1", "status": "failed", "error": "database down"}, 500),
    ],
)
def test_noise_says_nothing_about_the_job(name, noise):
    with pytest.raises(TryLater) as raised:
        poll(name, noise)
    assert "<" not in str(raised.value)


@every_backend
def test_retry_after_is_honoured_on_a_503(name):
    with pytest.raises(TryLater) as raised:
        poll(name, Reply(503, headers={"retry-after": "12"}))
    assert raised.value.after == 12


@every_backend
def test_a_reply_about_another_job_is_not_believed(name):
    answers = [saved(name, each) for each in saved_names(name)]
    about_a_job = [answer for answer in answers if b"job-1" in answer.body]
    assert about_a_job
    for answer in about_a_job:
        with pytest.raises(TryLater, match="another job"):
            poll(name, Reply(answer.status, answer.body.replace(b"job-1", b"job-2")))


@every_backend
@pytest.mark.parametrize(
    "job_id", ["", ".", "..", "a/b", "a?b", "a#b", "a%2Fb", "a b", "a\n", "a\\b", "é", "a" * 201]
)
def test_an_id_that_could_alter_a_request_is_refused(name, job_id):
    with pytest.raises(Mistake) as raised:
        job_at(name, job_id)
    assert raised.value.field == "job_ids"


@every_backend
@settings(max_examples=200)
@given(data=st.data())
def test_any_json_gives_a_snapshot_or_a_typed_error(name, data):
    answer = saved(name, data.draw(st.sampled_from(saved_names(name))))
    body = with_one_part_replaced(json.loads(answer.body), data)
    with suppress(TryLater, NeedsAdmin):
        if snapshot := poll(name, reply(body, answer.status)):
            assert_fit_to_store(snapshot)


@settings(max_examples=300)
@given(st.sampled_from(["COMPLETED", "FAILED", "IN_PROGRESS"]), ANY_JSON, st.none() | ANY_JSON)
def test_any_output_gives_a_snapshot(status, output, error):
    assert_fit_to_store(poll("runpod", reply({"status": status, "output": output, "error": error})))


@given(ANY_JSON)
def test_any_chunk_is_read_without_fail(chunk):
    exchange = BACKENDS.get("runpod").read_stream(job_at("runpod"))
    text = run(exchange, reply({"stream": [{"output": chunk}]})).text
    assert b"\0" not in text.encode() and RED_BASE64 not in text


@given(ANY_JSON, st.sampled_from([200, 400, 404, 422]))
def test_any_json_is_safe_in_the_other_exchanges(body, status):
    runpod, acedata, finedata = map(BACKENDS.get, ["runpod", "acedata", "finedata"])
    for exchange in (
        runpod.cancel(job_at("runpod")),
        runpod.retry(job_at("runpod")),
        runpod.explain_wait("ep"),
        acedata.poll_many([job_at("acedata")]),
        finedata.cancel(job_at("finedata")),
    ):
        with suppress(TryLater, NeedsAdmin, GiveUp):
            run(exchange, reply(body, status))
