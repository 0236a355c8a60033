"""Applying the watch rules to what is stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from jobbot.core import watch_rules
from jobbot.core.candidates import PATIENCE, narrow, representative
from jobbot.core.job import Job
from jobbot.core.message import Results, Urgency
from jobbot.core.watch import Watch
from jobbot.core.watch_rules import Verdict
from jobbot.store.change import Change
from jobbot.tracker import members

BATCH_DELAY = 1.0  # a batch is read whole, so its jobs' changes are taken together


async def job_changed(change: Change, job: Job) -> None:
    for watch in await change.db.watches.of_job(job.key):
        if watch.stopped:
            continue
        if watch.open and watch.size > 1:
            await change.db.watches.reconcile_by(watch.id, change.now + BATCH_DELAY)
        elif watch.open or job.attempt > 1:
            await review_or_put_off(change, watch)


async def review_or_put_off(change: Change, watch: Watch) -> None:
    """For reviews that nobody is waiting on. One that raises leaves the transaction going."""
    name = f"watch {watch.id}"
    async with change.part(name):
        await reconcile(change, watch)
    if gap := change.failures.gap(name):
        await change.db.watches.reconcile_by(watch.id, change.now + gap)
        async with change.part(f"the plain ending of {name}"):
            await _end_plainly(change, watch)


async def _end_plainly(change: Change, watch: Watch) -> None:
    """End a watch whose jobs are all over, with links for files, and with none of the rules."""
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
        await _apply(change, watch, Verdict(ended, [watch_rules.card(ended), ending]))


async def reconcile(change: Change, stored: Watch) -> Watch:
    watch, jobs = stored, {}
    for number, candidates in (await change.db.watches.candidates(watch.id)).items():
        if watch.open:
            watch, candidates = await _narrow(change, watch, number, candidates)
        if len(candidates) > 1 and all(job.found for job in candidates):
            if watch.bare and watch.size == 1:
                return await _end_as_ambiguous(change, watch, candidates)
            for rival in candidates[1:]:
                await members.dismiss(change, watch, rival)
        job = jobs[number] = representative(candidates)
        if watch.open and job.original and job.rechecking:
            await change.db.jobs.save(
                job, refresh=True
            )  # rebuilt, so its results must be asked for
    verdict = watch_rules.reconcile(watch, jobs, change.now, copying=change.policy.copying)
    await _apply(change, stored, verdict)
    if verdict.watch.round > stored.round:
        for job in jobs.values():
            await members.recount_needs(change, job)
    return verdict.watch


async def _narrow(
    change: Change, watch: Watch, number: int, candidates: list[Job]
) -> tuple[Watch, list[Job]]:
    reserve = watch.fallbacks.get(number)
    named = candidates[0]
    if reserve and (
        named.found or named.missing or (named.poll_error and named.poll_error.needs_admin)
    ):
        watch = replace(watch, fallbacks={n: k for n, k in watch.fallbacks.items() if n != number})
        if not named.found:
            candidates = [*candidates, await members.enlist(change, watch, reserve, number, 1)]
    if len(candidates) == 1:
        return watch, candidates

    deadline = watch.created_at + PATIENCE
    patient = watch.bare and change.now < deadline
    if patient:
        await change.db.watches.reconcile_by(watch.id, deadline)
    remaining = narrow(candidates, wait_for_all=patient)
    for job in candidates:
        if job not in remaining:
            await members.dismiss(change, watch, job)
    return watch, list(remaining)


async def _end_as_ambiguous(change: Change, watch: Watch, matches: Sequence[Job]) -> Watch:
    verdict = watch_rules.ambiguous(watch, tuple(job.key for job in matches), change.now)
    await _apply(change, watch, verdict)
    for job in matches:
        await members.dismiss(change, watch, job)
    return verdict.watch


async def _apply(change: Change, before: Watch, verdict: Verdict) -> None:
    if verdict.watch != before:
        await change.db.watches.save(verdict.watch)
    for want in verdict.wants:
        await change.db.messages.want(want, change.now)
    if verdict.reconcile_at is not None:
        await change.db.watches.reconcile_by(before.id, verdict.reconcile_at)
