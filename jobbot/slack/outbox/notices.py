"""Telling the asker, through their command's response URL, why no card appeared there."""

import logging
from dataclasses import replace

from jobbot.core.clock import MINUTE
from jobbot.core.errors import TryLater
from jobbot.core.watch import Watch
from jobbot.slack.api import SlackApi
from jobbot.slack.render import answers, updates
from jobbot.slack.render.blocks import Draft
from jobbot.slack.workspace import Workspace
from jobbot.store import Tables
from jobbot.tracker.threads import Threads

log = logging.getLogger(__name__)

RESPONSE_URL_LASTS = 30 * MINUTE


class Notices:
    """Private notices about a card that moved, or that cannot be posted."""

    def __init__(self, db: Tables, threads: Threads, api: SlackApi, workspace: Workspace) -> None:
        self._db, self._threads, self._api, self._workspace = db, threads, api, workspace

    async def card_posted(self, watch: Watch, ts: str) -> None:
        """Say where the thread is, if it is not where it was asked for."""
        if watch.response_url and watch.channel != watch.asked_in:
            ctx = self._workspace.render_context()
            await self._tell(watch, answers.moved(ctx, replace(watch, card_ts=ts)))

    async def cannot_post(self, watch_id: str, reason: str) -> None:
        """Say why there is no card. The URL is then forgotten, so that we say it only once."""
        watch = await self._db.watches.get(watch_id)
        if not (watch and watch.response_url):
            return
        expired = self._workspace.render_context().now - watch.created_at > RESPONSE_URL_LASTS
        if await self._tell(watch, updates.cannot_post(reason)) or expired:
            await self._threads.forget_response_url(watch_id)

    async def _tell(self, watch: Watch, draft: Draft) -> bool:
        try:
            await self._api.respond(watch.response_url, answers.private(draft))
        except TryLater as fault:
            log.warning("The asker of watch %s could not be told: %s", watch.id, fault)
            return False
        return True
