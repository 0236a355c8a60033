"""Words the answer to `queue`."""

from collections.abc import Iterator, Sequence

from jobbot.core.queue import Queue, QueuedJob
from jobbot.slack.render.blocks import ROOM_FOR_LINES, Draft, inline, literal, sections, within
from jobbot.slack.render.feeds import named
from jobbot.slack.render.phrases import STATE_LABELS, RenderContext, dotted, labelled, words


def queues(ctx: RenderContext, found: Sequence[Queue], *, may_be_more: bool) -> Draft:
    lines = within(ROOM_FOR_LINES, (line for queue in found for line in _lines(ctx, queue)))
    if may_be_more:
        lines.append(f"For an endpoint's queue: `{ctx.command} queue <backend> <endpoint>`")
    return Draft(lines[0], sections(lines))


def _lines(ctx: RenderContext, queue: Queue) -> Iterator[str]:
    where = named(ctx, queue.source)
    if queue.fault:
        yield f"⚠️ Can't read the queue of {where}: {inline(queue.fault.rstrip('.'), 400)}."
        return
    total = queue.running + queue.waiting
    counts = f"{queue.running:,} running, {queue.waiting:,} waiting"
    yield f"{where}: *{counts if total else 'nothing is running or waiting'}*"
    yield from (_job_line(ctx, job) for job in queue.jobs)
    if 0 < len(queue.jobs) < total:
        yield f"and {total - len(queue.jobs):,} more"
    if queue.workers:
        workers = (f"{n:,} {inline(state, 30)}" for state, n in queue.workers.items() if n)
        yield f"Workers: {', '.join(workers) or 'none'}"
    if queue.problem:
        yield f"⚠️ {inline(queue.problem)}"
    if queue.note:
        yield inline(queue.note)


def _job_line(ctx: RenderContext, job: QueuedJob) -> str:
    state = STATE_LABELS[job.state][1] if job.state else ""
    which = literal(job.key.id, 100) if job.key else "a job that is watched in private"
    watch = (labelled(job.watch), ctx.thread(job.watch)) if job.watch else ()
    return words("•", dotted(state, which, *watch))
