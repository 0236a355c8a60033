import asyncio
from datetime import UTC, datetime

from jobbot.core.clock import DAY
from tests.team import until


def digests(team):
    return [post for post in team.posts() if "Daily digest" in post.text]


async def go_to(team, text):
    team.clock.jump(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() - team.clock())
    await asyncio.sleep(45)


async def test_stats_give_counts_rate_times_cost_causes_and_a_chart(team):
    jobs = [team.job(running=seconds) for seconds in (2, 4, 30)]
    await team.submit(
        *jobs, team.failing("disk 1 is full", running=6), team.failing("disk 2 is full", running=8)
    )
    await asyncio.sleep(60)
    lines = (await team.type("stats")).splitlines()
    assert lines[:5] == [
        "📊 Stats: 5 jobs ended in 1d.",
        "3 succeeded, 2 failed",
        "Success rate *60%* · Median *6s* · Slowest *30s* · Cost *$0.081* for the 3 that say",
        "*Top causes*",
        "*2* failed: `disk 1 is full`",
    ]
    assert [line for line in lines if line.endswith(f" {'█' * 12}{'░' * 8} 5")]
    assert "0 jobs" in await team.type("stats sidearm")
    team.clock.jump(2 * DAY)
    assert "0 jobs" in await team.type("stats")
    assert "5 jobs" in await team.type("stats 7d")


async def test_the_digest_keeps_the_persons_time_across_daylight_saving_and_restarts(team):
    await go_to(team, "2026-10-23 12:00")
    await team.type("digest 09:00", team.slack.add_user("ingrid", tz="Europe/Berlin"))
    await team.submit(team.failing())
    await asyncio.sleep(1)

    await go_to(team, "2026-10-24 06:58")
    assert digests(team) == []
    await go_to(team, "2026-10-24 07:00")
    await team.restart()
    await go_to(team, "2026-10-25 07:30")  # the clocks have gone back
    assert [post.text for post in digests(team)] == ["📊 Daily digest: 1 job ended in 1d."]
    await go_to(team, "2026-10-25 08:00")
    assert digests(team)[1].text == "📊 Daily digest: 0 jobs ended in 1d 1h."


async def test_days_that_were_missed_are_one_digest(team):
    await team.type("digest 09:00")
    await team.submit(team.job())
    await asyncio.sleep(1)
    await team.stop()
    team.clock.jump(3 * DAY)
    await team.start()
    await until(lambda: digests(team))
    await team.type("digest off")
    team.clock.jump(DAY)
    await asyncio.sleep(60)
    assert [post.text for post in digests(team)] == ["📊 Daily digest: 1 job ended in 3d."]


async def test_digests_go_on_after_the_clock_has_jumped_ahead_and_back(team):
    await team.type("digest 09:00")
    for days in 5, -5, 1:
        team.clock.jump(days * DAY)
        await asyncio.sleep(40)
    assert len(digests(team)) == 2
