"""One stored row that cannot be read, or that a rule raises on, harms only itself."""

import asyncio
import contextlib
import sqlite3

import pytest

from jobbot.alerts import rules as alert_rules
from jobbot.core import job_rules, watch_rules
from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.runtime import metrics
from jobbot.store.records import report_unreadable
from jobbot.testing.backends import Plan
from tests import postgres
from tests.team import FOREVER, until

pytestmark = pytest.mark.logs_errors

PRIVATE = "a private prompt"
GARBAGE = f'{{"key": "{PRIVATE}"'


@pytest.fixture(autouse=True)
def _no_content_is_logged(caplog):
    report_unreadable.cache_clear()
    yield
    records = [record for record in caplog.get_records("call") if record.name.startswith("jobbot")]
    assert not [record for record in records if PRIVATE in caplog.handler.format(record)]


async def run_sql(team, *statements):
    """Runs them while the bot is stopped, as its next start must read every row afresh."""
    await team.stop()
    for sql in statements:
        if isinstance(team.database, str):
            assert not postgres.psql(team.database, sql).endswith(" 0\n")
        else:
            with contextlib.closing(sqlite3.connect(team.database)) as db, db:
                assert db.execute(sql).rowcount
    await team.start()


def spoil(table, where="true", body=GARBAGE):
    return f"UPDATE {table} SET body = '{body}' WHERE {where}"


def spoil_job(job, body=GARBAGE):
    return spoil("jobs", f"key = '{job.key}'", body)


def logged(caplog, key):
    return [r for r in caplog.records if r.levelname == "ERROR" and str(key) in r.getMessage()]


def bugs():
    return metrics.REGISTRY.get_sample_value("jobbot_bugs_total")


def break_rule(monkeypatch, module, name, when):
    rule = getattr(module, name)

    def broken(*args, **more):
        if when(*args):
            raise KeyError(PRIVATE)
        return rule(*args, **more)

    monkeypatch.setattr(module, name, broken)


@pytest.mark.parametrize("body", [GARBAGE, "", '{"key":["a","b","c"],"created_at":1,"asked_at":1}'])
async def test_an_unreadable_job_is_asked_for_again_and_ends_with_its_endpoint(team, caplog, body):
    bad, good = team.job(running=30), team.job(running=30)
    threads, before = [await team.watch(bad), await team.watch(good)], bugs()
    await run_sql(team, spoil_job(bad, body))
    assert bad.id[:8] in await team.type("list")
    for thread in threads:
        ending = await thread.ending()
        assert "finished" in ending.text
        assert ending.images
    assert (len(logged(caplog, bad.key)), bugs() - before) == (1, 1)
    assert (PRIVATE.encode() in team.on_disk()) == (body == GARBAGE)


async def test_an_unreadable_job_that_its_backend_forgot_is_not_called_failed(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    job.forget()
    await run_sql(team, spoil_job(job))
    assert "was not found" in (await thread.ending()).text


@pytest.mark.parametrize("forgotten", [False, True])
async def test_a_batch_keeps_the_endings_of_its_unreadable_jobs(team, forgotten):
    done, failed, slow = team.job(), team.failing("disk full"), team.job(running=30)
    thread = await team.watch(done, failed, slow)
    await asyncio.sleep(3)
    for job in (done, failed) if forgotten else ():
        job.forget()
    await run_sql(team, spoil_job(done), spoil_job(failed))
    ending = await thread.ending()
    assert "2 succeeded, 1 failed" in ending.text
    assert "disk full" in ending.reads
    _, watch = await team.submit(done, channel=team.channel)
    _, details = await team.http("GET", f"/api/v1/watches/{watch['id']}")
    assert bool(details["jobs"][0]["links"]) != forgotten


async def test_an_unreadable_watch_ends_in_its_thread_for_all_who_follow_it(team, caplog):
    job, other = team.job(running=40), team.slack.add_channel("other")
    bad, good = await team.watch(job), await team.watch(job, channel=other)
    await team.press(bad.card, "Follow", team.grace)
    await run_sql(team, spoil("watches", f"channel = '{team.channel}'"))
    assert job.id[:8] in await team.type("list")
    assert job.id[:8] in await team.type(f"list {job.id[:8]}")
    assert set((await bad.ending()).pings) == {team.ada, team.grace}
    assert "finished" in (await good.ending()).text
    assert "Finished" in bad.card.text
    assert len(logged(caplog, "stored watch")) == 1
    assert PRIVATE.encode() in team.on_disk()


async def test_unreadable_records_repeat_no_ending_and_lose_none_of_a_retry(team):
    job = team.failing("first", retried=Plan(running=30))
    thread = await team.watch(job)
    ending = await thread.ending()
    await run_sql(team, spoil("watches"), spoil("jobs"))
    again = await team.watch(job, channel=team.slack.add_channel("other"))
    assert "first" in (await again.ending()).text
    assert thread.endings == [ending]

    await run_sql(team, spoil("watches"), spoil("jobs"))
    await team.press(ending, "Retry")
    await asyncio.sleep(5)
    await run_sql(team, spoil("watches"), spoil("jobs"))
    await asyncio.sleep(60)
    assert ["finished" in each.text for each in thread.endings] == [False, True]


async def test_an_unreadable_watch_that_was_stopped_stays_stopped(team):
    job = team.job(running=20)
    _, watch = await team.submit(job, channel=team.channel, user=team.ada)
    thread, path = await team.thread(team.channel), f"/api/v1/watches/{watch['id']}"
    await team.http("DELETE", path)
    await run_sql(team, spoil("watches"))
    await (await team.watch(job, channel=team.slack.add_channel("other"))).ending()
    assert (await team.http("GET", path))[1]["state"] == "stopped"
    (notice,) = thread.endings
    assert "no ending will follow" in notice.reads


async def test_a_watch_whose_rules_raise_gets_a_plain_ending_and_blocks_no_other(team, monkeypatch):
    job, other = team.job(running=20), team.slack.add_channel("other")
    bad, good = await team.watch(job), await team.watch(job, channel=other)
    batch = await team.watch(team.job(running=20), team.job(running=20))
    break_rule(monkeypatch, watch_rules, "reconcile", lambda watch, *_: watch.channel != other)
    assert (await good.ending()).images
    assert "finished" in (await bad.ending()).text
    assert "2 succeeded" in (await batch.ending()).text


async def test_a_job_that_cannot_be_recorded_is_put_off_alone(team, monkeypatch, caplog):
    jobs = [team.job("acedata", running=10) for _ in range(3)]
    threads = [await team.watch(job) for job in jobs]
    bad = jobs[0]
    break_rule(
        monkeypatch,
        job_rules,
        "observe",
        lambda job, seen, *_: job.key == bad.key and hasattr(seen, "state"),
    )
    for thread in threads[1:]:
        assert "finished" in (await thread.ending()).text
    await asyncio.sleep(5 * MINUTE)
    assert "an error in jobbot" in threads[0].card.reads
    assert len(bad.polls) < 20
    assert len(logged(caplog, bad.key)) == 4
    bad.forget()
    assert "How it ended is unknown" in (await threads[0].ending(10 * MINUTE)).reads


async def test_bad_rows_of_one_channel_stop_no_alert_mute_or_digest_of_another(team, caplog):
    names = "unreadable", "zoneless", "muted", "good"
    unreadable, zoneless, muted, good = channels = [team.slack.add_channel(n) for n in names]
    for channel in channels:
        await team.type("subscribe", channel=channel)
        await team.type("digest 09:00", channel=channel)
    await team.type("subscribe succeeded", channel=unreadable)
    await team.type("mute 1h", channel=muted)
    await team.submit(team.failing("one"), team.job(), team.job())
    await asyncio.sleep(10)
    await run_sql(
        team,
        spoil("channels", f"id IN ('{unreadable}', '{muted}')"),
        f"""UPDATE channels SET body = REPLACE(body, '"zone":"', '"zone":"No/')
            WHERE id = '{zoneless}'""",
        "UPDATE subscriptions SET event = 'exploded' WHERE event = 'succeeded'",
        "UPDATE outcomes SET state = 'exploded' WHERE state = 'failed'",
        "UPDATE outcomes SET took = 1e300 WHERE state = 'succeeded'",
        f"INSERT INTO outages VALUES ('runpod', '{GARBAGE}')",
    )
    await team.submit(team.failing("two"))
    await asyncio.sleep(10)
    for channel in unreadable, zoneless, good:
        assert "two" in team.posts(channel)[-1].reads
    assert "1 job ended" in await team.type("stats")

    team.clock.jump(DAY + HOUR)
    await until(lambda: "Daily digest" in team.posts(good)[-1].text)
    await asyncio.sleep(MINUTE)
    assert [post for post in team.posts(muted) if "one" in post.reads and "two" in post.reads]
    assert 1 < len(logged(caplog, zoneless)) < 5
    assert logged(caplog, unreadable)


async def test_an_alert_rule_that_raises_costs_no_ending(team, monkeypatch):
    await team.type("subscribe", channel=team.slack.add_channel("alerts"))
    break_rule(monkeypatch, alert_rules, "opened", lambda *_: True)
    assert "failed" in (await (await team.watch(team.failing(running=5))).ending()).text


@pytest.mark.sqlite_only
async def test_a_row_that_is_not_utf8_holds_up_no_other(team):
    corrupt, other = team.job(running=60), team.job(running=60)
    threads = [await team.watch(job) for job in (corrupt, other)]
    await run_sql(team, f"UPDATE jobs SET body = CAST(x'7bff' AS TEXT) WHERE key = '{corrupt.key}'")
    for thread in threads:
        assert "finished" in (await thread.ending(120)).reads
