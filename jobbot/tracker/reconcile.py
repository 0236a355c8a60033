"""Keep a watch and its jobs in step.

`reconcile` applies the watch rules to the jobs, and stores what they decide. The functions after it
add and remove jobs, and keep each job's flags for the poller up to date.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from jobbot.alerts import announce as alerts
from jobbot.core import job_rules, watch_rules
from jobbot.core.job import Job
from jobbot.core.message import Results, Urgency
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Watch
from jobbot.core.watch_rules import BARE_ID_WAIT, Decision, narrow, representative
from jobbot.store.change import Change

BATCH_DELAY = 1.0  # a batch is read whole, so its jobs' changes are taken together


async def job_changed(change: Change, job: Job) -> None:
    """Reconcile the job's watches: a single job's at once, and a batch after a short delay."""
    for watch in await change.db.watches.of_job(job.key):
        if watch.stopped:
            continue
        if watch.open and watch.size > 1:
            await change.db.watches.reconcile_by(watch.id, change.now + BATCH_DELAY)
        elif watch.open or job.attempt > 1:
            await reconcile_or_put_off(change, watch)


async def reconcile_or_put_off(change: Change, watch: Watch) -> None:
    """Reconcile a watch. If that raises, keep the rest of the transaction and try again later."""
    name = f"watch {watch.id}"
    async with change.part(name):
        await reconcile(change, watch)
    if gap := change.failures.gap(name):
        await change.db.watches.reconcile_by(watch.id, change.now + gap)
        async with change.part(f"the plain ending of {name}"):
            await _end_without_rules(change, watch)


async def _end_without_rules(change: Change, watch: Watch) -> None:
    """End a watch on which the rules raise, if all its jobs are over. Files are only linked."""
    candidates = await change.db.watches.candidates(watch.id)
    jobs = {
        number: representative(narrow(each, wait_for_all=False))
        for number, each in candidates.items()
    }
    if watch.open and jobs and all(job.settled for job in jobs.values()):
        ended = replace(
            watch,
            ended_at=change.now,
            tally=dict(Counter(job.state for job in jobs.values())),
            reported={number: job.attempt for number, job in jobs.items()},
        )
        ending = watch_rules.reply(ended, "ending", Results(jobs, tuple(jobs)), Urgency.ENDING)
        await _apply(change, watch, Decision(ended, [watch_rules.card(ended), ending]))


async def reconcile(change: Change, stored: Watch) -> Watch:
    """Bring a watch and its messages up to date with its jobs."""
    watch, jobs = stored, {}
    for number, candidates in (await change.db.watches.candidates(watch.id)).items():
        if watch.open:
            watch, candidates = await _narrow(change, watch, number, candidates)
        if len(candidates) > 1 and all(job.found for job in candidates):
            if watch.bare and watch.size == 1:
                return await _end_as_ambiguous(change, watch, candidates)
            for other in candidates[1:]:
                await remove_member(change, watch, other)
        job = jobs[number] = representative(candidates)
        if watch.open and job.original and job.rechecking:
            # It was rebuilt, so its results must be asked for again.
            await change.db.jobs.save(job, refresh=True)
    decision = watch_rules.reconcile(watch, jobs, change.now, copying=change.policy.copying)
    await _apply(change, stored, decision)
    if decision.watch.round > stored.round:
        await change.db.messages.reword(stored.ending_key)  # to take its Retry button away
        for job in jobs.values():
            await update_needs(change, job)
    return decision.watch


async def _narrow(
    change: Change, watch: Watch, number: int, candidates: list[Job]
) -> tuple[Watch, list[Job]]:
    """Remove the candidates for one id that are ruled out, and add its fallback if needed."""
    fallback = watch.fallbacks.get(number)
    named = candidates[0]
    key_refused = named.poll_error and named.poll_error.needs_admin
    if fallback and (named.found or named.missing or key_refused):
        watch = replace(watch, fallbacks={n: k for n, k in watch.fallbacks.items() if n != number})
        if not named.found:
            candidates = [*candidates, await add_member(change, watch, fallback, number, 1)]
    if len(candidates) == 1:
        return watch, candidates

    deadline = watch.created_at + BARE_ID_WAIT
    may_wait = watch.bare and change.now < deadline
    if may_wait:
        await change.db.watches.reconcile_by(watch.id, deadline)
    remaining = narrow(candidates, wait_for_all=may_wait)
    for job in candidates:
        if job not in remaining:
            await remove_member(change, watch, job)
    return watch, list(remaining)


async def _end_as_ambiguous(change: Change, watch: Watch, matches: Sequence[Job]) -> Watch:
    decision = watch_rules.ambiguous(watch, tuple(job.key for job in matches), change.now)
    await _apply(change, watch, decision)
    for job in matches:
        await remove_member(change, watch, job)
    return decision.watch


async def _apply(change: Change, before: Watch, decision: Decision) -> None:
    if decision.watch != before:
        await change.db.watches.save(decision.watch)
    for want in decision.wants:
        await change.db.messages.want(want, change.now)
    if decision.reconcile_at is not None:
        await change.db.watches.reconcile_by(before.id, decision.reconcile_at)


async def add_member(
    change: Change, watch: Watch, key: JobKey, number: int, preference: int
) -> Job:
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
        listed=job.listed or watch.from_feed,
        public=job.public or bool(watch.public and not job.found),  # saves `publish` a write
    )
    await change.db.jobs.save(job, refresh=True)
    return job


async def remove_member(change: Change, watch: Watch, job: Job) -> None:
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
