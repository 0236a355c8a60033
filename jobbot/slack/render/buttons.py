"""The buttons on cards and endings. Each carries only its watch's id."""

from collections.abc import Collection
from enum import StrEnum

from jobbot.core.commands import Action
from jobbot.core.job import Job
from jobbot.core.text import count
from jobbot.core.watch import Watch
from jobbot.slack.render.blocks import Block, button, confirmation
from jobbot.slack.render.phrases import RenderContext


class Button(StrEnum):
    """Each button's action id. Posted messages hold these, so they must never change."""

    CANCEL = "cancel"
    RETRY = "retry"
    FOLLOW = "follow"
    STOP = "stop"


def while_open(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    always = [
        button("Follow", Button.FOLLOW, watch.id),
        button("Stop watching", Button.STOP, watch.id),
    ]
    if cancellable := _count_able(ctx, jobs, Action.CANCEL):
        what = "this job" if len(jobs) == 1 else f"the {count(cancellable, 'unfinished job')}"
        confirm = confirmation(
            "Cancel on the backend?",
            f"This stops {what} for everyone, and cannot be undone.",
            yes="Yes, cancel",
            no="Keep running",
        )
        return [button("Cancel", Button.CANCEL, watch.id, style="danger", confirm=confirm), *always]
    return always


def once_ended(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    if watch.stopped or not _count_able(ctx, jobs, Action.RETRY):
        return []
    return [button("Retry" if len(jobs) == 1 else "Retry failed", Button.RETRY, watch.id)]


def _count_able(ctx: RenderContext, jobs: Collection[Job], action: Action) -> int:
    """How many of the jobs this action can be done to."""
    return sum(job.allows(action) and ctx.backends.can(job.key.backend, action) for job in jobs)
