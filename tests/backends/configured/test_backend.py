"""What a configured backend sends, and what it makes of replies."""

import json

import pytest

from jobbot.backends.configured import ConfigFile
from jobbot.backends.registry import Backends
from jobbot.backends.wire import Reply
from jobbot.commands import parse
from jobbot.core.commands import Action
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from jobbot.core.snapshot import JobKey, Snapshot, State
from tests.backends.exchanges import (
    BACKENDS,
    FILES,
    RED,
    RED_BASE64,
    failure,
    inline,
    link,
    reply,
    run,
    success,
    talk,
)

JOB = JobKey("farm", "", "j1")
KEY = "k/e+y=12345"
AUTH = 'headers.Authorization = "Bearer ${FARM_KEY}"'
RUNNING = Snapshot(state=State.RUNNING)
DONE = reply({"status": "done"})
FOX = FILES + "fox.png"


def farm(*lines, url="https://farm.example/jobs/{id}"):
    text = "\n".join(["[backends.farm]", f'url = "{url}"', *lines])
    return Backends.from_env({"FARM_KEY": KEY}, ConfigFile("b.toml", text)).get("farm")


def test_values_are_escaped_for_where_they_land():
    job = JOB._replace(id="a:b+c=")
    lines = 'query.key = "${FARM_KEY}"', 'form = { id = "{id}", full = true }'
    request = next(farm(*lines, url="https://farm.example/{id}/{+id}?id={id}").poll(job))
    assert (request.method, request.body) == ("POST", b"id=a%3Ab%2Bc%3D&full=true")
    assert request.url == (
        "https://farm.example/a%3Ab%2Bc%3D/a:b%2Bc=?id=a%3Ab%2Bc%3D&key=k%2Fe%2By%3D12345"
    )


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        ('body = { ids = ["{id}"], n = 1 }', {"ids": ["42"], "n": 1}),
        ("""body = '{"id": {id}, "key": "${FARM_KEY}"}'""", {"id": 42, "key": KEY}),
        (
            """body.query = '{ job(id: "{id}") { state } }'""",
            {"query": '{ job(id: "42") { state } }'},
        ),
    ],
)
def test_a_json_body(line, sent):
    request = next(farm(line, url="https://farm.example/").poll(JOB._replace(id="42")))
    assert (json.loads(request.body), request.headers) == (
        sent,
        {"content-type": "application/json"},
    )


@pytest.mark.parametrize("job_id", ["a/../b", "/a", "a//b", "a/.", 'a"b', "a?b"])
def test_no_pattern_lets_an_id_alter_the_request(job_id):
    with pytest.raises(Mistake):
        farm("id_pattern = '.*'", url="https://farm.example/{+id}").key("", job_id)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"status": "success", "data": {"status": "InProgress"}}, RUNNING),
        ({"code": 0, "message": "SUCCEED", "data": {"task_status": "processing"}}, RUNNING),
        ({"status": {"state": "RUNNING"}}, RUNNING),
        ([{"state": "running"}], RUNNING),
        ({"done": False}, RUNNING),
        ({"status": "success", "generation": {"state": "processing"}}, RUNNING),
        (
            {"status": "success", "data": {"phase": "rendering"}},
            RUNNING.model_copy(update={"note": "rendering"}),
        ),
        (
            {"status": "success", "data": {"progress": 40}},
            RUNNING.model_copy(update={"progress": 0.4}),
        ),
        ({"code": 404, "msg": "No such task", "data": None}, None),
        ({"data": {"job": None}}, None),
        (
            {"data": {"state": "success", "resultJson": json.dumps({"resultUrls": [FOX]})}},
            success(link("fox.png")),
        ),
        (b"RUNNING\n", RUNNING),
        (
            {"status": "scraping", "completed": 1, "total": 4},
            RUNNING.model_copy(update={"progress": 0.25, "note": "completed 1 of 4"}),
        ),
        ({"status": "completed", "conclusion": "failure"}, failure("")),
        (
            {"message": "SUCCEED", "data": {"task_status": "failed", "task_status_msg": "Risky"}},
            failure("Risky"),
        ),
        ({"state": "failed", "failure_reason": "Risky"}, failure("Risky")),
        ({"status": "failed", "output": {"error": "No GPU"}}, failure("No GPU")),
        ({"status": "done", "output": {"error": "No GPU"}}, failure("No GPU")),
        ({"by_pk": {"status": "COMPLETE", "images": [{"url": FOX}]}}, success(link("fox.png"))),
        (
            {
                "status": "done",
                "result": "ok",
                "file": FOX,
                "input": FILES + "in.png",
                "urls": {"get": FILES},
            },
            success(link("fox.png"), fields=[("result", "ok")]),
        ),
        (
            {"status": "done", "b64": RED_BASE64, "cost": 25},
            success(inline("image-1.png", RED), fields=[("cost", "25")]),
        ),
        (
            {"status": "cancelled", "output": [FOX]},
            Snapshot(state=State.CANCELLED, outputs=[link("fox.png")]),
        ),
    ],
)
def test_the_defaults(body, expected):
    assert run(farm().poll(JOB), reply(body)) == expected


@pytest.mark.parametrize(
    "body", [{"status": "Ready"}, {"status": "success", "data": {"state": "Ready"}}]
)
def test_an_unknown_state_is_quoted(body):
    with pytest.raises(TryLater, match='an unknown state, "Ready"'):
        run(farm().poll(JOB), reply(body))


def test_the_first_rule_wins_and_only_a_rule_with_a_status_sees_errors():
    backend = farm(
        'rules = [{ http = [404, 409], state = "running" }, { when = "error", state = "failed" },',
        '  { http = "2xx", state = "succeeded" }]',
    )
    assert run(backend.poll(JOB), Reply(404, b"<html>")) == RUNNING
    assert run(backend.poll(JOB), reply({"error": "No GPU"})) == failure("No GPU")
    assert run(backend.poll(JOB), reply({"image": FOX})) == success(link("fox.png"))
    for noise in (
        reply({"error": "down"}, 500),
        Reply(200, b"<html>"),
        Reply(200, b'{"a'),
        Reply(200),
    ):
        with pytest.raises(TryLater):
            run(backend.poll(JOB), noise)


def test_a_rule_can_say_that_the_key_was_refused():
    backend = farm(AUTH, """rules = [{ when = "code == `1004`", state = "key_refused" }]""")
    for exchange in backend.poll(JOB), backend.probe():
        with pytest.raises(NeedsAdmin, match="Check FARM_KEY"):
            run(exchange, reply({"code": 1004}))


@pytest.mark.parametrize(
    "answer",
    [
        reply({"detail": "id must be a number"}, 422),
        reply({"error": "Task not found"}, 404),
        reply({"code": 404, "msg": "No such task"}),
        reply({"data": {"job": None}}),
        reply({"status": "PENDING"}),
    ],
)
def test_the_probe_passes_on_a_reply_about_its_made_up_job(answer):
    assert run(farm(AUTH).probe(), answer) is None


@pytest.mark.parametrize("address", ["/files/1", "https://FARM.example:443/files/1"])
def test_a_second_request_to_the_same_origin_carries_the_key(address):
    backend = farm(AUTH, 'query.v = "2"', 'result.url = "{reply.at}"')
    first = reply({"status": "done", "at": address})
    (_, second), snapshot = talk(backend.poll(JOB), first, Reply(200, RED))
    assert second.url.endswith("/files/1?v=2")
    assert second.headers == {"authorization": f"Bearer {KEY}"}
    assert snapshot == success(inline("result.png", RED))


@pytest.mark.parametrize("address", [FOX, "//files.example/fox.png"])
def test_a_reply_cannot_send_a_request_elsewhere(address):
    backend = farm(AUTH, 'result.url = "{reply.at}"', 'cancel.url = "{reply.at}"')
    first = reply({"status": "done", "at": address})
    assert run(backend.poll(JOB), first) == success(link("fox.png"))
    with pytest.raises(GiveUp, match="another host"):
        run(backend.cancel(JOB), first)


def test_a_written_address_on_another_host_inherits_nothing():
    backend = farm(AUTH, 'query.key = "${FARM_KEY}"', 'result.url = "https://other.example/{id}"')
    (_, second), _ = talk(backend.poll(JOB), DONE, reply({}))
    assert (second.url, second.headers) == ("https://other.example/j1", {})


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (Reply(302, headers={"location": FOX}), success(link("fox.png"))),
        (reply({"detail": "Too big"}, 422), failure("Too big")),
        (Reply(200, b"[00:01] Hi", {"content-type": "text/plain"}), success(text="[00:01] Hi")),
        (
            reply({"detail": "Gone"}, 410),
            success(note="farm no longer has the result (HTTP 410: Gone)."),
        ),
    ],
)
def test_the_second_reply(second, expected):
    backend = farm('result = { url = "/out/{id}", rules = [{ http = 422, state = "failed" }] }')
    assert run(backend.poll(JOB), DONE, second) == expected


def test_a_redirect_does_not_put_the_key_in_a_link():
    moved = Reply(302, headers={"location": f"{FOX}?key={KEY}"})
    (output,) = run(farm(AUTH, 'result.url = "/out/{id}"').poll(JOB), DONE, moved).outputs
    assert output.url == f"{FOX}?key=[hidden]"


def test_a_success_that_names_no_result_says_so():
    assert run(farm('result.url = "/files/{reply.file_id}"').poll(JOB), DONE) == success(
        note="The result could not be fetched: farm gave no reply.file_id."
    )


def test_its_own_files_are_downloaded_with_the_key():
    backend = farm(AUTH, 'headers.Accept = "application/json"', 'headers.X-Job = "{id}"')
    assert backend.download_headers("https://farm.example/a") == {"authorization": f"Bearer {KEY}"}
    assert backend.download_headers("http://farm.example/a") is None


def test_cancel_is_offered_only_with_its_table():
    assert BACKENDS.can("runway", Action.CANCEL)
    assert not BACKENDS.can("farm", Action.CANCEL) and not BACKENDS.can("runway", Action.RETRY)


def test_cancel():
    backend = farm(AUTH, 'cancel.url = "/jobs/{id}/stop"')
    (request,), _ = talk(backend.cancel(JOB), Reply(200, b"Stopping"))
    assert (request.method, request.url) == ("POST", "https://farm.example/jobs/j1/stop")
    for refusal in Reply(409, b"Too late"), reply({"success": False, "message": "Too late"}):
        with pytest.raises(GiveUp, match="Too late"):
            run(backend.cancel(JOB), refusal)


def test_a_webhooks_id():
    assert farm().hook_job_id({"id": "event", "data": {"task_id": "j1"}}) == "j1"
    assert farm('webhook_id = "runs[0].number"').hook_job_id({"runs": [{"number": 7}]}) == "7"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Farm 42", "farm::42"),
        ("openai-batch batch_a1b2", "openai_batch::batch_a1b2"),
        ("farm run.7:retry-2", "farm::run.7:retry-2"),
        ("actions acme/site.io 1234567", "actions:acme/site.io:1234567"),
        ("veo models/veo-3.1/operations/abc", "veo::models/veo-3.1/operations/abc"),
        ("https://api.github.com/repos/acme/site/actions/runs/7", "actions:acme/site:7"),
        ("https://api.bfl.ai/v1/get_result?x=1&amp;id=j1", "bfl::j1"),
        ("https://api.apify.com/v2/actor-runs/j1?token=abcdef123456", "apify::j1"),
        ("fal fal-ai/flux/dev j1", "fal:fal-ai/flux:j1"),
        ('curl https://queue.fal.run/fal-ai/flux/dev {"request_id": "j1"}', "fal:fal-ai/flux:j1"),
        ("http://comfy.example:8188/history/j1", "comfyui::j1"),
    ],
)
def test_commands_know_it(text, key):
    (job,) = parse(text, BACKENDS).jobs
    assert job.keys == (JobKey.parse(key),)


@pytest.mark.parametrize("code", [401, 402])
def test_an_error_code_under_http_200_is_read_as_that_status(code):
    with pytest.raises(NeedsAdmin):
        run(farm(AUTH).poll(JOB), reply({"code": code, "msg": "No", "data": None}))


def test_an_error_in_place_of_the_second_reply_is_no_result():
    second = reply({"file": None, "base_resp": {"status_code": 1002, "status_msg": "rate limit"}})
    with pytest.raises(TryLater, match="code 1002: rate limit"):
        run(farm('result.url = "/out/{id}"').poll(JOB), DONE, second)


def test_an_output_path_that_matches_nothing_is_named():
    note = 'No result is shown: backends.farm.output = "imags" matches nothing in the reply.'
    done = reply({"status": "done", "images": [FOX]})
    assert run(farm('output = "imags"').poll(JOB), done) == success(note=note)


def test_a_backend_that_knows_every_id_is_not_asked_about_bare_ones():
    text = """[backends.farm]
        url = "https://farm.example/{id}"
        rules = [{ http = 404, state = "running" }]"""
    backends = Backends.from_env({"SDRM_API_KEY": KEY}, ConfigFile("b.toml", text))
    (job,) = parse("7f3a91c2-0000-4000-8000-000000000000", backends).jobs
    assert [key.backend for key in job.keys] == ["sidearm"]


def test_a_done_job_with_an_error_result_has_failed():
    error = {"reason": "invalidQuery", "message": "Syntax error"}
    body = {"id": "j1", "status": {"state": "DONE", "errorResult": error, "errors": [error]}}
    seen = run(farm().poll(JOB), reply(body))
    assert seen.state is State.FAILED
    assert "Syntax error" in seen.error


@pytest.mark.parametrize("lines", [(), ('output = "result"',), ('output = "@"',)])
@pytest.mark.parametrize("warnings", ["Resized", ["Resized"], [{"message": "Resized"}]])
def test_a_warning_beside_the_output_is_kept(lines, warnings):
    answer = reply({"status": "done", "result": FOX, "warnings": warnings})
    snapshot = run(farm(*lines).poll(JOB), answer)
    assert (snapshot.outputs, snapshot.note) == ((link("fox.png"),), "Warning: Resized")
