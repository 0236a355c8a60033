"""Words the answers to Run again, and the reply that says a press made no job to follow."""

from jobbot.core.message import RerunFailed
from jobbot.core.rerun import Rerun, RerunState
from jobbot.core.watch import Watch
from jobbot.slack.render import buttons
from jobbot.slack.render.blocks import Draft, actions, inline, link, mention, sections
from jobbot.slack.render.phrases import RenderContext, short, words


def accepted(ctx: RenderContext, rerun: Rerun, watch: Watch) -> Draft:
    where = ctx.thread(watch, "the thread")
    return Draft.of(f"Asking to run {ctx.job(rerun.job)} again. I'll mention you in {where}.")


def repeated(ctx: RenderContext, rerun: Rerun, watch: Watch) -> Draft:
    """Answer a press of a button that was pressed before."""
    already = f"{ctx.person(rerun.user)} already pressed that button, so I sent nothing more."
    if rerun.state is RerunState.STARTED:
        card = ctx.thread(watch, "new job")
        return Draft.of(f"{already} The {card} has its own button once it ends.")
    return Draft.of(f"{already} See {ctx.thread(watch, 'the thread')} for what comes of it.")


def not_theirs(ctx: RenderContext, owner: str, *, has_owner: bool) -> Draft:
    whose = ctx.person(owner) if owner else "someone else" if has_owner else "nobody yet"
    return Draft.of(
        f"I did not run that job again: it is owned by {whose}.",
        "Only the job's owner (the first person to watch it) or an admin can run it again.",
    )


def needs_admin() -> Draft:
    return Draft.of(
        "I did not run that job again: it costs money, and I don't know who submitted it.",
        "Only an admin can run it again.",
    )


def failed(ctx: RenderContext, watch: Watch, content: RerunFailed) -> Draft:
    rerun, reason = content.rerun, inline(content.reason, 600)
    title, name = ctx.title(rerun.job), short(rerun.job)
    if rerun.state is RerunState.UNKNOWN:
        backend = ctx.backends.runs_again(rerun.job.backend)
        page = f"{title}'s list of jobs"
        page = link(backend.jobs_page, page) if backend else page
        headline = f"I can't tell whether {title} ran {name} again: {reason.rstrip('.')}."
        lines = [f"I will not send it again by myself. Look in {page} before you press again."]
    else:
        headline, lines = f"{ctx.job(rerun.job)} was not run again.", [reason]
    headline = words("⚠️", mention(rerun.user), headline)
    is_latest = watch.reruns == rerun.number + 1 and rerun.state is not RerunState.IMPOSSIBLE
    offered = buttons.run_again(ctx, watch, rerun.job) if is_latest else []
    return Draft(headline, sections([headline, *lines]) + actions(offered))
