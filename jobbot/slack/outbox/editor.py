"""Brings posted messages up to date, within the one budget that all edits share."""

import asyncio
import logging
from dataclasses import replace
from functools import partial

from jobbot.core.alert import Alert
from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.message import Message, StreamText, Urgency
from jobbot.core.message_states import POSTED
from jobbot.core.pacing import LONGEST_GAP, after_failures
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import KeyedTasks, forever
from jobbot.slack.api import Refused, SlackApi, UnknownRefusal
from jobbot.slack.outbox.composer import Composer, Post
from jobbot.slack.outbox.failures import isolated, next_form
from jobbot.store import Store, Topic

log = logging.getLogger(__name__)

AT_ONCE = 4
FINAL_IN_A_ROW = 3  # then one other edit, so that none waits for ever
SLOW_EDIT = 1.0  # seconds that we wait for one edit before we begin the next


class Editor:
    """Edits each posted message that has a newer version.

    Final states go first. Alerts, open cards and routine messages take turns with what is left.
    """

    def __init__(
        self, store: Store, api: SlackApi, composer: Composer, under_way: set[str], clock: Clock
    ) -> None:
        self._store, self._api, self._composer, self._clock = store, api, composer, clock
        self._under_way = under_way
        self._wakeup = store.listen(Topic.SEND)
        self._edits = KeyedTasks[str](self._wakeup.notify)
        self._rate = Bucket(per_second=0.75, burst=8)  # Slack allows 50 or so a minute
        self._in_turn = [Urgency.MANY_JOBS, Urgency.CARD, Urgency.ROUTINE]
        self._final_in_a_row = 0

    async def run(self) -> None:
        async with self._edits:
            await forever(self._step)

    async def _step(self) -> None:
        # Choose as late as possible: a card that has ended meanwhile goes first.
        await asyncio.sleep(self._rate.delay())
        now = self._clock()
        if len(self._edits) < AT_ONCE and (key := await self._take_turn(now)):
            edit = self._edits.start(key, partial(self._edit, key))
            await asyncio.wait([edit], timeout=SLOW_EDIT)
        else:
            next_at = await self._store.read.message_queues.next_edit_after(now)
            await self._wakeup.wait(next_at and next_at - now)

    async def _take_turn(self, now: float) -> str | None:
        """The key of the message to edit next, if any is due."""
        order = self._in_turn.copy()
        order.insert(0 if self._final_in_a_row < FINAL_IN_A_ROW else len(order), Urgency.ENDING)
        for urgency in order:
            due = await self._store.read.message_queues.due_edits(urgency, now, AT_ONCE)
            if key := next((key for key in due if key not in self._edits), None):
                if urgency is Urgency.ENDING:
                    self._final_in_a_row += 1
                else:
                    self._final_in_a_row = 0
                    self._in_turn.remove(urgency)
                    self._in_turn.append(urgency)
                return key
        return None

    async def _edit(self, key: str) -> None:
        self._under_way.add(key)
        async with isolated(self._store, key, self._clock):
            await self._update(key)
        self._under_way.discard(key)

    async def _update(self, key: str) -> None:
        message = await self._store.read.messages.get(key)
        if not (message and message.state is POSTED):
            return
        post = await self._composer.compose(message)
        digest = message.shown_digest
        try:
            if post and post.draft.digest != digest:
                await self._rate.take()
                body = post.body(key)
                # Unlike a post, an edit would otherwise have its text parsed as if typed.
                await self._api.write(
                    "chat.update", channel=message.channel, ts=message.ts, parse="none", **body
                )
                digest = post.draft.digest
        except (TryLater, NeedsAdmin) as fault:
            log.warning("The edit of message %s is waiting: %s", key, fault)
            # An unknown code may last, and must not use up the budget that all edits share.
            longest = MINUTE if isinstance(fault, UnknownRefusal) else LONGEST_GAP
            await self._postpone(replace(message, failures=message.failures + 1), longest)
            return
        except Refused as refusal:
            if plainer := next_form(message, refusal):
                await self._postpone(plainer)
                return
            log.info("Message %s can no longer be edited: %s", key, refusal)
            if _must_be_shown(message, post):
                async with self._store.transaction() as db:
                    await db.messages.post_again(message)
                return
        async with self._store.transaction() as db:
            await db.messages.mark_edited(message, digest, self._clock())
            if message.copy_progress and message.copy_progress.done:
                await db.messages.follow_up(key, self._clock())

    async def _postpone(self, message: Message, longest: float = LONGEST_GAP) -> None:
        wait = after_failures(message.failures, longest) if message.failures else 0
        async with self._store.transaction() as db:
            await db.messages.postpone_edit(message, self._clock() + wait)


def _must_be_shown(message: Message, post: Post | None) -> bool:
    """Whether a message that can no longer be edited is to be posted anew."""
    if isinstance(message.content, StreamText):  # the ending does not repeat its text
        return bool(post and post.watch and not post.watch.open)
    return isinstance(message.content, Alert) and message.content.recovered_at is None
