import pytest

from jobbot.backends.registry import Backends
from jobbot.backends.wire import Reply
from jobbot.commands import parse
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from jobbot.core.snapshot import Snapshot, State
from tests.backends.exchanges import (
    BACKENDS,
    failure,
    job_at,
    link,
    poll,
    reply,
    run,
    saved_poll,
    success,
)

COMPLETED = reply({"status": "COMPLETED"})
PAGE = {"dashboard": "https://fal.ai/dashboard"}
ENDED = {"ran_for": 1.5, **PAGE}
SNAPSHOTS = {
    "queued": Snapshot(state=State.QUEUED, note="2 jobs ahead"),
    "progress": Snapshot(state=State.RUNNING, progress=0.5, note="Step 14 of 28"),
    "images": success(link("a.png"), prompt="a fox", seed="7", size="64x32", **ENDED),
    "flagged": failure(
        "prompt: The prompt was flagged",
        fields=[("detail.type", "content_policy_violation")],
        **ENDED,
    ),
    "runner_lost": failure("The runner disconnected", **ENDED),
    "wrong_subpath": failure("Path /devv not found", **PAGE),
    "error_in_status": Snapshot(state=State.TIMED_OUT, error="Request timed out", **PAGE),
}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_saved_replies(name):
    assert poll("fal", *saved_poll("fal", name)) == SNAPSHOTS[name]


@pytest.mark.parametrize(
    "fault",
    [
        Reply(502, b"<html>nginx</html>"),
        Reply(404, b"<html>nginx</html>"),
        Reply(403, b"<html>nginx</html>"),
        reply({"detail": "Gateway Timeout"}, 504),
        reply({"detail": "Internal Server Error"}, 500),
        reply({"detail": "Request is still in progress"}, 400),
        reply({"status": "IN_PROGRESS"}, 202),
        Reply(200, b'{"images": [{"ur'),
    ],
)
def test_a_temporary_fault_in_the_result_is_no_failure(fault):
    with pytest.raises(TryLater):
        poll("fal", COMPLETED, fault)


def test_the_header_alone_marks_an_error_as_the_jobs():
    crash = Reply(500, b"Internal Server Error", {"x-fal-error-type": "runner_server_error"})
    assert poll("fal", COMPLETED, crash) == failure("runner_server_error", **PAGE)


@pytest.mark.parametrize("answer", ["ALREADY_COMPLETED", "NOT_FOUND"])
def test_a_cancel_may_be_declined_under_any_status(answer):
    with pytest.raises(GiveUp):
        run(BACKENDS.get("fal").cancel(job_at("fal")), reply({"status": answer}))


@pytest.mark.parametrize("model", ["flux", "fal-ai/../admin", "fal-ai//flux", "a:b/c", "comfy/me"])
def test_a_malformed_model_is_refused(model):
    with pytest.raises(Mistake) as raised:
        BACKENDS.key("fal", model, "j1")
    assert raised.value.field == "endpoint"


def test_the_variables_of_fals_own_client_work():
    env = {"FAL_KEY_ID": "name", "FAL_KEY_SECRET": "hush", "FAL_QUEUE_RUN_HOST": "q.example"}
    backends = Backends.from_env(env)
    request = next(backends.get("fal").poll(backends.key("fal", "fal-ai/flux/dev", "j1")))
    assert request.url == "https://q.example/fal-ai/flux/requests/j1/status?logs=1"
    assert request.headers == {"Authorization": "Key name:hush"}
    assert backends.secrets == ("name:hush", "hush")


def test_a_500_from_fal_itself_is_the_models_failure():
    crash = reply({"detail": "Out of memory"}, 500, **{"x-fal-request-id": "job-1"})
    assert poll("fal", COMPLETED, crash) == failure("Out of memory", **PAGE)


def test_a_result_that_is_gone_is_neither_a_success_nor_a_failure():
    assert poll("fal", COMPLETED, reply({"status": "NOT_FOUND"}, 404)) is None


@pytest.mark.parametrize(
    ("result", "ending"),
    [
        (reply({"detail": "Payload too large"}, 413), failure("Payload too large", **PAGE)),
        (Reply(413, b"<html>"), failure("The model answered HTTP 413.", **PAGE)),
        (reply({}, 422), failure("The model answered HTTP 422.", **PAGE)),
        (reply({"detail": "Image refused"}, 403), failure("Image refused", **PAGE)),
        (reply({"error": "Not a video"}, 415), failure("Not a video", **PAGE)),
        (Reply(499), Snapshot(state=State.CANCELLED, **PAGE)),
        (
            reply({"detail": "Too slow"}, 504, **{"x-fal-request-timeout-type": "user"}),
            Snapshot(state=State.TIMED_OUT, error="Too slow", **PAGE),
        ),
    ],
)
def test_the_models_own_error_ends_the_job(result, ending):
    assert poll("fal", COMPLETED, result) == ending


@pytest.mark.parametrize("before", [[], [COMPLETED]], ids=["status", "result"])
def test_a_locked_account_is_not_blamed_on_the_key_or_the_job(before):
    locked = reply({"detail": "User is locked. Reason: Exhausted balance."}, 403)
    with pytest.raises(NeedsAdmin, match=r"Exhausted balance.*Check the account's balance"):
        poll("fal", *before, locked)


@pytest.mark.parametrize(
    ("page", "job_id"),
    [
        ("https://fal.ai/models/fal-ai/flux/dev/playground?requestId=j1", "j1"),
        ("https://fal.ai/models/fal-ai/flux?share=x&requestId=j1#logs", "j1"),
        ("https://fal.ai/models/fal-ai/flux/dev?share=x", None),
        ("https://fal.ai/models/fal-ai/flux?requestId=../a", None),
        ("https://fal.ai.example/models/fal-ai/flux?requestId=j1", None),
    ],
)
def test_a_link_to_a_requests_page_names_it(page, job_id):
    assert BACKENDS.key_in_url(page) == (job_id and ("fal", "fal-ai/flux", job_id))


@pytest.mark.parametrize("name", ["fal.ai", "<http://fal.ai|fal.ai>"])
def test_it_may_be_named_by_its_site(name):
    (job,) = parse(f"{name} fal-ai/flux j1", BACKENDS).jobs
    assert job.keys == (BACKENDS.key("fal", "fal-ai/flux", "j1"),)
