import asyncio

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from jobbot.demo.backends import Scripted
from tests.team import FOREVER


async def scrape(team):
    async with aiohttp.request("GET", f"{team.url}/metrics") as reply:
        text = await reply.text()
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return text, {(s.name, *s.labels.values()): s.value for s in samples}


async def test_metrics_count_the_work_and_name_nothing(team):
    _, before = await scrape(team)
    done, running = team.job(running=1.5), team.job(running=FOREVER)
    done.script(Scripted(429, b"{}"))
    await team.watch(running)
    await (await team.watch(text=f"{done.words} label=launch")).ending()
    text, after = await scrape(team)

    def grown(*name):
        return after[name] - before[name]

    assert (after["jobbot_watches",], after["jobbot_backlog", "post"]) == (1, 0)
    assert grown("jobbot_polls_total", "seen") == len(done.polls + running.polls) - 1
    assert grown("jobbot_rate_limited_total", "backend") == 1
    assert grown("jobbot_ending_delay_seconds_count") == 1
    assert all(name[0].startswith("jobbot_") for name in after)
    for private in done.id[:8], done.endpoint, team.channel, team.ada, "launch":
        assert private not in text


@pytest.mark.logs_errors
async def test_work_that_keeps_failing_is_counted_and_then_taken_up(team, monkeypatch):
    _, before = await scrape(team)
    with monkeypatch.context() as broken:
        broken.setattr("jobbot.polling.followed.Followed.sighting", None)
        thread = await team.watch(team.job())
        await asyncio.sleep(10)
    _, after = await scrape(team)
    assert after["jobbot_bugs_total",] - before["jobbot_bugs_total",] > 1
    assert "finished" in (await thread.ending()).reads


@pytest.mark.logs_errors
async def test_a_route_that_breaks_is_counted(team, monkeypatch):
    _, before = await scrape(team)
    monkeypatch.setattr("jobbot.web.health._report", None)
    async with aiohttp.request("GET", f"{team.url}/healthz") as reply:
        assert reply.status == 500
    _, after = await scrape(team)
    assert after["jobbot_bugs_total",] - before["jobbot_bugs_total",] == 1


async def test_a_replica_is_not_ready_while_it_has_no_socket(team):
    assert (await team.http("GET", "/readyz", ""))[0] == 200
    team.slack.fault = lambda method, _: "internal_error" if "connections" in method else None
    await team.slack.drop_sockets()
    await asyncio.sleep(1)
    status, report = await team.http("GET", "/readyz", "")
    assert (status, report["slack"]) == (503, "not connected")
    assert (await team.http("GET", "/healthz", ""))[0] == 200
