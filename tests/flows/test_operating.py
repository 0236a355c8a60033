"""What an operator sees: health and metrics."""

import asyncio
import sqlite3

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from jobbot.core.errors import NeedsAdmin
from jobbot.testing.backends import Scripted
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
        broken.setattr("jobbot.polling.poll_state.PollState.observation", None)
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


async def faults(team, route="/healthz"):
    """What the route says is wrong, by part. Its status must agree."""
    status, report = await team.http("GET", route, "")
    assert status == (200 if report.pop("ok") else 503)
    found = {part: text for part, text in report.items() if text != "ok"}
    assert bool(found) == (status == 503)
    return found


def refuse_sockets(team, code):
    team.slack.fault = lambda method, _: code if "connections" in method else None


@pytest.mark.logs_errors
@pytest.mark.parametrize(
    ("code", "seconds", "reason"),
    [
        ("token_revoked", 11, "Slack refused SLACK_APP_TOKEN (token_revoked)"),
        ("internal_error", 45, "not connected"),
    ],
)
async def test_a_socket_that_stays_down_is_unhealthy_until_it_is_back(team, code, seconds, reason):
    refuse_sockets(team, code)
    await team.slack.drop_sockets()
    await asyncio.sleep(seconds)
    for route in "/healthz", "/readyz":
        assert reason in (await faults(team, route))["slack"]
    refuse_sockets(team, None)
    await asyncio.sleep(11)
    assert await faults(team) == await faults(team, "/readyz") == {}


@pytest.mark.logs_errors
async def test_a_socket_address_that_does_not_work_is_replaced(team, monkeypatch):
    async def expired(self, token):
        return f"{team.slack.url}/expired"

    with monkeypatch.context() as broken:
        broken.setattr("jobbot.slack.api.SlackApi.socket_url", expired)
        await team.slack.drop_sockets()
        await asyncio.sleep(45)
        assert await faults(team) == {"slack": "not connected"}
    await asyncio.sleep(25)
    assert await faults(team) == {}
    assert await team.type("help")


@pytest.mark.logs_errors
async def test_a_refused_app_token_stops_only_a_bot_with_no_work(team):
    refuse_sockets(team, "token_revoked")
    with pytest.raises(NeedsAdmin, match="SLACK_APP_TOKEN"):
        await team.restart()
    refuse_sockets(team, None)
    await team.start()
    thread = await team.watch(team.job(running=5))
    refuse_sockets(team, "token_revoked")
    starting = asyncio.create_task(team.restart())
    await thread.ending()
    refuse_sockets(team, None)
    await starting
    assert await faults(team) == {}


@pytest.mark.logs_errors
async def test_a_missing_required_scope_stops_only_a_bot_with_no_work(team, caplog):
    granted = team.slack.scopes
    without = type(granted)(scope for scope in granted if scope != "chat:write")
    team.slack.scopes = without
    with pytest.raises(NeedsAdmin, match=r"lacks the scope chat:write.*reinstall"):
        await team.restart()
    team.slack.scopes = granted
    await team.start()
    thread = await team.watch(team.job(running=5))
    team.slack.scopes = without
    await team.restart()
    assert "chat:write" in caplog.text
    assert "chat:write" in (await faults(team))["slack"]
    team.slack.scopes = granted
    await thread.ending()
    assert await faults(team) == {}


async def test_a_missing_optional_scope_is_a_warning_that_names_the_feature(team, caplog):
    caplog.set_level("WARNING", "jobbot")
    team.slack.scopes = [scope for scope in team.slack.scopes if scope != "files:write"]
    await team.restart()
    assert "files:write, which is needed for copying results into Slack" in caplog.text
    assert await faults(team) == {}


@pytest.mark.logs_errors
async def test_a_loop_that_keeps_failing_is_unhealthy_until_it_works(team, monkeypatch):
    async def broken_read(self):
        raise KeyError(team.channel)

    with monkeypatch.context() as broken:
        broken.setattr("jobbot.store.message_queues.MessageQueues.channels_to_post_in", broken_read)
        await team.restart()
        await asyncio.sleep(5)
        assert await faults(team) == {}
        await asyncio.sleep(10)
        assert await faults(team) == {"work": "Sender._dispatch keeps failing (KeyError)"}
    await asyncio.sleep(8)
    assert await faults(team) == {}


@pytest.mark.logs_errors
@pytest.mark.sqlite_only
async def test_an_idle_bot_is_healthy_again_once_it_can_write(team):
    other = sqlite3.connect(team.database, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    assert (await team.submit(team.job()))[0] == 503
    for route in "/healthz", "/readyz":
        assert await faults(team, route) == {"database": "database is locked"}
    other.close()
    assert await faults(team) == await faults(team, "/readyz") == {}


async def test_a_database_that_hangs_is_reported_in_time(team, monkeypatch):
    monkeypatch.setattr("jobbot.store.watches.Watches.exist", lambda _: asyncio.sleep(10))
    assert await faults(team) == {"database": "no answer in 3 s"}
