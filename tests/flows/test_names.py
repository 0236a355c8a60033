"""Names in place of ids: endpoints, channels and people."""

import asyncio
import logging

import pytest

from jobbot.cli import watch as cli
from jobbot.cli.doctor import doctor
from jobbot.cli.status import status
from jobbot.cli.terminal import Exit
from jobbot.settings import Settings
from jobbot.testing.backends.runpod import WORKER_SECRET
from jobbot.testing.slack import Fault
from tests.team import API_TOKEN, until

ADA = "ada@example.com"


def look_ups_fail(team):
    looks_up = ("conversations.list", "users.lookupByEmail")
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if method in looks_up else None


async def subscribed_channel(team):
    channel = team.slack.add_channel("alerts")
    await team.type("subscribe all", channel=channel)
    return channel


def alerts_in(team, channel):
    return [post for post in team.posts(channel) if "out of memory" in post.reads]


async def hook(team, job, **query):
    return await team.hook("runpod", {"id": job.id}, **{"endpoint": job.endpoint} | query)


async def test_a_new_endpoint_is_typed_shown_and_found_by_name(team, caplog):
    caplog.set_level(logging.DEBUG)
    team.backends.runpod.names["ep0flux"] = "Flux <!here> Prod"
    team.backends.runpod.names["ep0sdxl"] = "SDXL Turbo"
    job = team.job(endpoint="ep0sdxl")
    thread = await team.watch(text=f"runpod sdxl turbo {job.id}")
    assert "finished" in (await thread.ending()).reads
    assert "SDXL Turbo" in thread.card.reads

    other = await team.watch(team.job(endpoint="ep0flux"))
    assert "Flux <!here> Prod" in other.card.reads
    assert not other.card.pings
    found = await team.type("list sdxl turbo")
    assert (job.id[:8] in found, "on SDXL Turbo" in found, "Flux" in found) == (True, True, False)
    assert WORKER_SECRET not in caplog.text + team.on_disk().decode("latin-1")


async def test_a_subscription_survives_a_rename(team):
    team.backends.runpod.names["ep0flux"] = "flux-prod"
    answer = await team.type("subscribe runpod flux-prod failed")
    assert ("flux-prod" in answer, "spelled" in answer) == (True, False)
    team.backends.runpod.names["ep0flux"] = "flux-eu"
    await asyncio.sleep(301)
    await team.submit(team.failing(endpoint="ep0flux"))
    (alert,) = await until(lambda: alerts_in(team, team.channel))
    assert "flux-eu" in alert.reads
    assert "flux-eu" in await team.type("stats runpod flux-eu")


async def test_a_key_that_may_not_list_changes_nothing_else(team, caplog):
    team.backends.runpod.may_list_endpoints = False
    await team.restart()
    lists = team.backends.runpod.endpoint_lists
    thread = await team.watch(team.job(endpoint="ep0flux"))
    assert "finished" in (await thread.ending()).reads
    assert team.backends.runpod.endpoint_lists == lists
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_unknown_words_list_the_names_only_now_and_then(team):
    for _ in range(10):
        await team.submit(team.job(endpoint="some-public-model"))
    assert team.backends.runpod.endpoint_lists == 1 + 3


async def test_a_slow_list_holds_up_no_command_and_is_used_later(team):
    team.backends.runpod.endpoint_list_seconds = 20
    team.backends.runpod.names["ep0flux"] = "flux-prod"
    await team.watch(team.job(endpoint="ep0flux"))
    await asyncio.sleep(20)
    assert "spelled" not in await team.type("subscribe runpod flux-prod")


async def test_two_answers_at_once_both_wait_for_a_persons_name(team):
    team.slack.latency = 0.2
    answers = await asyncio.gather(*(team.type(f"list <@{team.grace}>") for _ in range(2)))
    assert ["grace" in answer for answer in answers] == [True, True]
    assert len(team.calls("users.info")) == 1


async def test_a_second_accounts_feed_and_queue_take_a_name(team, tmp_path):
    env = team.backends.env
    table = '[backends.acme]\nkind = "runpod"\nkey = "${ACME_KEY}"\n'
    table += f'url = "{env["RUNPOD_ENDPOINT_BASE_URL"]}"\napi_url = "{env["RUNPOD_API_BASE_URL"]}"'
    (path := tmp_path / "backends.toml").write_text(table)
    team.backends.runpod.names |= {"ep0flux": "Flux Prod 2", "ep0slash": "acme/sdxl"}
    await team.restart(JOBBOT_CONFIG=str(path), ACME_KEY=env["RUNPOD_API_KEY"], RUNPOD_API_KEY="")
    for typed, name in ("flux prod 2", "Flux Prod 2"), ("acme/sdxl", "acme/sdxl"):
        assert f"on `{name}`" in await team.type(f"feed acme {typed}", team.admin)
    await asyncio.sleep(5)
    job = team.job(endpoint="ep0flux")
    (card,) = await until(lambda: [post for post in team.posts() if job.id[:8] in post.reads])
    assert "Flux Prod 2" in card.reads
    await team.type("queue acme flux prod 2")
    await until(lambda: any("Flux Prod 2" in m.reads for m in team.slack.ephemerals(team.ada)))


async def test_scripts_name_an_endpoint(team, capsys):
    team.backends.runpod.names |= {"ep0a": "Flux Prod", "ep0b": "twin", "ep0c": "twin"}
    job = team.job(endpoint="ep0a")
    assert (await team.submit(job, endpoint="flux prod", channel=team.channel))[0] == 201
    words = ["runpod", "Flux Prod", job.id]
    assert await status(Settings.from_env(team.backends.env), words) is Exit.SUCCESS

    twin = team.job(endpoint="ep0c")
    code, reply = await team.submit(twin, endpoint="twin")
    assert (code, reply["field"]) == (422, "endpoint")
    assert (await hook(team, twin, endpoint="twin", channel=team.channel, user=team.ada))[0] == 200
    assert "finished" in (await (await team.thread(team.channel, 1)).ending()).reads


async def test_many_requests_share_one_listing_and_one_look_up(team):
    for number in range(450):
        team.slack.add_channel(f"team-{number}", member=False)
    private = team.slack.add_channel("secret", private=True)
    asked = [("#secret", ADA), ("secret", "Ada@Example.com"), ("#Secret", ADA)]
    replies = await asyncio.gather(*(team.submit(team.job(), channel=c, user=u) for c, u in asked))
    assert {(s, body["channel"], body["user"]) for s, body in replies} == {(201, private, team.ada)}
    assert len(team.calls("users.lookupByEmail")) == 1
    await asyncio.sleep(600)
    assert (await team.submit(team.job(), channel="#secret"))[0] == 201
    assert team.calls("conversations.list") == ["ok"] * 3


async def test_a_name_follows_its_channel(team):
    await team.submit(team.job(), channel="#renders")
    team.slack.archive(team.channel)
    newer = team.slack.add_channel("renders")
    await asyncio.sleep(301)
    assert (await team.submit(team.job(), channel="#renders"))[1]["channel"] == newer


async def test_an_unknown_name_is_refused_and_lists_only_now_and_then(team):
    team.slack.add_channel("hidden", private=True, member=False)
    for field, name in [("channel", "#rendrs"), ("channel", "#hidden"), ("user", "a@b.c")] * 5:
        code, reply = await team.submit(team.job(), **{field: name})
        assert (code, reply["field"], name in reply["error"]) == (422, field, True)
    assert (len(team.calls("conversations.list")), team.backends.requests) == (3, [])


async def test_an_organizations_workspaces_are_each_listed(team):
    team.slack.grid.enterprise_of |= {team.slack.team: "E0ORG", "T0OTHER": "E0ORG"}
    team.slack.grid.wide_install = True
    assert (await team.submit(team.job(), channel="#renders"))[1]["channel"] == team.channel
    team.slack.add_channel("art"), team.slack.add_channel("art")
    code, reply = await team.submit(team.job(), channel="#art")
    assert (code, reply["error"][:26]) == (422, "2 channels are called #art")
    assert len(team.calls("conversations.list")) == 4


async def test_a_listing_that_is_rate_limited_goes_on_after_its_request(team):
    for number in range(4200):
        team.slack.add_channel(f"team-{number}", member=False)
    assert (await team.submit(team.job(), channel="#team-4199"))[0] == 503
    await asyncio.sleep(70)
    assert (await team.submit(team.job(), channel="#team-4199"))[0] == 201
    assert team.calls("conversations.list").count("ok") == 22


async def test_while_slack_is_down_names_are_a_503_and_ids_work(team, capsys):
    look_ups_fail(team)
    assert (await team.submit(team.job(), user=ADA))[0] == 503
    assert (await team.submit(team.job(), channel=team.channel, user=team.ada))[0] == 201
    settings = Settings.from_env({"JOBBOT_URL": team.url, "JOBBOT_API_TOKEN": API_TOKEN})
    body = {"text": f"seedream {team.job().id}", "channel": "renders"}
    assert await cli.watch(settings, body) is Exit.CANNOT_TELL
    assert "Slack could not be asked for the channel" in capsys.readouterr().err


async def test_an_app_without_the_new_scope_lacks_only_addresses(team, capsys):
    team.slack.scopes = set(team.slack.scopes) - {"users:read.email"}
    code, reply = await team.submit(team.job(), user=ADA)
    assert (code, reply["field"], "users:read.email" in reply["error"]) == (422, "user", True)
    assert (await team.submit(team.job(), channel="#renders", user=team.ada))[0] == 201
    env = team.slack.env | team.backends.env
    env |= {"JOBBOT_DATABASE": str(team.database), "JOBBOT_PORT": "0"}
    assert await doctor(Settings.from_env(env)) is Exit.SUCCESS
    assert "lacks the scope users:read.email" in capsys.readouterr().out


async def test_a_webhook_with_an_unknown_person_still_posts(team):
    code, reply = await hook(team, team.job(), channel="renders", user="nobody@example.com")
    assert (code, reply["field"]) == (422, "user")
    thread = await team.thread(team.channel)
    await until(lambda: thread.replies)


async def test_a_webhook_with_an_unknown_channel_tells_only_the_owner(team):
    alerts = await subscribed_channel(team)
    code, reply = await hook(team, team.failing(), channel="#secrt", user=ADA)
    assert (code, reply["field"]) == (422, "channel")
    assert (
        "out of memory" in (await (await team.thread(team.slack.bot_dm(team.ada))).ending()).reads
    )
    assert not alerts_in(team, alerts)


@pytest.mark.parametrize("private", [True, False])
async def test_a_webhook_in_an_outage_is_posted_once_afterwards(team, private):
    alerts, job = await subscribed_channel(team), team.failing()
    channel = team.slack.add_channel("art", private=private)
    look_ups_fail(team)
    assert (await hook(team, job, channel="#art", user=ADA))[0] == 503
    assert (await hook(team, job, channel="#art", user=ADA))[0] == 200
    await asyncio.sleep(40)
    assert job.polls
    assert not alerts_in(team, alerts)
    assert job.id[:8] not in await team.type("list failed")

    job.forgotten = True
    team.slack.fault = lambda *_: None
    await team.restart()
    ending = await (await team.thread(channel)).ending()
    assert ("out of memory" in ending.reads, ending.pings) == (True, {team.ada})
    await asyncio.sleep(60)
    assert (len(team.posts(channel)), len(alerts_in(team, alerts))) == (1, 0 if private else 1)


@pytest.mark.parametrize(("after", "posts"), [(40, 1), (150, 0)])
async def test_a_webhook_waits_a_while_for_the_bot_to_be_invited(team, monkeypatch, after, posts):
    monkeypatch.setattr("jobbot.tracker.adopting.UNKNOWN_CHANNEL_FOR", 100)
    alerts = await subscribed_channel(team)
    secret = team.slack.add_channel("secret", private=True, member=False)
    assert (await hook(team, team.failing(), channel="#secret"))[0] == 422
    await asyncio.sleep(after)
    team.slack.channels[secret].has_bot = True
    await asyncio.sleep(70)
    assert (len(team.posts(secret)), alerts_in(team, alerts)) == (posts, [])


async def test_a_name_does_not_get_round_the_allowed_channels(team):
    other = team.slack.add_channel("other")
    await team.restart(JOBBOT_ALLOW_CHANNELS=team.channel)
    assert (await team.submit(team.job(), channel="#other"))[0] == 422
    assert (await hook(team, team.job(), channel="#other"))[0] == 422
    look_ups_fail(team)
    await hook(team, team.job(), channel="#other", user=ADA)
    team.slack.fault = lambda *_: None
    await asyncio.sleep(70)
    assert not team.posts(other)
