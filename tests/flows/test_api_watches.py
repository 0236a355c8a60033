"""Watches made through the HTTP API, and webhooks."""

import asyncio
import io
import json

import pytest

from jobbot.cli import watch as cli
from jobbot.cli.terminal import Exit
from jobbot.core.errors import Mistake
from jobbot.settings import Settings
from tests.team import API_TOKEN, FOREVER, HOOK_SECRET, until

WATCHES = "/api/v1/watches"


async def test_a_watch_is_created_once_read_and_ended_like_a_command(team):
    job = team.job(running=10)
    replies = await asyncio.gather(
        *(team.submit(job, channel=team.channel, user=team.ada) for _ in range(3))
    )
    assert sorted(status for status, _ in replies) == [200, 200, 201]
    (watch_id,) = {body["id"] for _, body in replies}
    assert (await (await team.thread(team.channel)).ending()).pings == {team.ada}

    _, watch = await team.http("GET", f"{WATCHES}/{watch_id}")
    assert (watch["state"], watch["jobs"][0]["state"]) == ("ended", "succeeded")
    assert watch["jobs"][0]["links"] == job.image_urls
    status, again = await team.submit(job, channel=team.channel, user=team.ada)
    assert (status, again["id"], len(team.posts())) == (200, watch_id, 1)


async def test_without_a_channel_nothing_is_posted_or_downloaded(team):
    await team.submit(team.job())
    await asyncio.sleep(10)
    assert (team.calls("chat.postMessage"), len(team.backends.requests)) == ([], 1)


async def test_delete_stops_the_polling(team):
    job = team.job(running=FOREVER)
    _, watch = await team.submit(job)
    await asyncio.sleep(3)
    status, stopped = await team.http("DELETE", f"{WATCHES}/{watch['id']}")
    polls = len(job.polls)
    await asyncio.sleep(30)
    assert (status, stopped["state"], len(job.polls)) == (200, "stopped", polls)
    assert (await team.submit(job))[0] == 201
    assert (await team.http("GET", f"{WATCHES}/w0000"))[0] == 404


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"backend": "sedream"}, "backend"),
        ({"backend": None}, "backend"),
        ({"endpoint": ""}, "endpoint"),
        ({"endpoint": "../x"}, "endpoint"),
        ({"job_ids": ["../x"]}, "job_ids"),
        ({"job_ids": []}, "job_ids"),
        ({"job_ids": "one"}, "job_ids"),
        ({"job_ids": [f"id{n}" for n in range(501)]}, "job_ids"),
        ({"channel": "#renders|<!channel> "}, "channel"),
        ({"user": "U1|<!channel>"}, "user"),
        ({"label": "x" * 101}, "label"),
        ({"chanel": "C012AB3CD"}, "chanel"),
    ],
)
async def test_errors_name_the_field(team, change, field):
    status, error = await team.submit(team.job(), **change)
    assert (status, error["field"]) == (422, field)


@pytest.mark.parametrize(
    ("token", "body", "status", "field"),
    [
        ("", b"{}", 401, "Authorization"),
        (HOOK_SECRET, b"{}", 401, "Authorization"),
        ("é", b"{}", 401, "Authorization"),
        (API_TOKEN, b"{", 422, "body"),
        (API_TOKEN, b"[]", 422, "body"),
        (API_TOKEN, b"[" * 100_000, 413, "body"),
        (API_TOKEN, b" " * (2**20 + 1), 413, "body"),
    ],
    ids=range(7),
)
async def test_bad_requests_are_refused_in_json(team, token, body, status, field):
    answer = await team.http("POST", WATCHES, token, data=io.BytesIO(body))
    assert (answer[0], answer[1]["field"]) == (status, field)


async def test_without_their_tokens_the_api_and_the_hooks_are_off(team):
    await team.restart(JOBBOT_API_TOKEN="", JOBBOT_HOOK_SECRET="")
    assert (await team.http("POST", WATCHES, "", json={}))[0] == 404
    assert (await team.hook("seedream", {"id": "abc"}, token=""))[0] == 404


async def test_the_api_has_a_rate_limit(team, monkeypatch):
    monkeypatch.setattr("jobbot.web.server.REQUESTS_A_SECOND", 2)
    await team.restart()
    assert [(await team.submit(team.job()))[0] for _ in range(5)] == [201] * 4 + [429]


async def test_every_documented_route_exists(team):
    _, document = await team.http("GET", "/api/v1/openapi.json", "")
    routes = [
        (m, path) for path, item in document["paths"].items() for m in item if m != "parameters"
    ]
    assert len(routes) == 4
    for method, path in routes:
        assert (await team.http(method, path.format(id="w1", backend="runpod"), ""))[0] == 401


async def test_a_sweep_is_one_batch_that_ends_after_a_quiet_minute(team):
    ids = set()
    for number in range(6):
        job = team.job("sidearm") if number == 5 else team.job()
        if number % 2:
            await team.hook(
                job.key.backend,
                {"id": job.id},
                endpoint=job.endpoint,
                channel=team.channel,
                label="Sweep",
            )
        else:
            _, watch = await team.submit(job, channel=team.channel, user=team.ada, label="sweep")
            ids.add(watch["id"])
        last_joined = team.clock()
        await asyncio.sleep(40)
        await team.restart()
    ending = await (await team.thread(team.channel)).ending()
    assert ending.text.endswith("6 jobs “sweep” ended: 6 succeeded.")
    assert 60 <= float(ending.ts) - last_joined < 65
    assert (len(ids), len(team.posts())) == (1, 1)
    _, later = await team.submit(team.job(), channel=team.channel, label="sweep")
    assert later["id"] not in ids


async def test_a_webhook_brings_the_poll_forward_and_is_not_believed(team):
    job = team.job(running=FOREVER, images=0)
    thread = await team.watch(job)
    await asyncio.sleep(100)
    forged = {"id": job.id, "status": "FAILED", "error": "forged", "padding": "x" * 2**21}
    assert (await team.hook("runpod", forged))[0] == 200
    await asyncio.sleep(1)
    assert thread.replies == []

    job.finish()
    await team.hook("runpod", forged)
    ending = await thread.ending()
    assert "finished" in ending.text
    assert float(ending.ts) - job.ended_at < 0.5


async def test_a_webhook_adopts_an_unknown_job_once(team, caplog):
    caplog.set_level("INFO")
    job = team.job()
    assert (await team.hook("runpod", {"id": job.id}, token="wrong"))[0] == 401
    for _ in range(2):
        await team.hook("runpod", {"id": job.id}, channel=team.channel, user=team.ada)
        ending = await (await team.thread(team.channel)).ending()
    assert (ending.links, len(team.posts())) == (job.image_urls, 1)
    assert HOOK_SECRET not in caplog.text


@pytest.mark.parametrize(
    ("backend", "body", "status"),
    [("nope", {"id": "abc"}, 404), ("sidearm", {}, 422), ("sidearm", {"id": "../x"}, 422)],
)
async def test_a_useless_webhook_is_refused(team, backend, body, status):
    assert (await team.hook(backend, body))[0] == status
    assert team.backends.requests == []


async def test_once_webhooks_prove_to_arrive_polling_thins_out(team):
    async def run():
        job = team.job(running=45, images=0)
        await team.submit(job)
        await asyncio.sleep(45.1)
        await team.hook("seedream", {"id": job.id})
        await asyncio.sleep(1)
        return len(job.polls)

    first = await asyncio.gather(*(run() for _ in range(15)))
    await team.restart()
    assert min(first) > 8
    assert await run() <= 3


async def test_the_command_line_hands_a_submit_reply_to_the_bot(team, capsys):
    job = team.job(endpoint="ours")
    settings = Settings.from_env({"JOBBOT_URL": team.url, "JOBBOT_API_TOKEN": API_TOKEN})
    reply = json.dumps({"id": job.id, "status": "IN_QUEUE"}, indent=2).encode("utf-16")
    text = cli.with_input(["runpod", "ours", "-"], reply)
    assert await cli.watch(settings, {"text": text, "channel": team.channel}) is Exit.SUCCESS
    watch_id = capsys.readouterr().out.strip()
    assert (await team.http("GET", f"{WATCHES}/{watch_id}"))[1]["jobs"][0]["id"] == job.id
    await until(team.posts)

    text = cli.with_input(["runpod", "ours", "-"], b"../x1")
    assert await cli.watch(settings, {"text": text}) is Exit.CANNOT_TELL
    assert "id" in capsys.readouterr().err


@pytest.mark.parametrize(
    "piped", ["Unauthorized", "404 page not found", '{"error": "no endpoint"}', '{"detail": "no"}']
)
def test_the_command_line_shows_a_failed_submit(piped):
    with pytest.raises(Mistake) as caught:
        cli.with_input(["runpod", "ours", "-"], piped.encode())
    assert piped in caught.value.cause


@pytest.mark.parametrize(
    "piped", ["12\n13\n", '{"id": "j1", "error": "bad input"}', "job j1x2y3z4"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_line_passes_ids_on(piped, encoding):
    assert cli.with_input(["farm", "-"], piped.encode(encoding)) == f"farm\n{piped}"


async def test_the_api_takes_a_short_id(team):
    job = team.job(running=FOREVER)
    _, first = await team.submit(job, channel=team.channel)
    await asyncio.sleep(2)
    status, again = await team.submit(job, channel=team.channel, job_ids=[job.id[:8]])
    assert (status, again["id"]) == (200, first["id"])


async def test_the_first_person_to_ask_for_a_job_from_the_api_owns_it(team):
    job = team.job(running=FOREVER)
    await team.submit(job, channel=team.channel)
    await asyncio.sleep(2)
    for person in team.ada, team.grace:
        await team.type(job.words, person)
    assert "Only the job's owner" in await team.type(f"cancel {job.id}", team.grace)
    await team.type(f"cancel {job.id}", team.ada)
    assert await until(lambda: job.actions) == ["cancel"]


async def test_an_unknown_route_or_method_is_refused_in_json(team):
    assert (await team.http("GET", WATCHES))[0] == 405
    assert (await team.http("POST", "/hooks/runpod/"))[0] == 404
