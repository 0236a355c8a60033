import asyncio
import uuid

import pytest

from jobbot.core.clock import HOUR, MINUTE
from jobbot.core.snapshot import State
from jobbot.testing.backends import Scripted
from jobbot.testing.slack import Fault
from tests.team import FOREVER, until


class Listener:
    """A subscribed channel."""

    def __init__(self, team, channel):
        self.team, self.channel = team, channel

    @property
    def alerts(self):
        return [post for post in self.team.posts(self.channel) if post.metadata]

    async def type(self, text):
        return await self.team.type(text, channel=self.channel)

    async def settled(self):
        await asyncio.sleep(8)
        return self.alerts

    async def after(self, jump, seconds=40):
        self.team.clock.jump(jump)
        await asyncio.sleep(seconds)
        return self.alerts


async def subscribed(team, *filters):
    listener = Listener(team, team.slack.add_channel("alerts"))
    for words in filters or [""]:
        assert "Subscribed" in await listener.type(f"subscribe {words}")
    return listener


async def test_an_alert_says_what_failed_why_who_asked_and_where(team):
    listener, job = await subscribed(team, "", "seedream failed", "all"), team.failing()
    thread = await team.watch(job)
    (alert,) = await listener.settled()
    assert alert.reads.startswith(f"❌ RunPod job `{job.id[:8]}` failed")
    assert "CUDA out of memory" in alert.reads
    assert "Asked by ada" in alert.reads
    assert alert.links[-1].endswith(thread.card.ts.replace(".", ""))
    assert not alert.pings


@pytest.mark.parametrize(
    ("words", "heard"),
    [
        ("", {"failed", "timed out", "other"}),
        ("succeeded", {"succeeded"}),
        ("sidearm all", set()),
        ("seedream", {"failed", "timed out"}),
        ("runpod endpoint=other", {"other"}),
        ('label="NIGHTLY run"', {"failed"}),
    ],
)
async def test_a_subscription_hears_only_what_it_names(team, words, heard):
    listener = await subscribed(team, words)
    jobs = {
        "failed": team.failing(),
        "timed out": team.job(ends=State.TIMED_OUT),
        "other": team.failing("no checkpoint", endpoint="other"),
        "succeeded": team.job(),
        "cancelled": team.job(ends=State.CANCELLED),
    }
    for name, job in jobs.items():
        await team.submit(job, label="Nightly run" if name == "failed" else "")
    said = "".join(alert.reads for alert in await listener.settled())
    assert {name for name, job in jobs.items() if job.id[:8] in said} == heard


async def test_only_the_subscriptions_mention_is_pinged(team):
    listener = await subscribed(
        team, f"mention=<@{team.grace}>", "seedream mention=<!subteam^S0ONCALL>"
    )
    assert not [post for post in team.posts(listener.channel) if post.pings]
    await team.watch(team.failing())
    (alert,) = await listener.settled()
    assert alert.pings == {team.grace, "S0ONCALL"}


async def test_a_channel_gets_no_alert_for_a_thread_that_it_holds(team):
    await team.type("subscribe")
    await (await team.watch(team.failing())).ending()
    assert len(Listener(team, team.channel).alerts) == 1  # the card


async def test_a_job_watched_in_two_channels_is_one_alert_and_a_retry_is_another(team):
    listener, job = await subscribed(team), team.failing("first")
    await team.watch(job)
    await team.watch(job, channel=team.slack.add_channel("b"))
    (alert,) = await listener.settled()
    assert "2 RunPod jobs" not in alert.reads
    job.plan = job.plan.__class__(ends=State.FAILED, retried=job.plan)
    await team.type(f"retry {job.id}")
    await until(lambda: "2 RunPod jobs" in alert.reads)


@pytest.mark.parametrize("place", ["direct", "private", "unknown"])
async def test_a_private_job_stays_private_even_with_a_webhook(team, place):
    listener, job = await subscribed(team, "all"), team.failing("secret launch", running=5)
    channel = team.slack.bot_dm(team.ada)
    if place != "direct":
        channel = team.slack.add_channel("x", private=place == "private")
    if place == "unknown":
        team.slack.fault = lambda method, _: "missing_scope" if method.endswith(".info") else None
    thread = await team.watch(job, channel=channel)
    await team.hook("seedream", {"id": job.id}, channel=listener.channel)
    await thread.ending()
    await team.hook("runpod", {"id": job.id})
    assert await listener.settled() == []
    assert "0 jobs ended" in await listener.type("stats")
    assert "secret launch" in await team.type("stats", channel=channel)


async def test_an_alert_names_only_the_public_watch_of_a_job(team):
    listener, job = await subscribed(team), team.failing(running=10)
    await team.watch(text=f"{job.words} label=secret", channel=team.slack.bot_dm(team.ada))
    await team.watch(job, user=team.grace)
    (alert,) = await until(lambda: listener.alerts)
    assert "Asked by grace" in alert.reads
    assert "secret" not in alert.reads


async def test_a_storm_is_one_message_that_counts_lists_and_recovers(team):
    listener = await subscribed(team)
    jobs = [
        team.failing(
            f"CUDA out of memory. Tried {n}.5 {'MG'[n % 2]}iB in {uuid.UUID(int=7**n % 2**128)}"
        )
        for n in range(200)
    ]
    began = team.clock()
    for job in jobs:
        await team.submit(job)
        await asyncio.sleep(0.25)
    await asyncio.sleep(20)
    (alert,) = listener.alerts
    assert float(alert.ts) - began < 1
    assert alert.reads.startswith("❌ 200 RunPod jobs failed for the same cause.")
    listed = "".join(reply.reads for reply in team.slack.replies(alert))
    assert [job for job in jobs if job.id not in listed] == []

    await team.submit(team.job(endpoint="other"))
    await team.submit(team.failing("the prompt was blocked"))
    assert len(await listener.settled()) == 2
    assert "Recovered" not in alert.reads
    await team.submit(team.job())
    await until(lambda: "Recovered" in alert.reads, 130)


async def test_flapping_stays_in_one_alert_and_a_recovery_and_a_relapse_are_new_pings(team):
    listener = await subscribed(team, f"mention=<@{team.grace}>")
    for _ in range(3):
        for job in team.failing(), team.job():
            await team.submit(job)
            await listener.settled()
        (alert,) = await listener.after(MINUTE)
    assert "3 RunPod jobs" in alert.reads
    assert "Recovered" not in alert.reads

    await team.restart()
    _, recovery = await listener.after(30)
    assert recovery.reads.endswith(
        "Recovered: a job of RunPod on `seedream-v4-t2i` succeeded, and for 2m none has failed "
        "with `CUDA out of memory`. Open the alert"
    )
    assert recovery.links[-1].endswith(alert.ts.replace(".", ""))
    await team.submit(team.failing())
    assert [post.pings for post in await listener.settled()] == [{team.grace}] * 3
    assert "Recovered" in alert.reads


@pytest.mark.parametrize("why", ["pasted", "known", "failed again in a thread here"])
async def test_a_success_that_proves_nothing_is_no_recovery(team, why):
    listener, good = await subscribed(team), team.job()
    if why == "known":
        await team.submit(good)
        await listener.settled()
    await team.submit(team.failing(), team.failing())
    await listener.settled()
    await (team.watch(good) if why == "pasted" else team.submit(good))
    await listener.settled()
    if why == "failed again in a thread here":
        await team.watch(team.failing(), channel=listener.channel)
        await listener.settled()
    assert not [post for post in await listener.after(3 * MINUTE) if "Recovered" in post.reads]


@pytest.mark.parametrize("backend", ["replicate", "acedata"])
async def test_the_backends_own_end_time_tells_an_old_success_from_a_new_one(team, backend):
    listener, old = await subscribed(team), team.job(backend)
    await listener.settled()
    await team.submit(*(team.failing(backend=backend) for _ in range(2)))
    await listener.settled()
    await team.submit(old)
    await listener.settled()
    assert len(await listener.after(3 * MINUTE)) == 1
    await team.watch(team.job(backend))
    await listener.settled()
    assert len(await listener.after(3 * MINUTE)) == 2


async def test_a_clock_that_jumps_back_does_not_put_off_a_recovery(team):
    listener = await subscribed(team)
    for jobs in [team.failing(), team.failing()], [team.job()]:
        await team.submit(*jobs)
        await listener.settled()
    await listener.after(-HOUR)
    assert len(await listener.after(2 * MINUTE)) == 2


@pytest.mark.parametrize("muted", [False, True])
async def test_stuck_jobs_are_over_when_they_end_and_not_when_others_do(team, muted):
    listener = await subscribed(team, "stuck mention=@here")
    await team.submit(*(jobs := [team.job(running=FOREVER) for _ in range(2)]))
    if muted:
        await listener.type("mute 2h")
    await listener.settled()
    await listener.after(HOUR, 60)
    await listener.type("unmute")
    jobs[0].finish()
    await team.submit(team.job())
    await listener.settled()
    assert len(await listener.after(3 * MINUTE, 60)) == 1
    jobs[1].finish()
    alert, over = await listener.after(0, 60)
    assert f"`{jobs[1].id[:8]}`, the last of 2 that were stuck, finished" in over.reads
    assert over.pings == alert.pings != set()


async def test_a_mutes_summary_says_what_alerts_would_have_and_its_storms_go_on(team):
    listener = await subscribed(team, f"mention=<@{team.grace}>")
    before = [team.failing("old", endpoint="aaa") for _ in range(2)]
    await team.submit(*before)
    await team.submit(team.failing())
    await listener.settled()
    await listener.type("mute 1h")
    await team.submit(*(team.failing() for _ in range(81)))
    for name in "bbb", "ccc":
        await team.submit(team.failing(f"{name[0]} is full", endpoint=name))
    await listener.settled()
    for name in "aaa", "bbb":
        await team.submit(team.job(endpoint=name))
    await listener.settled()
    assert len(await listener.after(2 * MINUTE)) == 2

    await listener.type("unmute")
    *_, held = await listener.settled()
    assert held.pings == {team.grace}
    assert "*81* failed: `CUDA out of memory` · RunPod on `seedream-v4-t2i`\n" in held.reads
    assert "`b is full` · RunPod on `bbb` · *Recovered*" in held.reads
    assert "Recovered: a job of RunPod on `aaa`" in held.reads
    pages = team.slack.replies(held)
    assert [page.text for page in pages] == ["40 jobs by id", "40 jobs by id", "3 jobs by id"]
    assert "`c is full`" in "".join(page.reads for page in pages)

    await team.submit(team.failing())
    await team.submit(team.job(endpoint="ccc"))
    await listener.settled()
    again, recovery = (await listener.after(2 * MINUTE))[3:]
    assert ("After 82 like it" in again.reads, again.pings) == (True, {team.grace})
    assert recovery.links[-1].endswith(held.ts.replace(".", ""))


async def test_retry_all_retries_the_pressers_jobs_and_goes_once_none_is_left(team):
    listener, hers, theirs = await subscribed(team), team.failing(), team.failing()
    await team.submit(hers, user=team.ada)
    await team.watch(theirs, user=team.grace)
    await team.submit(team.failing(backend="fal"))
    alert, without = sorted(await listener.settled(), key=lambda post: "fal" in post.text)
    assert "Retry all" not in without.buttons
    answer = await team.press(alert, "Retry all")
    assert theirs.id[:8] in answer and "grace" in answer
    await listener.settled()
    await team.press(alert, "Retry all", team.grace)
    await until(lambda: "Retry all" not in alert.buttons)


async def test_the_mute_button_tells_the_channel_who_and_never_shortens_a_mute(team):
    listener = await subscribed(team)
    await team.submit(team.failing())
    (alert,) = await listener.settled()
    await team.press(alert, "Mute 1h", team.grace)
    await team.submit(team.failing("another cause"))
    _, notice = await listener.settled()
    assert notice.reads.startswith("🔕 grace muted alerts here until") and not notice.pings
    await listener.type("mute 3h")
    await team.press(alert, "Mute 1h")
    assert len(await listener.after(2 * HOUR)) == 2


async def test_stats_count_a_job_by_its_last_attempt_and_can_be_narrowed(team):
    mended = team.failing("flaky")
    await team.submit(mended, team.failing(), team.job(), user=team.ada)
    await asyncio.sleep(5)
    await team.type(f"retry {mended.id}")
    await asyncio.sleep(60)
    stats = await team.type("stats")
    assert "3 jobs ended" in stats and "flaky" not in stats
    assert "2 succeeded, 1 failed\nNot counted: 1 attempt since retried" in stats
    failed = await team.type("stats failed")
    assert "1 job failed" in failed and "Success rate" not in failed
    assert "list stuck" in await team.type("stats stuck")


async def test_subscribing_says_if_no_public_job_was_ever_seen_on_the_endpoint(team):
    await team.submit(team.job(endpoint="ended"))
    await team.submit(team.job(endpoint="busy", running=FOREVER))
    await team.watch(team.job(endpoint="secret"), channel=team.slack.bot_dm(team.ada))
    await asyncio.sleep(5)
    for endpoint, unseen in ("ended", False), ("busy", False), ("secret", True), ("typo", True):
        assert ("never seen" in await team.type(f"subscribe endpoint={endpoint}")) is unseen


async def test_a_stuck_job_is_told_once(team):
    listener = await subscribed(team, "stuck")
    await team.submit(team.job(queued=FOREVER))
    await asyncio.sleep(1)
    team.clock.jump(HOUR)
    await asyncio.sleep(60)
    (alert,) = listener.alerts
    assert "is stuck in the queue" in alert.reads


async def test_a_refused_key_is_one_alert_and_one_on_recovery_across_a_restart(team):
    listener, other = await subscribed(team), await subscribed(team, "sidearm")
    team.backends.refuse_key("runpod")
    for endpoint in "abc":
        await team.submit(team.job(endpoint=endpoint, running=FOREVER))
    await asyncio.sleep(30)
    await team.restart()
    await asyncio.sleep(30)
    team.backends.refuse_key("runpod", False)
    await asyncio.sleep(30)
    blind, back = listener.alerts
    assert "RUNPOD_API_KEY" in blind.reads
    assert "RunPod has recovered" in back.reads
    assert other.alerts == []


async def test_an_unreachable_backend_is_told_and_one_bad_job_is_not(team):
    listener, bad = await subscribed(team), team.job()
    bad.pin(Scripted(500))
    await team.submit(bad, team.job(running=FOREVER))
    await asyncio.sleep(120)
    assert listener.alerts == []

    team.backends.fault = lambda request: Scripted(502)
    await asyncio.sleep(120)
    (alert,) = listener.alerts
    assert alert.reads.startswith("⚠️ Can't reach RunPod")


@pytest.mark.parametrize("by_hand", [True, False])
async def test_what_a_mute_held_back_is_summed_up_by_cause(team, by_hand):
    listener = await subscribed(team)
    await listener.type("mute 2h")
    jobs = [team.failing(f"disk {n} is full") for n in range(3)] + [team.failing("bad prompt")]
    await team.submit(*jobs)
    await team.restart()
    assert await listener.settled() == []

    await listener.type("unmute") if by_hand else team.clock.jump(2 * HOUR)
    await asyncio.sleep(40)
    (held,) = listener.alerts
    assert held.reads.splitlines()[1:] == [
        "*3* failed: `disk 0 is full` · RunPod on `seedream-v4-t2i`",
        "*1* failed: `bad prompt` · RunPod on `seedream-v4-t2i`",
    ]
    assert all(job.id in team.slack.replies(held)[0].reads for job in jobs)
    assert "not muted" in await listener.type("unmute")


async def test_subscriptions_can_be_listed_and_removed(team):
    listener = await subscribed(team, "sidearm all", "seedream label=x")
    assert await listener.type("subscriptions") == (
        "This channel's subscriptions:\n"
        "• failures of RunPod on `seedream-v4-t2i` labelled “x”\n"
        "• failures and stuck jobs and successes of Sidearm"
    )
    await listener.type("unsubscribe sidearm")
    assert "no such subscription" in await listener.type("unsubscribe sidearm")
    await listener.type("unsubscribe")
    await team.submit(team.failing(), label="x")
    assert await listener.settled() == []


@pytest.mark.parametrize("command", ["subscribe", "digest 09:00"])
async def test_where_the_bot_cannot_post_setting_up_fails_at_once(team, command):
    private = team.slack.add_channel("x", private=True, member=False)
    assert "/invite @jobbot" in await team.type(command, channel=private)
    public = team.slack.add_channel("y", member=False)
    assert "/invite" not in await team.type(command, channel=public)
    assert team.slack.channels[public].has_bot


async def test_a_storms_count_waits_neither_for_cards_nor_for_their_edits(team):
    listener = await subscribed(team)
    for _ in range(100):
        await team.submit(team.failing(running=3), channel=team.channel)
    await asyncio.sleep(15)
    assert listener.alerts[0].reads.startswith("❌ 100 RunPod jobs")


async def test_a_deleted_alert_comes_back_if_its_storm_goes_on(team):
    listener = await subscribed(team)
    await team.submit(team.failing())
    team.slack.delete(*await listener.settled())
    await team.submit(*(team.failing() for _ in range(50)))
    await asyncio.sleep(30)
    (alert,) = listener.alerts
    assert ("51 RunPod jobs" in alert.reads, len(team.slack.replies(alert))) == (True, 2)


async def test_each_endpoint_of_a_storm_recovers_by_itself(team):
    listener = await subscribed(team)
    for job in team.failing(endpoint="aaa"), team.failing(endpoint="bbb"), team.job(endpoint="bbb"):
        await team.submit(job)
        (alert,) = await listener.settled()
    assert await listener.after(2 * MINUTE, 40) == [alert]
    assert "*Recovered in part:* a job succeeded again on `bbb`" in alert.reads


async def test_an_old_failure_that_is_asked_for_again_is_not_news(team):
    job = team.failing()
    await team.submit(job)
    await asyncio.sleep(1)
    team.clock.jump(HOUR)
    listener = await subscribed(team)
    await team.watch(job)
    assert await listener.settled() == []


async def test_a_flapping_backend_is_one_alert_and_one_recovery(team):
    listener = await subscribed(team)
    await team.submit(team.job(running=FOREVER))
    for _ in range(5):
        team.backends.fault = lambda request: Scripted(502)
        await asyncio.sleep(45)
        team.backends.fault = lambda request: None
        await asyncio.sleep(20)
    assert len(listener.alerts) == 2


async def test_an_outage_that_turns_out_to_be_the_key_says_so(team):
    listener = await subscribed(team)
    await team.submit(team.job(running=FOREVER))
    for status in 502, 401:
        team.backends.fault = lambda request, status=status: Scripted(status)
        await asyncio.sleep(60)
    assert ["RUNPOD_API_KEY" in alert.reads for alert in listener.alerts] == [False, True]


@pytest.mark.parametrize("how", ["dropped from a batch", "bare id on an unknown endpoint"])
async def test_a_webhook_does_not_adopt_what_was_asked_for_in_private(team, how):
    listener, direct = await subscribed(team), team.slack.bot_dm(team.ada)
    job = team.failing(endpoint="ours", running=5)
    if how == "dropped from a batch":
        await team.watch(job, team.job(endpoint="ours"), channel=direct)
        await team.type(f"unwatch {job.id}", channel=direct)
    else:
        await team.watch(text=job.id, channel=direct)
    await asyncio.sleep(5)
    await team.hook("runpod", {"id": job.id}, endpoint="ours")
    assert await listener.settled() == []


async def test_a_webhook_adopts_a_public_job_that_nobody_watches_any_more(team):
    listener, job = await subscribed(team), team.failing(running=10)
    await team.watch(job)
    await asyncio.sleep(1)
    await team.type(f"unwatch {job.id}")
    await asyncio.sleep(10)
    await team.hook("seedream", {"id": job.id, "output": "half a pair: \ud83d"})
    assert len(await listener.settled()) == 1


async def test_subscribing_again_keeps_the_mention(team):
    listener = await subscribed(team, "mention=@here")
    assert "mentioning `@here`" in await listener.type("subscribe")


async def test_unsubscribing_a_mention_leaves_the_rest(team):
    listener = await subscribed(team, "runpod", f"sidearm mention=<@{team.grace}>")
    assert "nothing was removed" in await listener.type("unsubscribe label=")
    assert "no such subscription" in await listener.type(f"unsubscribe <@{team.ada}>")
    await listener.type(f"unsubscribe mention=<@{team.grace}>")
    left = await listener.type("subscriptions")
    assert "RunPod" in left and "Sidearm" not in left


async def test_a_change_asked_by_mention_is_shown_to_the_channel(team):
    await team.slack.mention(team.ada, team.channel, "mute 1h")
    (post,) = await until(team.posts)
    assert "muted until" in post.reads


async def test_a_clock_that_jumps_back_does_not_make_a_failure_old_news(team):
    listener = await subscribed(team, "failed")
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if method.endswith(".info") else None
    thread = await team.watch(job := team.failing(running=FOREVER))
    team.clock.jump(-HOUR)
    job.finish()
    await thread.ending()
    team.slack.fault = lambda *_: None
    assert len(await listener.settled()) == 1


async def test_a_slow_answer_from_before_a_refusal_is_no_recovery(team):
    listener, slow = await subscribed(team), team.job(running=FOREVER)
    slow.script(Scripted(delay=20))
    await team.submit(slow)
    await asyncio.sleep(1)
    team.backends.refuse_key("runpod")
    await team.submit(team.job(running=FOREVER))
    await asyncio.sleep(60)
    (alert,) = listener.alerts
    assert "RUNPOD_API_KEY" in alert.reads
