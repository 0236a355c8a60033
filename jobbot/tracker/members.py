"""Add jobs to watches and remove them, keeping each job's flags for the poller up to date."""

from dataclasses import replace

from jobbot.alerts import announce as alerts
from jobbot.core import job_rules
from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Watch
from jobbot.store.change import Change


async def add(change: Change, watch: Watch, key: JobKey, number: int, preference: int) -> Job:
    job = await ask_for(change, watch, key, watch.owner)
    await change.db.watches.add_member(watch.id, key, number, preference, change.now)
    return await alerts.publish(change, job, watch) if watch.public else job


async def ask_for(change: Change, watch: Watch, key: JobKey, user: str) -> Job:
    """Create the job, or have a known one polled again, with what this watch needs of it."""
    job = job_rules.asked_for(key, await change.db.jobs.get(key), user, change.now)
    job = replace(
        job,
        has_thread=job.has_thread or bool(watch.channel),
        streaming=job.streaming or watch.streaming,
        public=job.public or bool(watch.public and not job.found),  # saves `publish` a write
    )
    await change.db.jobs.save(job, refresh=True)
    return job


async def remove(change: Change, watch: Watch, job: Job) -> None:
    await change.db.watches.remove_member(watch.id, job.key)
    await update_needs(change, job)


async def update_needs(change: Change, job: Job) -> None:
    """Work out again what the job's open watches need of it."""
    watches = [watch for watch in await change.db.watches.of_job(job.key) if watch.open]
    needed = replace(
        job,
        watched=bool(watches),
        has_thread=any(watch.channel for watch in watches),
        streaming=any(watch.streaming for watch in watches),
    )
    if needed != job:
        await change.db.jobs.save(needed, refresh=True)
