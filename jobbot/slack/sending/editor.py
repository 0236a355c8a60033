"""Bringing posted messages up to date, within the one budget that all edits share."""

import asyncio
import logging
from dataclasses import replace
from functools import partial

from jobbot.background import Bucket, Crew, forever
from jobbot.core.alert import Alert
from jobbot.core.clock import Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.message import Message, replies_sharing
from jobbot.core.pacing import after_failures
from jobbot.slack.api import Refused, SlackApi
from jobbot.slack.sending import refusals
from jobbot.slack.sending.composer import Composer
from jobbot.store import Store, Topic

log = logging.getLogger(__name__)

AT_ONCE = 4
PATIENCE = 1.0  # with one slow edit, before the next is begun


class Editor:
    def __init__(
        self, store: Store, api: SlackApi, composer: Composer, under_way: set[str], clock: Clock
    ) -> None:
        self._store, self._api, self._composer, self._clock = store, api, composer, clock
        self._under_way = under_way
        self._bell = store.listen(Topic.SEND)
        self._edits = Crew[str](self._bell.ring)
        self._rate = Bucket(per_second=0.75, burst=8)  # Slack allows 50 or so a minute

    async def run(self) -> None:
        async with self._edits:
            await forever(self._step)

    async def _step(self) -> None:
        # Choose as late as possible: a card that has ended meanwhile goes first.
        await asyncio.sleep(self._rate.delay())
        messages, now = self._store.read.messages, self._clock()
        due = [key for key in await messages.due_edits(now, AT_ONCE) if key not in self._edits]
        if due and len(self._edits) < AT_ONCE:
            edit = self._edits.start(due[0], partial(self._edit, due[0]))
            await asyncio.wait([edit], timeout=PATIENCE)
        else:
            next_at = await messages.next_edit_after(now)
            await self._bell.wait(next_at and next_at - now)

    async def _edit(self, key: str) -> None:
        self._under_way.add(key)
        await self._update(key)
        self._under_way.discard(key)

    async def _update(self, key: str) -> None:
        message = await self._store.read.messages.get(key)
        if not (message and message.ts):
            return
        letter = await self._composer.compose(message)
        digest = message.shown_digest
        try:
            if letter and letter.draft.digest != digest:
                await self._rate.take()
                body = letter.body(key)
                await self._api.call("chat.update", channel=message.channel, ts=message.ts, **body)
                digest = letter.draft.digest
        except (TryLater, NeedsAdmin):
            await self._postpone(replace(message, failures=message.failures + 1))
            return
        except Refused as refusal:
            if plainer := refusals.next_form(message, refusal):
                await self._postpone(plainer)
            else:
                log.info("Message %s can no longer be edited: %s", key, refusal)
                await self._post_instead(message)
            return
        async with self._store.transaction() as db:
            await db.messages.mark_shown(message, digest, self._clock())

    async def _post_instead(self, message: Message) -> None:
        """The rest of a storm, and pictures that were copied late, must still be shown."""
        async with self._store.transaction() as db:
            if isinstance(message.content, Alert) and message.content.recovered_at is None:
                await db.messages.post_again(message.key)
                return
            await db.messages.mark_shown(message, message.shown_digest, self._clock())
            if watch := await db.watches.get(message.watch_id):
                for want in replies_sharing(message, watch, pictures=True):
                    await db.messages.want(want, self._clock())

    async def _postpone(self, message: Message) -> None:
        wait = after_failures(message.failures) if message.failures else 0
        async with self._store.transaction() as db:
            await db.messages.postpone(message, self._clock() + wait)
