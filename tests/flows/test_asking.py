"""Commands that ask about jobs, and the answers to mistyped ones."""

import asyncio
import hmac
import logging
import time
from urllib.parse import urlencode

import aiohttp
import pytest

from tests.team import FOREVER, Thread, until


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("", "/jobstatus seedream <id>"),
        ("help", "/jobstatus unwatch <id>"),
        ("sedream 7f3a91c2", "/jobstatus seedream 7f3a91c2"),
        ("seedream ../../purge-queue", "id"),
        ("unwatch 7f3a91c2", "No job that you can see"),
        ("list", "No jobs of yours"),
    ],
)
async def test_help_and_mistakes_are_private(team, text, answer):
    assert answer in await team.type(text)
    await asyncio.sleep(3)
    assert (team.posts(), team.backends.requests) == ([], [])


async def test_a_backend_that_is_off_names_its_variable(team):
    await team.restart(SDRM_API_KEY="")
    assert "SDRM_API_KEY" in await team.type("sidearm 7f3a91c2")
    assert "sidearm (set SDRM_API_KEY)" in await team.type("help")


async def test_a_watch_outlives_its_backends_key(team):
    thread = await team.watch(team.job("sidearm", running=30))
    await team.restart(SDRM_API_KEY="")
    await until(lambda: "SDRM_API_KEY" in thread.card.reads)
    await team.restart()
    assert "finished" in (await thread.ending()).text


async def test_asking_twice_points_to_the_thread_and_mentions_both(team):
    job = team.job(running=30)
    thread = await team.watch(job)
    answer = await team.slack.command(team.grace, team.channel, job.words)
    assert answer.links[0].endswith(f"/{team.channel}/p{thread.card.ts.replace('.', '')}")
    assert (await thread.ending()).pings == {team.ada, team.grace}
    assert "has ended (finished)" in await team.type(job.words)
    await asyncio.sleep(10)
    assert (len(team.posts()), len(thread.endings)) == (1, 1)


async def test_two_channels_share_one_poll(team):
    shared, alone = team.job(running=60), team.job(running=60)
    await team.watch(alone)
    threads = [await team.watch(shared, channel=team.slack.add_channel(n)) for n in "ab"]
    for thread in threads:
        await thread.ending(90)
    assert len(shared.polls) <= len(alone.polls) + 1


async def test_the_bot_joins_a_public_channel(team):
    channel = team.slack.add_channel("elsewhere", member=False)
    assert "finished" in (await (await team.watch(team.job(), channel=channel)).ending()).text


@pytest.mark.parametrize("place", ["private channel", "between people"])
async def test_where_the_bot_cannot_post_the_person_gets_the_thread(team, place):
    slack, job = team.slack, team.job(running=20)
    closed = slack.add_channel("secret", private=True, member=False)
    closed = closed if place == "private channel" else slack.add_dm(team.ada, team.grace)
    await team.type(job.words, channel=closed)
    thread = await team.thread(slack.bot_dm(team.ada))
    assert "already being watched" in await team.type(job.words, channel=closed)
    await thread.ending()
    assert [
        m for m in slack.ephemerals(team.ada) if "can't post" in m.reads and m.channel == closed
    ]


async def test_unwatch_takes_the_short_id_and_stops_the_polling(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    assert "Only those who asked" in await team.type(f"unwatch {job.id}", team.grace)
    assert "Stopped watching" in await team.type(f"unwatch {job.id[:8]}")
    await asyncio.sleep(1)
    polls = len(job.polls)
    job.finish()
    await asyncio.sleep(60)
    assert thread.card.reads.startswith("⏹️ *Stopped watching:*")
    assert (len(job.polls), thread.replies, job.actions) == (polls, [], [])
    assert "finished" in (await (await team.watch(job)).ending()).text


async def test_a_short_id_that_fits_two_jobs_is_refused(team):
    for ending in "ab":
        await team.watch(team.job(id=f"7f3a91c2-0000-{ending}", running=FOREVER))
    assert "More than one id" in await team.type("unwatch 7f3a91c2")


async def test_list_searches_only_what_the_person_could_see(team):
    slack = team.slack
    public = team.failing("bad prompt")
    fox = team.job("acedata", running=FOREVER, prompt="a 100% red fox")
    secret = team.job("acedata", running=FOREVER, prompt="a secret fox")
    await team.watch(text=f'{public.words} label="Spring sale"', user=team.grace)
    await team.watch(fox, user=team.grace)
    await team.watch(secret, user=team.grace, channel=slack.add_channel("s", private=True))
    await asyncio.sleep(3)

    async def listed(words, user=team.ada):
        answer = await team.type(f"list {words}", user, slack.bot_dm(user))
        return [job for job in (public, fox, secret) if job.id[:8] in answer]

    assert await listed("failed") == await listed("SPRING") == [public]
    assert await listed("fox") == await listed("running") == await listed("100%") == [fox]
    assert await listed("r_d") == await listed(secret.id) == await listed("") == []
    assert await listed("fox", team.grace) == [fox, secret]
    assert "No job that you can see" in await team.type(f"cancel {secret.id}")


async def test_home_lists_my_jobs_with_links_to_their_threads(team):
    running, done, theirs = team.job(running=FOREVER), team.job(), team.job()
    threads = [await team.watch(running), await team.watch(done)]
    await (await team.watch(theirs, user=team.grace)).ending()
    home = await team.slack.open_home(team.ada)
    above, below = home.reads.split("Recent")
    assert (running.id[:8] in above, done.id[:8] in below) == (True, True)
    assert theirs.id[:8] not in home.reads
    assert [url.rpartition("/p")[2] for url in home.links] == [
        thread.card.ts.replace(".", "") for thread in threads
    ]


async def test_a_mention_watches_in_its_thread_once_however_often_it_is_delivered(team):
    root = team.slack.say(team.grace, team.channel, "today's renders")
    await team.slack.mention(team.ada, team.channel, team.job().words, root.ts, deliveries=3)
    await Thread(team.slack, root).ending()
    assert len([reply for reply in team.slack.replies(root) if reply.from_bot]) == 2
    assert (team.posts(), team.slack.ephemerals(team.ada)) == ([], [])


async def test_a_mistaken_mention_is_answered_privately(team):
    await team.slack.mention(team.ada, team.channel, "sedream 7f3a91c2")
    (answer,) = await until(lambda: team.slack.ephemerals(team.ada))
    assert "/jobstatus seedream 7f3a91c2" in answer.reads


async def test_the_shortcut_finds_the_id_in_a_message(team):
    job = team.job()
    said = team.slack.say(team.grace, team.channel, f"Started seedream job {job.id}, back soon.")
    await team.slack.shortcut(team.ada, said, "watch_job")
    assert (await Thread(team.slack, said).ending()).links == job.image_urls


async def test_a_pasted_key_goes_nowhere(team, caplog):
    caplog.set_level("INFO")
    job, key = team.job(), "rpa_PASTED0123456789ABCDEF"
    url = f"https://api.runpod.ai/v2/{job.endpoint}/status/{job.id}"
    said = await team.slack.mention(
        team.ada, team.channel, f'curl -H "Authorization: Bearer {key}" <{url}>'
    )
    thread = Thread(team.slack, said)
    await thread.ending()
    assert key not in "".join(reply.reads for reply in thread.replies) + caplog.text
    assert key.encode() not in team.on_disk()


@pytest.mark.parametrize("backend", ["runpod", "sidearm", "acedata", "finedata"])
async def test_a_bare_id_is_found_and_the_other_backends_are_left_alone(team, backend):
    job = team.job(backend, running=30)
    thread = await team.watch(text=job.id)
    await asyncio.sleep(3)
    team.backends.requests.clear()
    assert "finished" in (await thread.ending()).text
    assert len({path for _, path in team.backends.requests if "." not in path}) == 1


async def test_a_bare_id_is_tried_on_endpoints_that_the_team_has_used(team):
    await (await team.watch(team.job(endpoint="ours"))).ending()
    job = team.job(endpoint="ours")
    assert (await (await team.watch(text=job.id)).ending()).links == job.image_urls


async def test_a_bare_id_that_two_backends_know_asks_the_person(team):
    first = team.job("sidearm", running=FOREVER)
    team.job("finedata", id=first.id, running=FOREVER)
    ending = await (await team.watch(text=first.id)).ending()
    assert f"@jobbot sidearm {first.id}" in ending.reads
    assert f"@jobbot finedata {first.id}" in ending.reads
    assert "Running" in (await team.watch(first)).card.reads


async def test_a_bare_id_that_no_backend_knows_asks_where_it_ran(team):
    ending = await (await team.watch(text="11111111-2222-4333-8444-555555555555")).ending()
    assert "say where it ran" in ending.reads


@pytest.mark.parametrize(
    ("endpoint", "said"), [("ours", "21 succeeded"), ("new", "where they ran")]
)
async def test_many_bare_ids_are_tried_on_the_endpoint_last_used(team, endpoint, said):
    await (await team.watch(team.job(endpoint="ours", images=0))).ending()
    ids = [team.job(endpoint=endpoint, images=0).id for _ in range(21)]
    assert said in (await (await team.watch(text=" ".join(ids))).ending(120)).reads


async def test_list_narrows_by_backend_and_endpoint(team):
    edit, other = team.job(endpoint="nano-banana-pro-edit"), team.job("sidearm")
    for job in edit, other:
        await (await team.watch(job)).ending()
    for words in "nano_banana", "backend=runpod", "endpoint=nano-banana-pro-edit":
        listed = await team.type(f"list {words}")
        assert edit.id[:8] in listed and other.id[:8] not in listed, words


async def test_list_finds_stuck_jobs(team):
    stuck, fresh = team.job(queued=FOREVER), team.job(queued=FOREVER)
    await team.watch(stuck)
    team.clock.jump(1000)
    await asyncio.sleep(30)
    await team.watch(fresh)
    listed = await team.type("list stuck")
    assert stuck.id[:8] in listed and fresh.id[:8] not in listed


async def test_http_mode_takes_only_fresh_signed_requests(team):
    secret = team.slack.signing_secret
    await team.restart(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET=secret)
    fields = {"command": "/jobstatus", "text": team.job().words, "team_id": team.slack.team}
    body = urlencode(
        fields | {"user_id": team.ada, "channel_id": team.channel, "response_url": "-"}
    )

    async def status(key, stamp, signed=True):
        digest = hmac.new(key.encode(), f"v0:{stamp}:{body}".encode(), "sha256").hexdigest()
        headers = {"X-Slack-Request-Timestamp": str(stamp), "X-Slack-Signature": f"v0={digest}"}
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            **(headers if signed else {}),
        }
        async with aiohttp.request(
            "POST", f"{team.url}/slack/events", data=body, headers=headers
        ) as r:
            return r.status

    now = int(time.time())
    assert await status(secret, now, signed=False) == 401
    assert await status("wrong", now) == 401
    assert await status(secret, now - 900) == 401
    assert await status(secret, "soon") == 401
    assert await status(secret, now) == 200
    await (await team.thread(team.channel)).ending()


@pytest.mark.parametrize("words", ["seedream {}", "{}", "runpod seedream-v4-t2i {}"])
async def test_the_short_id_is_taken_back_for_watching_too(team, words):
    job = team.job(running=20)
    await team.watch(job)
    assert "already being watched" in await team.type(words.format(job.id[:8]))
    other = await team.watch(text=words.format(job.id[:8]), channel=team.slack.add_channel("b"))
    assert (await other.ending()).links == job.image_urls


async def test_a_finished_job_does_not_wait_for_the_batch_that_it_is_in(team):
    done, slow = team.job(), team.job(running=FOREVER)
    await team.watch(done, slow)
    await asyncio.sleep(3)
    assert "already being watched" in await team.type(slow.words, team.grace)
    assert (await (await team.watch(done, user=team.grace)).ending()).links == done.image_urls


@pytest.mark.parametrize("text", ["hey {bot} {words}", "{words} {bot} please", "{words} {bot}"])
async def test_the_words_may_stand_on_either_side_of_a_mention(team, text):
    text = text.format(bot=f"<@{team.slack.bot_user}>", words=team.job().words)
    said = team.slack.say(team.ada, team.channel, text)
    await team.slack.report_mention(said)
    await Thread(team.slack, said).ending()


async def test_an_answer_too_long_for_a_frame_comes_by_the_response_url(team):
    for n in range(20):
        job = team.job(running=FOREVER if n % 2 else 0, images=0)
        await team.type(f'{job.words} label="{n}{"🦊" * 95}"')
    await asyncio.sleep(5)
    assert await team.type("list") is None
    (answer,) = await until(lambda: team.slack.ephemerals(team.ada))
    assert answer.reads.count("🦊") * len(r"\ud83e\udd8a") > 20_480


async def test_the_log_goes_on_after_a_command(team, caplog):
    caplog.set_level("INFO", "jobbot")
    await team.type("help")
    logging.getLogger("jobbot.polling").info("still here")
    assert "still here" in caplog.text
