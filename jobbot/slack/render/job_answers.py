"""Words the answers to watch, unwatch, cancel and retry. Only the person who asked sees them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from jobbot.core.commands import Action
from jobbot.core.snapshot import JobKey
from jobbot.core.text import count
from jobbot.core.watch import Acted, Left, Unwatched, UnwatchOutcome, Watch, WhyLeft
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.phrases import RenderContext, labelled, short, state_label, words

MOST_LINES = 10
MOST_JOBS_NAMED = 8  # in one line


def already_watched(ctx: RenderContext, watch: Watch) -> Draft:
    what = "That job is" if watch.size == 1 else "That is"
    where = ctx.thread(watch, "this thread" if watch.card_ts else "a thread that is on its way")
    if watch.open:
        return Draft.of(f"{what} already being watched in {where}. I'll mention you at the end.")
    return Draft.of(f"{what} in {where}, which has ended ({state_label(watch)[1].lower()}).")


def following(ctx: RenderContext, watch: Watch) -> Draft:
    return Draft.of(f"I'll mention you in {ctx.thread(watch, 'the thread')} when it ends.")


def unwatched(ctx: RenderContext, outcomes: Sequence[Unwatched]) -> Draft:
    return Draft.of(*(_unwatched_line(ctx, each) for each in outcomes[:MOST_LINES]))


def acted(ctx: RenderContext, outcome: Acted) -> Draft:
    """Say what will be cancelled or retried, and what was left, and why."""
    jobs, threads = outcome.jobs, outcome.threads
    lines = list(_left_lines(ctx, outcome))
    if jobs:
        what = ctx.job(jobs[0].key) if len(jobs) == 1 else count(len(jobs), "job")
        links = (ctx.thread(each, str(n)) for n, each in enumerate(threads[:MOST_LINES], 1))
        where = f"their threads: {', '.join(links)}"
        if len(threads) > MOST_LINES:
            where += f" and {len(threads) - MOST_LINES:,} more"
        if len(threads) == 1:
            where = ctx.thread(threads[0], "the thread" if threads[0].card_ts else "a new thread")
        lines.insert(0, f"Asking to {outcome.action} {what}. I'll mention you in {where}.")
    return Draft.of(*lines)


def moved(ctx: RenderContext, watch: Watch) -> Draft:
    """Tell a person that their watch's thread is in a direct message instead."""
    where = ctx.thread(watch, "your direct messages with me")
    return Draft.of(
        f"I can't post in this conversation, so the thread is in {where}.",
        "To have threads in a private channel, invite me: `/invite @jobbot`",
    )


def _left_lines(ctx: RenderContext, outcome: Acted) -> Iterator[str]:
    action, by_reason = outcome.action, defaultdict[str, list[JobKey]](list)
    for left in outcome.left:
        by_reason[_reason(ctx, action, left)].append(left.job)
    groups = list(by_reason.items())
    for reason, keys in groups[:MOST_LINES]:
        named = ", ".join(map(short, keys[:MOST_JOBS_NAMED]))
        more = f" and {len(keys) - MOST_JOBS_NAMED:,} more" if len(keys) > MOST_JOBS_NAMED else ""
        yield f"I did not {action} {named}{more}: {reason}."
    if rest := sum(len(keys) for _, keys in groups[MOST_LINES:]):
        yield f"I also left out {count(rest, 'more job')}."
    if any(left.why in (WhyLeft.NOT_THEIRS, WhyLeft.NO_OWNER) for left in outcome.left):
        yield f"Only the job's owner (the first person to watch it) or an admin can {action} it."
    if unowned := next((left.job for left in outcome.left if left.why is WhyLeft.NO_OWNER), None):
        yield f"To become its owner, watch it: {ctx.command_for(unowned)}"


def _reason(ctx: RenderContext, action: Action, left: Left) -> str:
    match left.why:
        case WhyLeft.NOT_THEIRS:
            return f"owned by {ctx.person(left.owner) if left.owner else 'someone else'}"
        case WhyLeft.NO_OWNER:
            return "owned by nobody yet"
        case WhyLeft.UNSUPPORTED:
            return f"{ctx.title(left.job)} has no way to {action} a job"
        case WhyLeft.UNCONFIRMED:
            return "not yet confirmed by the backend, so try again in a moment"


def _unwatched_line(ctx: RenderContext, unwatched: Unwatched) -> str:
    watch = unwatched.watch
    name = ctx.job(watch.first) if watch.size == 1 else ctx.batch(watch, watch.size)
    name, thread = words(name, labelled(watch)), ctx.thread(watch, "thread") or "watch"
    match unwatched.how:
        case UnwatchOutcome.STOPPED:
            return f"Stopped watching {name}. Nothing was cancelled."
        case UnwatchOutcome.LEFT:
            return f"I won't mention you about {name}. Its {thread} goes on for others."
        case UnwatchOutcome.DROPPED_JOB:
            return f"Stopped watching that job. The rest of its {thread} goes on."
        case UnwatchOutcome.LEFT_JOB:
            return (
                f"Someone else wants that job, so it stays in its {thread}. "
                "I'll still mention you about the rest."
            )
        case UnwatchOutcome.REFUSED:
            return words(
                "Only those who asked for it or follow it, or an admin, can stop it.",
                watch.owner and f"That {thread} was started by {ctx.person(watch.owner)}.",
            )
