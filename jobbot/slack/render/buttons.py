"""Names every button, and makes those on cards and endings, which carry their watch's id."""

from collections.abc import Collection
from enum import StrEnum

from jobbot.core.commands import Action
from jobbot.core.job import Job
from jobbot.core.rerun import rerun_key
from jobbot.core.snapshot import JobKey
from jobbot.core.text import clip, count
from jobbot.core.watch import Watch
from jobbot.core.watch_rules import to_run_again
from jobbot.slack.render.blocks import Block, button, confirmation
from jobbot.slack.render.phrases import RenderContext, words


class Button(StrEnum):
    """Each button's action id. Posted messages hold these, so they must never change."""

    CANCEL = "cancel"
    RETRY = "retry"
    RUN_AGAIN = "run_again"
    FOLLOW = "follow"
    STOP = "stop"
    RETRY_ALL = "retry_all"
    MUTE = "mute"
    REFRESH = "refresh"
    NEXT_PAGE = "next_page"


def while_open(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    return [
        *cancel(ctx, watch, jobs),
        button("Follow", Button.FOLLOW, watch.id),
        button("Stop watching", Button.STOP, watch.id),
    ]


def cancel(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    if not (able := _able(ctx, jobs, Action.CANCEL)):
        return []
    what = "this job" if len(jobs) == 1 else f"the {count(len(able), 'unfinished job')}"
    has_many_owners = len({job.owner for job in able}) > 1
    confirm = confirmation(
        "Cancel on the backend?",
        words(
            f"This stops {what} for everyone, and cannot be undone.",
            "Unless you are an admin, other people's jobs go on." if has_many_owners else "",
        ),
        yes="Yes, cancel",
        no="Keep running",
    )
    return [button("Cancel", Button.CANCEL, watch.id, style="danger", confirm=confirm)]


def once_ended(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    is_offered = not watch.reruns and any(to_run_again(watch, job) for job in jobs)
    return retry(ctx, watch, jobs) + (run_again(ctx, watch, watch.first) if is_offered else [])


def retry(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    able = {job.key for job in _able(ctx, jobs, Action.RETRY)}.difference(watch.forgotten)
    if watch.stopped or not able:
        return []
    return [button("Retry" if len(jobs) == 1 else "Retry failed", Button.RETRY, watch.id)]


def run_again(ctx: RenderContext, watch: Watch, job: JobKey) -> list[Block]:
    """The button for the watch's next rerun. It holds that rerun's key, so it works only once."""
    if not (backend := ctx.backends.runs_again(job.backend)):
        return []
    offer = button("Run again", Button.RUN_AGAIN, rerun_key(watch.id, watch.reruns))
    if backend.costs_money:
        title = clip(ctx.backends.title(job.backend), 60)
        text = f"This submits a new job to {title}, which charges for it."
        offer["confirm"] = confirmation("Run it again?", text, yes="Yes, run it", no="Not now")
    return [offer]


def _able(ctx: RenderContext, jobs: Collection[Job], action: Action) -> list[Job]:
    """The jobs that this action can be done to."""
    return [job for job in jobs if job.allows(action) and ctx.backends.can(job.key.backend, action)]
