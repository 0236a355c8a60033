"""Feeds and `queue`: jobs that nobody reported."""

import asyncio

import pytest

from jobbot.core.clock import DAY, HOUR
from jobbot.testing.backends import Scripted
from jobbot.testing.slack import Fault
from tests.team import FOREVER, Thread, until


@pytest.fixture
def alerts(team):
    return team.slack.add_channel("alerts")


async def feed(team, words, channel=None):
    assert "Feed on" in await team.type(f"feed {words}", team.admin, channel)
    await asyncio.sleep(2)


def cards(team, channel=None):
    posts = team.posts(channel)
    return [post for post in posts if "eed o" not in post.text and " job" in post.text]


def shown(team, job, channel=None):
    return sum(job.id[:8] in card.text for card in cards(team, channel))


def said(team, words, channel=None):
    return [post for post in team.posts(channel) if words in post.reads]


def asked(team, part):
    return sum(part in path for _, path in team.backends.requests)


@pytest.mark.parametrize(
    ("backend", "scope"),
    [("comfyui", ""), ("replicate", ""), ("runpod", "flux1"), ("fal", "fal-ai/flux")],
)
async def test_each_new_job_gets_one_card_and_pings_nobody(team, backend, scope):
    earlier = team.job(backend, scope)
    await asyncio.sleep(20)
    await feed(team, f"{backend} {scope}")
    job = team.job(backend, scope, running=2)
    await until(lambda: shown(team, job), 10)
    await asyncio.sleep(15)

    await team.stop()
    meanwhile = team.job(backend, scope)
    await asyncio.sleep(20)
    await team.start()
    await asyncio.sleep(15)
    assert [shown(team, each) for each in (earlier, job, meanwhile)] == [0, 1, 1]
    replies = [reply for card in cards(team) for reply in team.slack.replies(card)]
    assert sum(bool(reply.images) for reply in replies) == 2
    assert not any(post.pings for post in replies + team.posts())

    assert "Feed off" in await team.type(f"feed off {backend} {scope}")
    await asyncio.sleep(1)
    before = len(team.backends.requests)
    await asyncio.sleep(30)
    assert len(team.backends.requests) == before


async def test_a_new_feed_lists_before_it_asks_about_workers(team):
    await team.type("feed runpod flux1", team.admin)
    await asyncio.sleep(0.5)
    assert (asked(team, "/requests"), asked(team, "/health")) == (1, 0)


async def test_only_an_admin_starts_a_feed(team):
    assert "Only an admin" in await team.type("feed comfyui")
    assert "no feeds" in await team.type("feed")
    assert "Feed on" in await team.type("feed comfyui", team.slack.add_user("boss", owner=True))
    assert "already has" in await team.type("feed comfyui", team.admin)
    assert "boss" in await team.type("feed")


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("feed sidearm", "/hooks/sidearm"),
        ("feed runpod", "endpoint is missing"),
        ("feed comfyui gpu1", "no endpoints"),
        ("feed comfyiu", "feed comfyui"),
        ("feed replicate flux", "owner and name"),
        ("feed off", "no feeds"),
        ("queue fal", "does not tell"),
        ("subscribe comfyui all", "feed comfyui"),
        ("subscribe sidearm", "webhook"),
    ],
)
async def test_what_cannot_be_done_is_explained(team, words, answer):
    assert answer in await team.type(words, team.admin)


async def test_a_job_that_someone_watches_is_not_repeated_or_exposed(team, alerts):
    secret = team.slack.add_channel("secret", private=True)
    team.backends.comfyui.has_socket = False  # or the feed would find the jobs first
    await feed(team, "comfyui")
    here, private, elsewhere = (team.job("comfyui", running=8) for _ in range(3))
    for job, channel in (here, team.channel), (private, secret), (elsewhere, alerts):
        await team.type(job.words, channel=channel)
    await asyncio.sleep(30)
    assert [shown(team, each) for each in (here, private, elsewhere)] == [1, 0, 1]


async def test_a_private_channels_feed_makes_nothing_public(team, alerts):
    secret = team.slack.add_channel("secret", private=True)
    await team.type("subscribe", channel=alerts)
    await feed(team, "replicate", secret)
    job = team.failing(backend="replicate")
    await asyncio.sleep(20)
    assert shown(team, job, secret) == 1
    assert not said(team, "out of memory", alerts)

    # Nor does it keep jobs from another feed, with which it shares one list.
    await feed(team, "replicate")
    second, before = team.failing(backend="replicate"), asked(team, "created_after")
    await asyncio.sleep(30)
    assert (shown(team, job), shown(team, second), shown(team, second, secret)) == (0, 1, 1)
    assert len(said(team, "out of memory", alerts)) == 1
    assert asked(team, "created_after") - before <= 11


async def test_anyone_may_follow_a_feeds_job(team):
    await feed(team, "comfyui")
    team.job("comfyui", running=20)
    (card,) = await until(lambda: cards(team))
    await team.press(card, "Follow", team.grace)
    assert (await Thread(team.slack, card).ending()).pings == {team.grace}


async def test_a_burst_is_one_batch_and_ended_jobs_are_not_polled(team):
    await feed(team, "replicate")
    for _ in range(120):
        team.job("replicate", queued=0, running=0, images=0, text="done")
    await asyncio.sleep(45)
    (card,) = cards(team)
    assert "120 succeeded" in card.reads
    assert asked(team, "/predictions/") == 0
    assert "120" in await team.type("stats")


async def test_a_steady_flow_does_not_keep_a_batch_open(team):
    await feed(team, "replicate")
    for _ in range(40):
        team.job("replicate", queued=0, running=0, images=0, text="done")
        await asyncio.sleep(2)
    batches = [card for card in cards(team) if "Replicate jobs" in card.text]
    assert len(cards(team)) <= 8
    assert "Finished" in batches[0].text


async def test_a_purged_job_that_is_still_listed_is_not_shown_again(team):
    await team.restart(JOBBOT_KEEP_DAYS="1")
    await feed(team, "runpod flux1")
    entry = {"id": team.job("runpod", "flux1").id, "status": "COMPLETED"}
    listed = Scripted(200, json={"requests": [entry]})
    team.backends.fault = lambda request: listed if request.path.endswith("/requests") else None
    await asyncio.sleep(20)
    team.clock.jump(3 * DAY)
    await asyncio.sleep(70)
    await team.restart()
    await asyncio.sleep(10)
    assert entry["id"][:8] not in await team.type("list")
    assert sum(entry["id"][:8] in post.text for post in team.posts()) == 1


async def test_the_channel_hears_when_catching_up_has_its_limit(team):
    await feed(team, "replicate")
    await team.stop()
    too_old = team.job("replicate")
    team.clock.jump(2 * DAY)
    recent = team.job("replicate")
    await team.start()
    await asyncio.sleep(20)
    assert (shown(team, too_old), shown(team, recent)) == (0, 1)
    assert len(said(team, "at most 24 hours and 1,000 jobs")) == 1


@pytest.mark.parametrize("reply", [Scripted(200, json={"surprise": 1}), Scripted(403, json={})])
async def test_a_list_that_cannot_be_used_is_reported_once(team, alerts, reply):
    await team.type("subscribe", channel=alerts)
    team.backends.fault = lambda request: reply if request.path.endswith("/requests") else None
    await feed(team, "runpod flux1")
    await asyncio.sleep(30)
    await team.restart()
    await asyncio.sleep(30)
    assert len(said(team, "can't list jobs")) == 1
    assert "can't list" in await team.type("feed")
    assert not said(team, "Can't", alerts)
    team.backends.fault = lambda _: None
    await until(lambda: said(team, "listing jobs again"))


async def test_subscribers_hear_that_an_idle_server_is_down_and_back(team, alerts):
    await team.type("subscribe", channel=alerts)
    await feed(team, "comfyui")
    team.backends.fault = lambda _: Scripted(502, json={})
    await until(lambda: said(team, "Can't reach ComfyUI", alerts), 40)
    team.backends.fault = lambda _: None
    await until(lambda: said(team, "ComfyUI has recovered", alerts), 20)


async def test_subscribers_hear_of_crashing_workers_once(team, alerts):
    await team.type("subscribe runpod flux1", channel=alerts)
    await team.type("subscribe runpod other1")
    await feed(team, "runpod flux1")
    team.backends.workers = {"unhealthy": 2}
    await until(lambda: said(team, "keep crashing", alerts), 30)
    await team.restart()
    await asyncio.sleep(25)
    team.backends.workers = {"idle": 2}
    await until(lambda: said(team, "have recovered", alerts), 90)
    assert len(said(team, "keep crashing", alerts)) == 1
    assert not said(team, "keep crashing")
    assert team.backends.runpod.lists_refused == 0


async def test_a_feed_that_can_show_nothing_makes_no_requests(team, alerts):
    await feed(team, "comfyui", alerts)
    await feed(team, "replicate")
    await team.restart(REPLICATE_API_TOKEN="")
    team.slack.archive(alerts)
    await asyncio.sleep(75)
    before = len(team.backends.requests)
    await asyncio.sleep(30)
    assert len(team.backends.requests) == before
    assert len(said(team, "Replicate is turned off")) == 1
    assert "Feed off" in await team.type("feed off replicate")


async def test_queue_hides_the_ids_of_other_peoples_private_jobs(team):
    secret = team.slack.add_channel("secret", private=True)
    unreported = team.job("comfyui", queued=0, running=FOREVER)
    private = team.job("comfyui", queued=FOREVER)
    await team.watch(private, user=team.grace, channel=secret)
    answer = await team.type("queue comfyui")
    assert "1 running, 1 waiting" in answer
    assert unreported.id in answer
    assert private.id[:8] not in answer
    assert private.id in await team.type("queue", team.grace)
    assert not team.posts()


async def test_a_slow_queue_is_answered_after_the_ack(team):
    team.backends.workers = {"idle": 1, "unhealthy": 2}
    team.backends.fault = lambda _: Scripted(delay=5)
    assert "will follow" in await team.type("queue runpod flux1")
    await until(
        lambda: any("2 unhealthy" in each.reads for each in team.slack.ephemerals(team.ada))
    )


async def test_a_configured_backend_keeps_the_name_queue(team, tmp_path):
    config = tmp_path / "backends.toml"
    config.write_text(f'[backends.queue]\nurl = "{team.backends.files.url}/jobs/{{id}}"\n')
    await team.restart(JOBBOT_CONFIG=str(config))
    assert "job-12345" in (await team.watch(text="queue job-12345")).card.text
    assert "ComfyUI" in await team.type("queues comfyui")


async def test_a_feeds_success_ends_a_storm(team, alerts):
    await team.type("subscribe", channel=alerts)
    await feed(team, "runpod flux1")
    for _ in range(2):
        team.failing(endpoint="flux1", queued=0, running=0)
    await asyncio.sleep(10)
    team.job("runpod", "flux1", queued=0, running=0, images=0)
    await until(lambda: said(team, "Recovered: a job", alerts), 150)


async def test_a_job_waits_until_its_channels_visibility_is_known(team, alerts):
    team.backends.comfyui.has_socket = False
    await feed(team, "comfyui")
    team.slack.fault = lambda name, *_: Fault.SERVER_ERROR if name == "conversations.info" else None
    job = team.job("comfyui", queued=0, running=0, images=0)
    await team.type(job.words, channel=alerts)
    for _ in range(9):
        team.job("comfyui", queued=0, running=0, images=0)
    await asyncio.sleep(10)
    assert not shown(team, job)
    team.slack.fault = lambda *_: None
    await asyncio.sleep(70)
    assert "That is in this thread" in await team.type(job.words)


async def test_more_jobs_than_one_list_holds_are_said_to_be_missed(team, monkeypatch):
    monkeypatch.setattr("jobbot.backends.lists.MOST_PAGES", 1)
    await feed(team, "replicate")
    await team.stop()
    for _ in range(101):
        team.job("replicate", queued=0, running=0, images=0)
    team.clock.jump(600)
    await team.start()
    await until(lambda: said(team, "may have missed"), 10)


async def test_a_feed_takes_a_model_or_an_endpoints_name(team):
    team.backends.runpod.names = {"k3x9w2m7q1z8ab": "flux prod"}
    await team.restart()
    sources = "replicate Acme/Flux-1.1", "fal fal-ai/flux/dev", "runpod flux prod", "seedream"
    for words in sources:
        await feed(team, words)
    wanted = [
        team.job("replicate", model="acme/flux-1.1"),
        team.job("fal", "fal-ai/flux", model="fal-ai/flux/dev"),
        team.job("runpod", "k3x9w2m7q1z8ab"),
    ]
    other = team.job("replicate", model="acme/other")
    await asyncio.sleep(15)
    assert [shown(team, job) for job in (*wanted, other)] == [1, 1, 1, 0]
    for words in sources:
        assert "Feed off" in await team.type(f"feed off {words}")
    assert "no feeds" in await team.type("feed")


@pytest.mark.parametrize("backend", ["comfyui", "replicate"])
async def test_a_paused_feed_catches_up_without_giving_a_newer_feed_old_jobs(team, alerts, backend):
    await feed(team, backend, alerts)
    team.slack.archive(alerts)
    await asyncio.sleep(75)
    old = team.job(backend)
    await asyncio.sleep(5)
    team.clock.jump(HOUR)
    await feed(team, backend)
    team.slack.channels[alerts].archived = False
    await until(lambda: shown(team, old, alerts), 150)
    await asyncio.sleep(10)
    assert (shown(team, old, alerts), shown(team, old)) == (1, 0)


async def test_a_job_that_overtook_the_queue_during_an_outage_is_shown(team):
    waiting = [team.job("comfyui", queued=FOREVER, images=0) for _ in range(8)]
    await feed(team, "comfyui")
    await asyncio.sleep(35)
    team.backends.fault = lambda _: Scripted(503)
    await asyncio.sleep(2)
    overtaking = team.job("comfyui")
    await asyncio.sleep(2)
    for job in waiting:
        job.finish()
    team.backends.fault = lambda _: None
    await until(lambda: shown(team, overtaking), 30)


async def test_an_idle_feed_reads_only_the_end_of_a_long_history(team):
    for _ in range(20):
        team.job("comfyui")
    await asyncio.sleep(5)
    await feed(team, "comfyui")
    lengths = set()
    team.backends.fault = lambda request: lengths.add(request.query.get("max_items"))
    await asyncio.sleep(10)
    assert lengths == {None, "8"}


@pytest.mark.parametrize("role", ["admin", "owner"])
async def test_the_workspaces_admins_may_start_a_feed(team, role):
    assert "Feed on" in await team.type("feed comfyui", team.slack.add_user("lin", **{role: True}))


async def test_a_feed_takes_the_word_all_as_subscribe_does(team):
    assert "Feed on" in await team.type("feed comfyui all", team.admin)
    assert "endpoint is missing" in await team.type("feed runpod all", team.admin)
    assert "Feed off" in await team.type("feed off all")
