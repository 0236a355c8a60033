import asyncio

import pytest

from jobbot.store.backup import back_up
from jobbot.testing.slack import Fault
from tests.team import until


@pytest.mark.sqlite_only
async def test_a_busy_bots_backup_ends_every_job_with_its_pictures(team, tmp_path):
    """Some jobs are running, and the others' pictures exist only in the bot's own files."""
    team.slack.fault = lambda method, _: Fault.SERVER_ERROR if "files" in method else None
    jobs = [team.job(endpoint="comfy", running=n, images=2, inline=True) for n in range(4)]
    jobs += [team.job(running=20 + n, images=2) for n in range(4)]
    threads = await asyncio.gather(
        *(team.watch(job, channel=team.slack.add_channel(job.id)) for job in jobs)
    )
    await asyncio.sleep(5)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    await asyncio.to_thread(back_up, str(team.database), elsewhere / "jobbot.db")
    await team.stop()

    for job in jobs[:4]:
        job.forget()
    team.slack.fault = lambda *_: None
    await team.start(JOBBOT_DATABASE=str(elsewhere / "jobbot.db"))
    await asyncio.gather(*(thread.ending() for thread in threads))

    def pictures(thread):
        shown = {image for reply in thread.replies for image in reply.images}
        return [team.slack.files[each].data for each in shown if each in team.slack.files]

    await until(lambda: all(len(pictures(thread)) == 2 for thread in threads), 120)
    assert [sorted(pictures(each)) for each in threads] == [sorted(job.images) for job in jobs]
