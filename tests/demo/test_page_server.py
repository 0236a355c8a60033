"""The demo page's server, without a browser."""

import asyncio
import os
import re

import aiohttp
import pytest

from jobbot.demo.page.actions import as_delivered
from jobbot.demo.page.server import serve_demo, serving_page
from jobbot.demo.samples import SAMPLES
from jobbot.demo.world import open_world
from jobbot.testing.slack import File


@pytest.fixture
async def world(clock):
    async with open_world(clock) as world:
        yield world


@pytest.fixture
async def http(world):
    async with serving_page(world, 0) as url, aiohttp.ClientSession(url) as session:
        yield session


async def launch(world, http, sample):
    words = (await (await http.post(f"/api/samples/{sample}")).json())["words"]
    typed = {"user": world.ada, "channel": world.renders, "text": f"/jobstatus {words}"}
    assert (await http.post("/api/send", json=typed)).ok


def endings(world):
    [card] = world.slack.messages(world.renders)
    return [reply for reply in world.slack.replies(card) if world.ada in reply.pings]


@pytest.mark.parametrize("sample", SAMPLES)
async def test_every_sample_ends_once(world, http, sample):
    await launch(world, http, sample)
    await asyncio.sleep(max(plan.queued + plan.running for plan in SAMPLES[sample].plans) + 40)
    assert len(endings(world)) == 1


async def test_the_failure_shows_a_traceback_and_its_retry_succeeds(world, http):
    await launch(world, http, "failure")
    await asyncio.sleep(15)
    assert "RuntimeError: CUDA out of memory" in endings(world)[0].reads
    await world.slack.press(world.ada, endings(world)[0], "Retry")
    await asyncio.sleep(15)
    assert [len(ending.images) for ending in endings(world)] == [0, 1]


async def test_the_feed_shows_each_job_and_one_can_be_run_again(world, http):
    await http.post("/api/feed")
    await asyncio.sleep(45)
    notice, *cards = [each for each in world.slack.messages(world.studio) if each.from_bot]
    assert "Feed on" in notice.reads
    assert [card.reads[0] for card in cards] == ["✅", "❌", "✅"]
    await world.slack.press(world.grace, world.slack.replies(cards[0])[-1], "Run again")
    await asyncio.sleep(20)
    assert sum(len(reply.images) for reply in world.slack.replies(cards[0])) == 2


async def test_the_slow_job_says_why_it_waits(world, http):
    await launch(world, http, "slow")
    await asyncio.sleep(30)
    assert "2 workers are starting" in world.slack.messages(world.renders)[0].reads


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://elsewhere.example"}, {"Origin": "null"}, {"Host": "elsewhere.example"}],
)
async def test_other_sites_are_refused(world, http, headers):
    typed = {"user": world.ada, "channel": world.renders, "text": "hello"}
    assert (await http.post("/api/send", json=typed, headers=headers)).status == 403
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await http.ws_connect("/api/updates", headers=headers)
    assert world.slack.messages(world.renders) == []


async def test_a_bad_request_changes_nothing(world, http):
    stranger = {"user": "nobody", "channel": world.renders, "text": "hello"}
    assert (await http.post("/api/send", json=stranger)).status == 404
    assert (await http.post("/api/send", data="{")).status == 400
    assert (await http.get("/..%2Fserver.py")).status == 404
    assert world.slack.messages(world.renders) == []


@pytest.mark.parametrize(
    ("mimetype", "served_as"),
    [
        ("image/png", "image/png"),
        ("text/html", "text/plain"),
        ("image/svg+xml", "application/octet-stream"),
    ],
)
async def test_a_result_file_cannot_run(world, http, mimetype, served_as):
    world.slack.files["F1"] = File("F1", "result", 8, data=b"<script>", mimetype=mimetype)
    response = await http.get("/files/F1")
    assert response.content_type == served_as
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_typed_text_arrives_as_slack_would_deliver_it():
    typed = "@Ada see #renders & <b> https://a.example/?x&y, me@ada.example @nobody"
    assert as_delivered(typed, {"U1": "ada", "C1": "renders"}) == (
        "<@U1> see <#C1> &amp; &lt;b&gt; <https://a.example/?x&amp;y>, me@ada.example @nobody"
    )


async def test_the_demo_prints_its_address_and_ignores_the_environment(
    capsys, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HTTPS_PROXY", "not a proxy")
    monkeypatch.setenv("SLACK_CLIENT_ID", "someone's")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "someone's")
    monkeypatch.setenv("JOBBOT_DATABASE", "mine.db")
    demo = asyncio.create_task(serve_demo(0, open_browser=False))
    await asyncio.sleep(5)
    [url] = re.findall(r"http://127\.0\.0\.1:\d+", capsys.readouterr().out)
    async with aiohttp.ClientSession() as session:
        assert "jobbot demo" in await (await session.get(url)).text()
    demo.cancel()
    await asyncio.wait([demo])
    assert list(tmp_path.iterdir()) == []
    assert os.environ["HTTPS_PROXY"] == "not a proxy"
