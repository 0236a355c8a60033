"""Carries out the commands and button presses that watch a job or act on it."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import assert_never

from jobbot.core import commands
from jobbot.core.commands import Action
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Acted, Asker, Unwatched, UnwatchOutcome
from jobbot.slack.api import FAULTS
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import job_answers, reruns
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.buttons import Button
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker
from jobbot.tracker.job_actions import NeedsDirectChannel
from jobbot.tracker.reruns import NotTheOwner


class JobHandlers:
    """Each method returns the answer, or None if a new card is the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._tracker, self._workspace = tracker, workspace

    async def run(self, asker: Asker, command: commands.JobCommand) -> Draft | None:
        tracker, ctx = self._tracker, self._workspace.render_context()
        match command:
            case commands.WatchJobs():
                watched = await tracker.watching.watch(asker, command)
                return None if watched.is_new else job_answers.already_watched(ctx, watched.watch)
            case commands.Unwatch(job_id):
                return await self._unwatched(await tracker.unwatching.unwatch(asker, job_id))
            case commands.Act(action, job_id):
                request = partial(tracker.job_actions.for_job, asker, action, job_id)
                return await self._act(asker, request)
            case _:
                assert_never(command)

    async def pressed(self, press: Press) -> Draft:
        """Answer a button of a watch."""
        tracker, ctx = self._tracker, self._workspace.render_context()
        asker, watch_id = press.asker, press.value
        match press.button:
            case Button.FOLLOW:
                watch = await tracker.watching.follow(asker.user, watch_id)
                return job_answers.following(ctx, watch)
            case Button.STOP:
                return await self._unwatched([await tracker.unwatching.stop(asker.user, watch_id)])
            case Button.RUN_AGAIN:
                return await self._run_again(asker, press.value)
            case _:
                action = Action(press.button.value)
                request = partial(tracker.job_actions.for_watch, asker, action, watch_id)
                return await self._act(asker, request)

    async def act_on(self, asker: Asker, action: Action, keys: Sequence[JobKey]) -> Draft:
        """Cancel or retry those of these jobs that the person may."""
        request = partial(self._tracker.job_actions.for_keys, asker, action, keys)
        return await self._act(asker, request)

    async def _act(self, asker: Asker, request: Callable[[str], Awaitable[Acted]]) -> Draft:
        try:
            acted = await request("")
        except NeedsDirectChannel:
            acted = await request(await self._workspace.direct_channel(asker.user))
        ctx = await self._workspace.context_with_names(left.owner for left in acted.left)
        return job_answers.acted(ctx, acted)

    async def _run_again(self, asker: Asker, key: str, *, is_admin: bool = False) -> Draft:
        try:
            pressed = await self._tracker.reruns.press(asker, key, is_admin=is_admin)
        except NotTheOwner as refusal:
            with contextlib.suppress(*FAULTS):  # Slack is asked only now, so owners never wait
                if await self._workspace.is_admin(asker.user):
                    return await self._run_again(asker, key, is_admin=True)
            ctx = await self._workspace.context_with_names([refusal.owner])
            if refusal.needs_admin:
                return reruns.needs_admin()
            return reruns.not_theirs(ctx, refusal.owner, has_owner=refusal.has_owner)
        if pressed.is_new:
            return reruns.accepted(self._workspace.render_context(), pressed.rerun, pressed.watch)
        ctx = await self._workspace.context_with_names([pressed.rerun.user])
        return reruns.repeated(ctx, pressed.rerun, pressed.watch)

    async def _unwatched(self, outcomes: Sequence[Unwatched]) -> Draft:
        owners = (each.watch.owner for each in outcomes if each.how is UnwatchOutcome.REFUSED)
        return job_answers.unwatched(await self._workspace.context_with_names(owners), outcomes)
