"""What every backend must do, built in or configured, whatever its vendor's words."""

import json
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobbot.backends.base import Cancels, HostsOutputs
from jobbot.backends.registry import BUILT_IN
from jobbot.backends.wire import Reply
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from jobbot.core.snapshot import Stream
from tests.backends.configured import examples
from tests.backends.exchanges import (
    BACKENDS,
    FILES,
    RED_BASE64,
    assert_fit_to_store,
    job_at,
    poll,
    reply,
    run,
    saved_names,
    saved_poll,
    talk,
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


def polls_of(name):
    """The replies to each poll that there is a sample of."""
    if name in examples.SAMPLES:
        return [list(sample[:-1]) for sample in examples.SAMPLES[name]]
    return [saved_poll(name, each) for each in saved_names(name)]


def usual_or_saved(name, case, status):
    return [reply({}, status)] if name in examples.SAMPLES else saved_poll(name, case)


@every_backend
def test_a_poll_goes_to_one_origin_with_the_key(name):
    backend, job = BACKENDS.get(name), job_at(name)
    requests, _ = talk(backend.poll(job), *usual_or_saved(name, "not_found", 404))
    assert any(job.id in each.url + (each.body or b"").decode() for each in requests)
    for answers in polls_of(name):
        with suppress(NeedsAdmin, TryLater):
            requests += talk(backend.poll(job), *answers)[0]
    assert len({urlsplit(request.url)[:2] for request in requests}) == 1
    for request in requests:
        sent = request.url + " ".join(request.headers.values())
        assert not backend.secrets or any(secret in sent for secret in backend.secrets)
        assert not any(secret in repr(request) for secret in backend.secrets)
    assert set(backend.secrets) <= set(BACKENDS.secrets)


@every_backend
def test_no_key_goes_to_another_host(name):
    if isinstance(backend := BACKENDS.get(name), HostsOutputs):
        own = urlsplit(next(backend.poll(job_at(name))).url)
        for host in "files.example", f"{own.hostname}.example", f"{own.hostname}:1":
            assert backend.download_headers(f"{own.scheme}://{host}/view?a") is None


@every_backend
def test_an_unknown_job_is_none(name):
    assert poll(name, *usual_or_saved(name, "not_found", 404)) is None


@every_backend
@pytest.mark.parametrize(
    "stranger",
    [
        *(Reply(status, b"<html>Job not found</html>") for status in (200, 403, 404, 502)),
        *(reply({}, status) for status in (200, 202, 400, 404, 422)),
        *(reply({"status": word}) for word in ("ok", "running", "completed")),
        Reply(200),
        Reply(404, b"404 page not found"),
        reply({"detail": "Not Found"}, 404),
        reply({"code": 404, "message": "Not Found"}),
        reply({"message": "Route GET:/v1/job/1 not found"}, 404),
        reply({"message": "Bad Request"}, 400),
        reply({"message": "Welcome to the job API"}),
    ],
)
def test_the_probe_accepts_no_key_on_a_reply_that_any_server_might_send(name, stranger):
    with pytest.raises(TryLater):
        run(BACKENDS.probe(name), stranger)


@every_backend
def test_a_refused_key_names_its_variable(name):
    variable = BACKENDS.get(name).key_variable
    for refusal in (
        *usual_or_saved(name, "bad_key", 401),
        Reply(401),
        reply({}, 402),
        reply({}, 403),
    ):
        with pytest.raises(NeedsAdmin, match=f"key.* {variable}"):
            poll(name, refusal)
        with pytest.raises(NeedsAdmin):
            run(BACKENDS.probe(name), refusal)


@every_backend
def test_an_outage_at_any_step_says_nothing_about_the_job(name):
    for answers in polls_of(name):
        for outage in Reply(502, b"<html>nginx</html>"), reply({"detail": "Unavailable"}, 503):
            with pytest.raises(TryLater):
                poll(name, *answers[:-1], outage)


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


@pytest.mark.parametrize("name", [*(backend.name for backend in BUILT_IN), "runway"])
def test_a_reply_about_another_job_is_not_believed(name):
    about_a_job = [
        answers
        for answers in polls_of(name)
        if any(b"job-1" in each.body and b"queue_running" not in each.body for each in answers)
    ]
    assert about_a_job
    for answers in about_a_job:
        swapped = [Reply(each.status, each.body.replace(b"job-1", b"job-2")) for each in answers]
        with pytest.raises(TryLater, match="another job"):
            poll(name, *swapped)


@every_backend
@pytest.mark.parametrize(
    "job_id", ["", ".", "..", "a/b", "a?b", "a#b", "a%2Fb", "a b", "a\n", "a\\b", "é", "a" * 201]
)
def test_an_id_that_could_alter_a_request_is_refused(name, job_id):
    with pytest.raises(Mistake) as raised:
        job_at(name, job_id)
    assert raised.value.field == "job_ids"


@every_backend
@settings(max_examples=100)
@given(data=st.data())
def test_any_json_gives_a_snapshot_or_a_typed_error(name, data):
    answers = list(data.draw(st.sampled_from(polls_of(name))))
    index = data.draw(st.integers(0, len(answers) - 1))
    try:
        body = json.loads(answers[index].body)
    except ValueError:
        body = None
    answers[index] = reply(with_one_part_replaced(body, data), answers[index].status)
    with suppress(TryLater, NeedsAdmin):
        _, snapshot = talk(BACKENDS.get(name).poll(job_at(name)), *answers, reply({}))
        if snapshot:
            assert_fit_to_store(snapshot)


@every_backend
@settings(max_examples=30)
@given(body=ANY_JSON, status=st.sampled_from([200, 400, 404, 422]))
def test_any_json_is_safe_in_a_cancel_or_a_webhook(name, body, status):
    backend = BACKENDS.get(name)
    job_id = backend.hook_job_id(body)
    assert job_id is None or job_at(name, job_id)
    if isinstance(backend, Cancels):
        with suppress(TryLater, NeedsAdmin, GiveUp):
            talk(backend.cancel(job_at(name)), *[reply(body, status)] * 6)


@settings(max_examples=300)
@given(st.sampled_from(["COMPLETED", "FAILED", "IN_PROGRESS"]), ANY_JSON, st.none() | ANY_JSON)
def test_any_output_gives_a_snapshot(status, output, error):
    assert_fit_to_store(poll("runpod", reply({"status": status, "output": output, "error": error})))


@given(ANY_JSON)
def test_any_chunk_is_read_without_fail(chunk):
    exchange = BACKENDS.get("runpod").read_stream(job_at("runpod"), Stream())
    text = run(exchange, reply({"stream": [{"output": chunk}]})).text
    assert b"\0" not in text.encode() and RED_BASE64 not in text


@given(ANY_JSON, st.sampled_from([200, 400, 404, 422]))
def test_any_json_is_safe_in_the_other_exchanges(body, status):
    runpod, acedata = map(BACKENDS.get, ["runpod", "acedata"])
    for exchange in (
        runpod.retry(job_at("runpod")),
        runpod.explain_wait("ep"),
        acedata.poll_many([job_at("acedata")]),
    ):
        with suppress(TryLater, NeedsAdmin, GiveUp):
            run(exchange, reply(body, status))
