"""A person soon sees that a job has ended, on a new endpoint or during a storm."""

import asyncio
from statistics import mean

from tests.team import FOREVER, until


async def test_a_new_endpoints_first_jobs_are_seen_to_end_at_once(team):
    async def lateness(number, running):
        began, job = (
            team.clock(),
            team.job(endpoint=f"new{number}endpoint", running=running, images=0),
        )
        thread = await team.watch(job, channel=team.slack.add_channel(f"new-{number}"))
        await until(lambda: thread.endings, 90)
        return team.clock() - began - running

    assert mean(await asyncio.gather(*map(lateness, range(4), (21, 32, 43, 54)))) < 1.5


async def test_a_storm_in_many_channels_holds_up_no_card(team):
    channels = [team.slack.add_channel(f"alerts-{number}") for number in range(12)]
    for channel in channels:
        await team.type("subscribe", channel=channel)
    ends, starts = team.job(running=30, images=0), team.job(queued=30, running=FOREVER)
    ended, started = await team.watch(ends), await team.watch(starts)
    for _ in range(20):
        await team.submit(team.failing())
        await asyncio.sleep(2)
    assert "Running" not in ended.card.reads
    assert "Running" in started.card.reads
    await until(lambda: all("20 " in team.posts(channel)[-1].reads for channel in channels))


async def test_a_run_of_final_states_holds_up_no_other_edit(team):
    channels = [team.slack.add_channel(f"renders-{number}") for number in range(30)]
    started = await team.watch(team.job(endpoint="otherendpoint", queued=45, running=FOREVER))
    threads = await asyncio.gather(
        *(team.watch(team.job(running=40, images=0), channel=channel) for channel in channels)
    )
    await until(lambda: "Running" in started.card.reads, 90)
    assert any("Running" in thread.card.reads for thread in threads)
