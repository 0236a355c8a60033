"""The buttons on cards and endings. Each carries its watch's id; the listener decides the rest."""

from collections.abc import Collection
from enum import StrEnum

from jobbot.core.commands import Action
from jobbot.core.job import Job
from jobbot.core.text import count
from jobbot.core.watch import Watch
from jobbot.slack.render.blocks import Block, button, confirmation
from jobbot.slack.render.context import RenderContext


class Button(StrEnum):
    CANCEL = "cancel"
    RETRY = "retry"
    FOLLOW = "follow"
    STOP = "stop"


def while_open(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    buttons = [
        button("Follow", Button.FOLLOW, watch.id),
        button("Stop watching", Button.STOP, watch.id),
    ]
    if cancellable := _able(ctx, jobs, Action.CANCEL):
        what = "this job" if len(jobs) == 1 else f"the {count(cancellable, 'unfinished job')}"
        confirm = confirmation(
            "Cancel on the backend?",
            f"This stops {what} for everyone, and cannot be undone.",
            yes="Yes, cancel",
            no="Keep running",
        )
        buttons.insert(
            0, button("Cancel", Button.CANCEL, watch.id, style="danger", confirm=confirm)
        )
    return buttons


def once_ended(ctx: RenderContext, watch: Watch, jobs: Collection[Job]) -> list[Block]:
    if watch.stopped or not _able(ctx, jobs, Action.RETRY):
        return []
    return [button("Retry" if len(jobs) == 1 else "Retry failed", Button.RETRY, watch.id)]


def _able(ctx: RenderContext, jobs: Collection[Job], action: Action) -> int:
    return sum(job.allows(action) and ctx.backends.can(job.key.backend, action) for job in jobs)
