"""Deciding when a channel's waiting endings become one post."""

import secrets

from jobbot.core.clock import Clock
from jobbot.core.message import Fold, Urgency, WantedMessage
from jobbot.slack.outbox.composer import Composer
from jobbot.slack.outbox.failures import isolated
from jobbot.slack.render.fold import Ended, fold, how_many_fit
from jobbot.slack.workspace import Workspace
from jobbot.store import Store

BACKLOG = 20
MOST_FOLDED = 60


class Folding:
    """Replaces a channel's backlog of endings with one post that lists them."""

    def __init__(
        self, store: Store, composer: Composer, workspace: Workspace, clock: Clock
    ) -> None:
        self._store, self._composer = store, composer
        self._workspace, self._clock = workspace, clock

    async def fold(self, channel: str, *, already_folding: bool) -> bool:
        """Fold the channel's waiting endings if there are many. Returns whether it did.

        Once begun, folding goes on to the end of the backlog, or its last few endings would lag.
        """
        keys = await self._store.read.messages.foldable(channel, MOST_FOLDED)
        if len(keys) <= (1 if already_folding else BACKLOG):
            return False
        endings = await self._renderable(keys)
        if not endings:
            return False
        fitting = how_many_fit(self._workspace.render_context(), list(endings.values()))
        key = f"fold:{secrets.token_hex(8)}"
        async with self._store.transaction() as db:
            if folded := await db.messages.fold(list(endings)[:fitting], key):
                want = WantedMessage(key, channel, Fold(tuple(folded)), urgency=Urgency.MANY_JOBS)
                await db.messages.want(want, self._clock())
        return True

    async def _renderable(self, keys: list[str]) -> dict[str, Ended]:
        """The endings that a fold can show. Any other is put off, and later posted by itself."""
        endings = {}
        for key in keys:
            async with isolated(self._store, key, self._clock):
                (ended,) = await self._composer.endings([key])
                fold(self._workspace.render_context(), [ended])
                endings[key] = ended
        return endings
