"""The outbox's loops. Each channel has its own queue, so a failing one holds up no other."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from jobbot.core.clock import Clock
from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.message import Fold, Message, SlackFile, Urgency, WantedMessage
from jobbot.core.pacing import after_failures
from jobbot.core.watch_rules import COPY_WAIT
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import KeyedTasks, forever
from jobbot.slack.api import SlackApi
from jobbot.slack.outbox.composer import Composer
from jobbot.slack.outbox.editor import Editor
from jobbot.slack.outbox.failures import isolated
from jobbot.slack.outbox.post_lookup import DuplicateCleanup, PostLookup
from jobbot.slack.outbox.poster import Poster
from jobbot.slack.render.fold import Ended, Pictures, fold, how_many_fit
from jobbot.slack.workspace import Workspace
from jobbot.store import Store, Topic
from jobbot.tracker.threads import Threads

CHANNELS_AT_ONCE = 50
LONGEST_VISIBILITY_PAUSE = 8.0
TIME_TO_LAND = 10.0  # for a call that was on its way when we lost the lease

BACKLOG = 20  # more waiting endings than this are folded
FEWEST_FOLDED, MOST_FOLDED = 5, 60


@dataclass
class ChannelQueue:
    """What we remember about posting in one channel."""

    rate: Bucket = field(default_factory=lambda: Bucket(per_second=1, burst=3))
    failures: int = 0
    folding: bool = False

    async def back_off(self, *, went_well: bool) -> None:
        """Pause after repeated failures. In an outage, each try is a post to look up later."""
        self.failures = 0 if went_well else self.failures + 1
        if self.failures > 1:
            await asyncio.sleep(after_failures(self.failures - 1))


class Sender:
    """Posts, edits and cleans up, for as long as this process holds the sending lease."""

    def __init__(
        self, store: Store, threads: Threads, api: SlackApi, workspace: Workspace, clock: Clock
    ) -> None:
        self._store, self._threads, self._workspace, self._clock = store, threads, workspace, clock
        self._api = api
        composer = self._composer = Composer(store.read, workspace)
        post_lookup = PostLookup(api, workspace.identity, clock)
        self._poster = Poster(store, threads, api, workspace, composer, post_lookup, clock)
        self._cleanup = DuplicateCleanup(store, api, post_lookup, clock)
        self._under_way: set[str] = set()  # keys of the messages being posted or edited
        self._editor = Editor(store, api, composer, self._under_way, clock)
        self._wakeup = store.listen(Topic.SEND)
        self._visibility_wakeup = store.listen(Topic.VISIBILITY)
        self._visibility_failures = 0
        self._queues = defaultdict[str, ChannelQueue](ChannelQueue)
        self._posting = KeyedTasks[str](self._wakeup.notify)

    async def run(self) -> None:
        async with self._posting, asyncio.TaskGroup() as loops:
            for step in self._dispatch, self._learn_visibility, self._cleanup.step:
                loops.create_task(forever(step))
            loops.create_task(self._editor.run())

    async def have_last_posts_checked(self) -> None:
        """Ask the new lease holder to check our last calls, which Slack may have taken late."""
        for key in list(self._under_way):
            async with self._store.transaction() as db:
                await db.messages.recheck(key, self._clock() + TIME_TO_LAND)
            self._under_way.discard(key)

    async def _dispatch(self) -> None:
        """Start one post in each channel that has one due and is within its rate."""
        due = await self._store.read.message_queues.channels_to_post_in()
        now, waits = self._clock(), []
        for channel, due_at in due:
            if channel in self._posting or len(self._posting) >= CHANNELS_AT_ONCE:
                continue
            wait = max(due_at - now, self._queues[channel].rate.delay())
            if wait > 0:
                waits.append(wait + 0.001)
            else:
                self._posting.start(channel, partial(self._post_next, channel))
        await self._wakeup.wait(min(waits, default=None))

    async def _post_next(self, channel: str) -> None:
        """One turn of a channel: fold its backlog, advance its next message, and back off."""
        # Waiting comes first, so that a post follows its record at once and is seldom in doubt.
        await self._api.wait_out_limit("chat.postMessage", channel)
        queue, stored = self._queues[channel], self._store.read.message_queues
        message = await stored.next_post(channel, self._clock())
        if not (message and message.is_fold):
            queue.folding = await self._fold(channel, already_folding=queue.folding)
            if queue.folding:
                message = await stored.next_post(channel, self._clock())
        if message:
            went_well = await self._advance(message, queue.rate)
            await queue.back_off(went_well=went_well)

    async def _advance(self, message: Message, rate: Bucket) -> bool:
        self._under_way.add(message.key)
        went_well = True  # a fault in one message says nothing about Slack
        async with isolated(self._store, message.key, self._clock):
            went_well = await self._poster.advance(message, rate)
        self._under_way.discard(message.key)
        return went_well

    async def _fold(self, channel: str, *, already_folding: bool) -> bool:
        """Replace the channel's waiting endings with one post, if there are many. True if so.

        Once begun, folding goes on to the end of the backlog, or its last few endings would lag.
        An ending is left until it has its pictures for the fold to show.
        """
        keys = await self._store.read.message_queues.foldable(channel, MOST_FOLDED)
        if len(keys) <= (1 if already_folding else BACKLOG):
            return False
        ready = await self._ready(keys)
        if len(ready) < min(len(keys), FEWEST_FOLDED):
            return True
        endings = await self._renderable(list(ready))
        if not endings:
            return False

        def pictures(keys: Iterable[str]) -> Pictures:
            return {str(endings[key][1].key): ready[key] for key in keys if ready[key]}

        ctx = self._workspace.render_context()
        fitting = how_many_fit(ctx, list(endings.values()), pictures(endings))
        key = f"fold:{secrets.token_hex(8)}"
        async with self._store.transaction() as db:
            if folded := await db.messages.fold(list(endings)[:fitting], key):
                content = Fold(tuple(folded), pictures(folded))
                want = WantedMessage(key, channel, content, urgency=Urgency.MANY_JOBS)
                await db.messages.want(want, self._clock())
        return True

    async def _ready(self, keys: list[str]) -> dict[str, tuple[SlackFile, ...]]:
        """The endings that no longer wait for pictures, each with those for a fold to show."""
        ready, now = {}, self._clock()
        for key in keys:
            if message := await self._store.read.messages.get(key):
                may_wait = 0 <= now - message.created_at < COPY_WAIT
                if not (may_wait and message.awaits_pictures):
                    ready[key] = message.first_sight
        return ready

    async def _renderable(self, keys: list[str]) -> dict[str, Ended]:
        """The endings that a fold can show. Any other is put off, and later posted by itself."""
        endings = {}
        for key in keys:
            async with isolated(self._store, key, self._clock):
                (ended,) = await self._composer.endings([key])
                fold(self._workspace.render_context(), [ended])
                endings[key] = ended
        return endings

    async def _learn_visibility(self) -> None:
        """Learn which threads are public. No post waits for this: until then they are private."""
        unanswered = False
        for channel in await self._store.read.watches.channels_of_unknown_visibility():
            try:
                public = await self._workspace.is_public(channel)
            except (TryLater, NeedsAdmin):
                unanswered = True
            else:
                await self._threads.set_visibility(channel, public=public)
            self._visibility_wakeup.notify()
        # The pause comes after all channels, so that one channel's fault holds up no other.
        self._visibility_failures = self._visibility_failures + 1 if unanswered else 0
        if unanswered:
            await asyncio.sleep(after_failures(self._visibility_failures, LONGEST_VISIBILITY_PAUSE))
        await self._visibility_wakeup.wait()
