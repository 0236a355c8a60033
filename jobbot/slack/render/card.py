"""Words the card: a watch's first message, which is edited in place and mentions nobody."""

from collections.abc import Collection, Iterator

from jobbot.core.commands import Action
from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.text import duration, progress_bar
from jobbot.core.watch import Numbered, Watch
from jobbot.slack.render import buttons
from jobbot.slack.render.blocks import Draft, actions, context, inline, moment, sections
from jobbot.slack.render.phrases import (
    RenderContext,
    dotted,
    labelled,
    short,
    state_label,
    tallied,
    words,
)

MOST_NOTICES = 3


def card(ctx: RenderContext, watch: Watch, numbered: Numbered) -> Draft:
    jobs = list(numbered.values())
    emoji, state = state_label(watch)
    if len(jobs) == 1:
        subject, lines, facts = _subject(ctx, watch, jobs[0]), *_of_one(ctx, watch, jobs[0])
    elif jobs:
        subject, lines, facts = ctx.batch(watch, len(jobs)), *_of_many(ctx, watch, jobs)
    else:
        emoji, state = "❓", "More than one match"
        subject, lines, facts = f"job {short(watch.first)}", [], []

    headline = words(emoji, f"*{state}:*", subject, labelled(watch))
    notices = list(dict.fromkeys(_notices(ctx, watch, jobs)))[:MOST_NOTICES] if watch.open else []
    offered = (buttons.while_open if watch.open else buttons.once_ended)(ctx, watch, jobs)
    blocks = [
        *sections([headline, *lines, *notices]),
        *context(*facts, *_people(ctx, watch, jobs)),
        *context(*_footnotes(watch)),
        *actions(offered),
    ]
    return Draft(words(emoji, f"{state}:", subject, labelled(watch)), blocks)


def people_named(watch: Watch, jobs: Collection[Job]) -> set[str]:
    """The users whose names the card shows."""
    requests = (
        request for job in jobs for request in (job.pending_action, job.accepted_action) if request
    )
    return {watch.owner, watch.stopped_by, *(request.user for request in requests)} - {""}


def _subject(ctx: RenderContext, watch: Watch, job: Job) -> str:
    unbound = watch.bare and not job.found
    return f"job {short(job.key)}" if unbound else ctx.job(job.key)


def _of_one(ctx: RenderContext, watch: Watch, job: Job) -> tuple[list[str], list[str]]:
    """The card's main lines and its small print, for one job."""
    lines = []
    if watch.open and not job.state.ended:
        progress, note = job.progress, inline(job.snapshot.note)
        bar = "" if progress is None else f"{progress_bar(progress)} {int(progress * 100 + 1e-9)}%"
        lines += [dotted(bar, note), inline(job.wait_reason)]
    endpoint = job.key.endpoint if job.found or not watch.bare else ""
    facts = [inline(ctx.endpoint(job.key.backend, endpoint)), *_times(ctx, watch, job)]
    if job.attempt > 1:
        facts.append(f"Attempt {job.attempt}")
    return lines, facts


def _times(ctx: RenderContext, watch: Watch, job: Job) -> Iterator[str]:
    queued_for, ran_for = job.snapshot.queued_for, job.snapshot.ran_for
    queue = f"after {duration(queued_for)} in the queue" if queued_for else ""
    if job.state.ended and ran_for is not None:
        yield words(f"Ran {duration(ran_for)}", queue)
    elif job.started_at:
        yield words(f"Started {moment(job.started_at, ctx.now)}", queue)
    elif job.state is State.RUNNING and queue:
        yield f"Started {queue}"
    elif not job.state.ended:
        yield f"Watched since {moment(watch.created_at, ctx.now)}"

    if job.state.ended and job.seen_unfinished and job.ended_at and not job.state.lost:
        yield f"Ended {moment(job.ended_at, ctx.now)}"
    elif watch.open and job.expected_end and job.expected_end > ctx.now:
        # If the job was already running when first seen, it may end sooner than expected.
        about = "About" if job.started_at else "Up to about"
        left = duration(max(round(job.expected_end - ctx.now), 1))
        yield f"{about} {left} left as of {moment(ctx.now, ctx.now)}"
    elif watch.open and job.state is State.QUEUED and job.usual_run:
        yield f"Usually runs {duration(job.usual_run)} once started"


def _of_many(
    ctx: RenderContext, watch: Watch, jobs: Collection[Job]
) -> tuple[list[str], list[str]]:
    ended = sum(number for state, number in watch.tally.items() if state.ended)
    lines = [f"{progress_bar(ended / len(jobs))} {ended:,} of {len(jobs):,}", tallied(watch.tally)]
    if watch.open:
        lines.append(inline(next((job.wait_reason for job in jobs if job.wait_reason), "")))
    endpoints = {ctx.endpoint(job.key.backend, job.key.endpoint) for job in jobs}
    facts = [
        inline(endpoints.pop()) if len(endpoints) == 1 else "",
        f"Watched since {moment(watch.created_at, ctx.now)}",
        f"Ended {moment(watch.ended_at, ctx.now)}" if watch.ended_at and not watch.stopped else "",
    ]
    return lines, facts


def _notices(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> Iterator[str]:
    """Lines on why a job cannot be seen at the moment."""
    for job in (job for job in jobs if not job.state.ended):
        title = ctx.title(job.key)
        if job.poll_error and job.poll_error.needs_admin:
            yield f"*{inline(job.poll_error.reason, 400)}* Still watching."
        elif job.poll_error and job.poll_error.unreadable:
            reason = inline(job.poll_error.reason, 150)
            yield f"*Can't read {title}'s answer:* {reason}. Look the job up there. Still trying."
        elif job.poll_error:
            reason = inline(job.poll_error.reason, 150)
            yield f"*Can't get its state from {title}* ({reason}). Still trying."
        elif job.missing and job.found:
            yield f"{title} no longer knows {short(job.key)}. Checking again."
        elif job.missing and len(jobs) == 1:
            yield "The id is not recognised yet, which is usual for a moment after submitting."


def _people(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> Iterator[str]:
    """Who asked for the watch, and who cancelled, retried or stopped it."""
    if watch.owner:
        yield f"Asked by {ctx.person(watch.owner)}"
    elif watch.from_feed:
        yield "From this channel's feed"
    events = []
    for job in jobs:
        if pending := job.pending_action:
            events.append((f"{pending.action.title()} requested", pending.user))
        elif (accepted := job.accepted_action) and accepted.action is Action.RETRY:
            events.append(("Retried", accepted.user))
        elif accepted:
            done = job.state is State.CANCELLED
            events.append(("Cancelled" if done else "Cancel requested", accepted.user))
    for event, user in list(dict.fromkeys(events))[:MOST_NOTICES]:
        yield f"{event} by {ctx.person(user)}"
    if watch.stopped_by:
        yield f"Stopped by {ctx.person(watch.stopped_by)}"


def _footnotes(watch: Watch) -> Iterator[str]:
    if origin := watch.rerun_of:
        how = "with a new seed" if origin.new_seed else "with the same input"
        yield f"Job {short(origin.job)} run again, {how}."
    if watch.streaming and watch.open:
        yield "Reading the stream drains it: other readers will not get these chunks."
    if watch.accepts_jobs_until and watch.open:
        yield f"More jobs{'' if watch.from_feed else ' with this label'} may still join."
    if watch.channel != watch.asked_in:
        yield "This is here because I can't post where it was asked for."
