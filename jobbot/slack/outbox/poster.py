"""Posts each message once, although Slack has no idempotency key.

We commit that a post is under way, post it with its key, then store its ts. If anything breaks in
between, the post is in doubt, and we search Slack's history for its key before we post again.
"""

import logging
from dataclasses import replace

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.message import Files, Fold, Message, Results
from jobbot.core.pacing import after_failures
from jobbot.core.watch import Watch
from jobbot.runtime import metrics
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import steady_time
from jobbot.slack.api import FORBIDS_FILES, Refused, SlackApi, UnknownRefusal
from jobbot.slack.outbox.composer import Composer, Post
from jobbot.slack.outbox.failures import next_form
from jobbot.slack.outbox.post_lookup import PostLookup
from jobbot.slack.render import answers, job_answers, updates
from jobbot.slack.render.blocks import Draft
from jobbot.slack.render.outputs import Simplification
from jobbot.slack.workspace import Workspace
from jobbot.store import Store
from jobbot.tracker.threads import Threads

log = logging.getLogger(__name__)

LOOKUPS = 2  # a post takes a moment to appear in history, so one empty read proves nothing
FIRST_LOOKUP_DELAY = 1.5
NEXT_LOOKUP_DELAY = 4.0
LONGEST_UNCHECKED = 2.0  # after a longer pause, another replica may have made the post
HISTORY_FAILURES = 8  # a few minutes' worth; then we check whether only history is failing
LAST_TRIES = 4
LONGEST_BACK_OFF = 30.0
NOWHERE_TO_POST = 5 * MINUTE  # the wait when neither the channel nor the owner can be reached
FAILURES_BEFORE_NOTICE = 5  # then the asker hears why there is no card
# Failures in a row with an unknown error code before we try a plainer form, and another place.
# Such a code may be temporary.
UNKNOWN_FOR_MINUTES = 10
UNKNOWN_FOR_AN_HOUR = 120

RESPONSE_URL_LASTS = 30 * MINUTE


class Poster:
    """Takes a message one step towards being posted."""

    def __init__(
        self,
        store: Store,
        threads: Threads,
        api: SlackApi,
        workspace: Workspace,
        composer: Composer,
        post_lookup: PostLookup,
        clock: Clock,
    ) -> None:
        self._store, self._threads, self._api, self._clock = store, threads, api, clock
        self._workspace, self._composer, self._post_lookup = workspace, composer, post_lookup

    async def advance(self, message: Message, rate: Bucket) -> bool:
        """Take the message's next step. Returns False if Slack itself seems to be failing."""
        began = steady_time()
        try:
            if message.may_have_arrived and message.lookups < LOOKUPS:
                await self._look_up(message)
            elif (post := await self._composer.compose(message)) is None:
                await self._give_up(message)
            elif await self._record_sending(message, post):
                await rate.take()
                if steady_time() - began > LONGEST_UNCHECKED:
                    await self._store.check_lease()
                await self._send(message, post)
        except (TryLater, NeedsAdmin) as fault:
            log.warning("Message %s is waiting: %s", message.key, fault)
            await self._try_later(message, fault)
            lasts = isinstance(fault, NeedsAdmin) or message.failures + 1 >= FAILURES_BEFORE_NOTICE
            if message.is_card and lasts:
                await self._say_why_no_card(message.watch_id, _reason(fault))
            return isinstance(fault, TryLater) and fault.after is not None
        return True

    async def _look_up(self, message: Message) -> None:
        try:
            copies = await self._copies_of(message)
        except GiveUp:
            # History cannot be read here. Post again, since a duplicate is better than a loss.
            await self._postpone(replace(message, lookups=LOOKUPS), 0)
            return
        if copies:
            await self._confirm(message, copies[0])
        else:
            message = replace(message, lookups=message.lookups + 1)
            await self._postpone(message, NEXT_LOOKUP_DELAY if message.lookups < LOOKUPS else 0)

    async def _copies_of(self, message: Message) -> list[str]:
        """Search history. Raises GiveUp if that keeps failing while the rest of Slack works."""
        if message.failures < HISTORY_FAILURES:
            return await self._post_lookup.copies_of(message)
        for _ in range(LAST_TRIES):
            await self._api.call("auth.test")
            try:
                return await self._post_lookup.copies_of(message)
            except TryLater as fault:
                if fault.after:
                    raise
        await self._api.call("auth.test")
        raise GiveUp("history keeps failing")

    async def _record_sending(self, message: Message, post: Post) -> bool:
        """Commit that the post is under way. False if a new file means composing it again."""
        async with self._store.transaction() as db:
            if progress := message.copy_progress:
                if await db.messages.copy_progress(message.key) != progress:
                    return False
                progress = replace(progress, carried=post.pictures)
                await db.messages.set_copy_progress(message.key, progress)
            lookup_at = self._clock() + FIRST_LOOKUP_DELAY
            await db.messages.mark_sending(message, post.thread_ts, post.draft.digest, lookup_at)
            if message.lookup_after:  # an earlier post may yet turn up
                await db.messages.request_cleanup(message.key, self._clock())
        return True

    async def _send(self, message: Message, post: Post) -> None:
        try:
            reply = await self._api.write(
                "chat.postMessage",
                channel=message.channel,
                unfurl_links=post.draft.shares_files,
                unfurl_media=post.draft.shares_files,
                **({"thread_ts": post.thread_ts} if post.thread_ts else {}),
                **post.body(message.key),
            )
        except (Refused, UnknownRefusal) as refusal:
            await self._handle_refusal(message, post, refusal)
        except TryLater as fault:
            if fault.unsent:
                raise
            raise _InDoubt(str(fault)) from None
        else:
            await self._confirm(message, reply["ts"])

    async def _confirm(self, message: Message, ts: str) -> None:
        before = await self._threads.posted(message, ts)
        if isinstance(message.content, Results | Fold) and not message.folded_into:
            metrics.POST_DELAY.observe(self._clock() - message.created_at)
        if before and before.response_url and before.channel != before.asked_in:
            ctx = self._workspace.render_context()
            await self._tell_asker(before, job_answers.moved(ctx, replace(before, card_ts=ts)))

    async def _handle_refusal(
        self, message: Message, post: Post, refusal: Refused | UnknownRefusal
    ) -> None:
        """Try the first that applies: join, simplify, wait, move the thread, or give up."""
        is_unknown = isinstance(refusal, UnknownRefusal)
        if is_unknown and message.failures < UNKNOWN_FOR_MINUTES:
            raise refusal
        may_join = refusal.code == "not_in_channel" and post.begins_a_thread
        watch = post.watch if post.watch and post.watch.mentions else None
        has_another_way = message.is_fold or (watch and message.failures >= UNKNOWN_FOR_AN_HOUR)
        if may_join and await self._join(message):
            wait = after_failures(message.failures) if message.failures else 0
            await self._postpone(replace(message, failures=message.failures + 1), wait)
        elif plainer := next_form(message, refusal):
            await self._postpone(plainer, 0 if is_unknown else plainer.failures)
        elif isinstance(message.content, Fold) and _can_drop_pictures(message, message.content):
            await self._postpone(replace(message, simplification=Simplification.NO_IMAGES), 0)
        elif is_unknown and not has_another_way:
            log.warning("Message %s is waiting: %s", message.key, refusal)
            in_full = replace(message, simplification=0, failures=message.failures + 1)
            await self._postpone(in_full, LONGEST_BACK_OFF)
        elif watch and not await self._links_will_do(message, refusal.code):
            await self._move(message, watch, str(refusal))
        else:
            log.warning(
                "Message %s cannot be posted in %s: %s", message.key, message.channel, refusal
            )
            await self._give_up(message)

    async def _join(self, message: Message) -> bool:
        try:
            return await self._workspace.join(message.channel)
        except UnknownRefusal:
            if message.failures < UNKNOWN_FOR_MINUTES:
                raise
            return False

    async def _links_will_do(self, message: Message, code: str) -> bool:
        """Whether the channel forbids these files, but their ending already links to them all."""
        if code != FORBIDS_FILES or not isinstance(message.content, Files):
            return False
        ending = await self._store.read.messages.get(message.parent)
        if not (ending and isinstance(ending.content, Results)):
            return False
        return all(output.url for *_, output in ending.content.outputs)

    async def _give_up(self, message: Message) -> None:
        async with self._store.transaction() as db:
            await db.messages.give_up(message, self._clock())

    async def _move(self, message: Message, watch: Watch, why: str) -> None:
        """Move the thread to its people's direct messages, or wait if that is not possible."""
        direct = {}
        for user in watch.mentions:
            try:
                direct[user] = await self._workspace.direct_channel(user)
            except Refused as refusal:
                why = str(refusal)
        if direct and (watch.channel not in direct.values() or watch.thread):
            await self._threads.move(watch.id, direct)
            return
        log.warning("Message %s can reach neither its channel nor its owner: %s", message.key, why)
        await self._postpone(replace(message, failures=1, simplification=0), NOWHERE_TO_POST)
        reason = f"I can post neither here nor in a direct message to you. {why}."
        await self._say_why_no_card(watch.id, reason)

    async def _try_later(self, message: Message, fault: TryLater | NeedsAdmin) -> None:
        if isinstance(fault, TryLater) and fault.after is not None:
            await self._postpone(message, 0)  # the channel's next turn waits for the Retry-After
            return
        if isinstance(fault, _InDoubt):
            # Our copy was read before the post, and would record it as not sent.
            message = await self._store.read.messages.get(message.key) or message
        failures = message.failures + 1
        wait = max(after_failures(failures, LONGEST_BACK_OFF), FIRST_LOOKUP_DELAY)
        await self._postpone(replace(message, failures=failures), wait)

    async def _postpone(self, message: Message, seconds: float) -> None:
        async with self._store.transaction() as db:
            await db.messages.postpone(message, self._clock() + seconds)

    async def _say_why_no_card(self, watch_id: str, reason: str) -> None:
        """Tell the asker once: their response URL is then forgotten."""
        watch = await self._store.read.watches.get(watch_id)
        if not (watch and watch.response_url):
            return
        expired = self._clock() - watch.created_at > RESPONSE_URL_LASTS
        if await self._tell_asker(watch, updates.cannot_post(reason)) or expired:
            await self._threads.forget_response_url(watch_id)

    async def _tell_asker(self, watch: Watch, draft: Draft) -> bool:
        """Send a private notice through the command's response URL. False if that failed."""
        try:
            await self._api.respond(watch.response_url, answers.private(draft))
        except TryLater as fault:
            log.warning("The asker of watch %s could not be told: %s", watch.id, fault)
            return False
        return True


def _can_drop_pictures(message: Message, fold: Fold) -> bool:
    return bool(fold.pictures) and not message.simplification


def _reason(fault: TryLater | NeedsAdmin) -> str:
    if isinstance(fault, NeedsAdmin):
        return f"An admin can mend this: {fault}"
    return f"My posts keep failing: {fault}."


class _InDoubt(TryLater):
    """Slack may have taken the post."""
