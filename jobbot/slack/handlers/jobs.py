"""Carries out the commands and button presses that watch a job or act on it."""

from typing import assert_never

from jobbot.core import commands
from jobbot.core.commands import Action
from jobbot.core.watch import Asker
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import answers
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.buttons import Button
from jobbot.slack.workspace import Workspace
from jobbot.tracker import Tracker


class JobHandlers:
    """Each method returns the answer, or None if a new card is the answer. Raises Mistake."""

    def __init__(self, tracker: Tracker, workspace: Workspace) -> None:
        self._tracker, self._workspace = tracker, workspace

    async def run(self, asker: Asker, command: commands.JobCommand) -> Draft | None:
        tracker, ctx = self._tracker, self._workspace.render_context()
        match command:
            case commands.WatchJobs():
                watched = await tracker.watching.watch(asker, command)
                return None if watched.is_new else answers.already_watched(ctx, watched.watch)
            case commands.Unwatch(job_id):
                return answers.unwatched(ctx, await tracker.unwatching.unwatch(asker, job_id))
            case commands.Act(action, job_id):
                jobs = await tracker.job_actions.for_job(asker, action, job_id)
                return answers.action_requested(ctx, action, jobs)
            case _:
                assert_never(command)

    async def pressed(self, press: Press) -> Draft:
        tracker, ctx = self._tracker, self._workspace.render_context()
        user, watch_id = press.asker.user, press.value
        match press.button:
            case Button.FOLLOW:
                return answers.following(ctx, await tracker.watching.follow(user, watch_id))
            case Button.STOP:
                return answers.unwatched(ctx, [await tracker.unwatching.stop(user, watch_id)])
            case _:
                action = Action(press.button.value)
                jobs = await tracker.job_actions.for_watch(user, action, watch_id)
                return answers.action_requested(ctx, action, jobs)
