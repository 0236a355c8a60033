"""Takes Slack's commands, messages, shortcuts and button presses, and sends their answers.

What a request changes is stored before the request is acknowledged, so a crash loses nothing.
If its commit is too slow for that, the acknowledgement says so.
"""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from jobbot.core.errors import CommitInDoubt, Mistake, StoreUnavailable
from jobbot.core.secrets import Scrubber
from jobbot.core.watch import Asker
from jobbot.net.name_refresher import NameRefresher
from jobbot.runtime import metrics
from jobbot.slack.api import Json, SlackApi
from jobbot.slack.handlers.answerer import Answerer
from jobbot.slack.handlers.commands import Handlers
from jobbot.slack.handlers.membership import Membership, Origin
from jobbot.slack.handlers.press import Press
from jobbot.slack.render import answers
from jobbot.slack.render.blocks import Block, Draft, divider
from jobbot.slack.render.buttons import Button
from jobbot.slack.render.phrases import COMMAND
from jobbot.slack.workspace import Workspace
from jobbot.store import before_commit
from jobbot.tracker import Tracker
from jobbot.tracker.queues import Queues

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[Draft | None]]
Send = Callable[[Draft], None]

WORK_WITHIN = 2.4  # work that has not reached its commit by then is undone
ACK_WITHIN = 2.5  # Slack gives up after 3 s
# Slack closes the socket on a frame over 20,480 bytes. The envelope takes under 200 of them.
LARGEST_ACK = 20_480 - 200
NEW_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast")  # not edits, deletions or notices
NOT_STORED = "I couldn't do that, because my database is busy or full. Please try again."
STILL_STORING = "My database is slow, and is still saving that. If nothing follows, ask again."
IN_DOUBT = "My database did not say whether it saved that. If nothing follows, ask again."
BROKEN = "Something went wrong on my side, and is in my log. Please try again."
OUTSIDER = "I only work for members of the workspace or organization where I am installed."


class Listeners:
    """Bolt's listeners. Each finds who asked and where, and calls a handler."""

    def __init__(
        self,
        tracker: Tracker,
        api: SlackApi,
        workspace: Workspace,
        names: NameRefresher,
        scrubber: Scrubber,
        queues: Queues,
    ) -> None:
        self._api, self._workspace, self._scrubber = api, workspace, scrubber
        self._tracker, self._policy = tracker, tracker.policy
        self._answerer = Answerer(api)
        self._handlers = Handlers(tracker, workspace, names, scrubber, queues, self._answerer)
        self._membership = Membership(api, workspace.identity)
        self._being_handled: set[str] = set()
        self.background = self._answerer.background  # answers that are being sent after their ack

    def bolt_app(self, signing_secret: str) -> AsyncApp:
        identity = self._workspace.identity

        # Without this, Bolt would call auth.test while a request waits for its ack.
        async def authorize() -> AuthorizeResult:
            return AuthorizeResult(
                enterprise_id=identity.enterprise,
                team_id=identity.team,
                bot_id=identity.bot,
                bot_user_id=identity.bot_user,
                bot_token=self._api.client.token,
            )

        quiet = logging.getLogger("slack_bolt.jobbot")
        quiet.setLevel(logging.ERROR)  # its warnings quote whole payloads
        app = AsyncApp(
            name=quiet.name,  # Bolt copies `quiet`'s level onto the logger of this name
            logger=quiet,
            client=self._api.client,
            authorize=authorize,
            signing_secret=signing_secret,
            process_before_response=True,
        )
        app.command(COMMAND)(self._command)
        app.event("app_mention")(self._message)
        app.event("message")(self._direct_message)
        app.event("app_home_opened")(self._home)
        app.message_shortcut("watch_job")(self._shortcut)
        app.action(re.compile(f"^({'|'.join(Button)})$"))(self._button)
        return app

    async def _command(self, ack: AsyncAck, body: Json) -> None:
        asker = Asker(body["user_id"], body["channel_id"], response_url=body["response_url"])
        self._workspace.note_name(asker.user, body.get("user_name", ""))
        work = partial(self._handlers.typed, asker, self._scrubber.text(body.get("text", "")))
        send_late = partial(self._answerer.to_request, asker)
        draft = await self._answer_in_time(Origin.of_command(body), asker, work, send_late)
        if draft is None:
            await ack()
            return
        # A public answer also posts what was typed. In a direct message, that could run it again.
        for_all = draft.for_all and not asker.channel.startswith("D")
        answer = answers.for_command(draft, for_all=for_all)
        if len(json.dumps(answer)) <= LARGEST_ACK:  # escaped to ASCII, as the SDK sends it
            await ack(**answer)
        else:
            await ack()
            self._answerer.to_url(asker.response_url, answer)

    async def _direct_message(self, body: Json, event: Json) -> None:
        is_new = event.get("subtype") in NEW_MESSAGE_SUBTYPES
        if event.get("channel_type") == "im" and is_new and not event.get("bot_id"):
            await self._message(body, event)

    async def _message(self, body: Json, event: Json) -> None:
        """Take a mention or a direct message as a command, once however often it is delivered."""
        if not event.get("user"):
            return
        text = self._scrubber.text(event.get("text", ""))
        # Editing a message sends its mention again, so the words are part of the key.
        receipt = f"{event['channel']}:{event['ts']}:{text}"
        while receipt in self._being_handled:  # no ack yet: the first delivery may still fail
            await asyncio.sleep(0.1)
        self._being_handled.add(receipt)
        try:
            if await self._tracker.was_handled(receipt):
                return
            asker = Asker(event["user"], event["channel"], event.get("thread_ts") or event["ts"])
            # The answer is read where the message stands, and a new watch lives in its thread.
            reader = replace(asker, thread=event.get("thread_ts") or "")
            work = self._work_for(asker, text, is_reply=asker.thread != event["ts"])
            draft = await self._answer(Origin.of_event(body), reader, work)
            if draft == Draft.of(NOT_STORED):
                raise StoreUnavailable("a message was not stored")  # no ack, so it comes again
            await self._tracker.mark_handled(receipt)
        finally:
            self._being_handled.remove(receipt)
        if draft:
            self._answerer.to_message(reader, draft)

    def _work_for(self, asker: Asker, text: str, *, is_reply: bool) -> Work:
        mention = rf"<@{self._workspace.identity.bot_user}[^>]*>[:,]?"
        parts = re.split(mention, text, maxsplit=1)
        handler = self._handlers.mentioned if len(parts) == 2 else self._handlers.typed
        return partial(handler, asker, *parts, is_reply=is_reply)

    async def _shortcut(self, ack: AsyncAck, body: Json) -> None:
        message = body["message"]
        thread = message.get("thread_ts") or message["ts"]
        asker = Asker(body["user"]["id"], body["channel"]["id"], thread, body["response_url"])
        reader = replace(asker, thread="" if thread == message["ts"] else thread)
        work = partial(self._handlers.watch_message, asker, message)
        await self._respond(ack, body, reader, work, partial(self._answerer.to_request, reader))

    async def _button(self, ack: AsyncAck, body: Json, action: Json) -> None:
        press = Press.read(body, action)
        send: Send = partial(self._answerer.to_request, press.asker)
        if not press.asker.channel:
            send = partial(self._answer_on_home, press.asker.user, Origin.of_interaction(body))
        asker = replace(press.asker, channel="")  # none to check: the card may be in a DM by now
        await self._respond(ack, body, asker, partial(self._handlers.pressed, press), send)

    async def _home(self, body: Json, event: Json) -> None:
        if event.get("tab") == "home":
            await self._show_home(event["user"], Origin.of_event(body), [])

    def _answer_on_home(self, user: str, origin: Origin, draft: Draft) -> None:
        """Home has no response URL, so an answer stands at the top of it."""
        if draft.replaces:
            self._answerer.to_home(user, draft.blocks)
        else:
            self._answerer.start(partial(self._show_home, user, origin, draft.blocks))

    async def _show_home(self, user: str, origin: Origin, answer: list[Block]) -> None:
        try:
            is_colleague = await self._membership.is_colleague(user, origin)
            home = await self._handlers.home(user) if is_colleague else Draft.of(OUTSIDER)
        except Mistake as mistake:
            home = answers.mistake(self._workspace.render_context(), mistake)
        except StoreUnavailable:
            home = Draft.of(NOT_STORED)
        above = [*answer, divider()] if answer and answer != home.blocks else []
        self._answerer.to_home(user, above + home.blocks)

    async def _respond(
        self, ack: AsyncAck, body: Json, asker: Asker, work: Work, send: Send
    ) -> None:
        """Answer a shortcut or a button press, whose ack can hold no answer."""
        draft = await self._answer_in_time(Origin.of_interaction(body), asker, work, send)
        await ack()
        if draft:
            send(draft)

    async def _answer_in_time(
        self, origin: Origin, asker: Asker, work: Work, send_late: Send
    ) -> Draft | None:
        """The answer for the ack. If a commit outlasts that, the real one is sent later."""
        answering = asyncio.create_task(self._answer(origin, asker, work))
        await asyncio.wait([answering], timeout=ACK_WITHIN)
        if answering.done():
            return answering.result()

        async def answer_late() -> None:
            if draft := await answering:
                send_late(draft)

        self._answerer.start(answer_late)
        return Draft.of(STILL_STORING)

    async def _answer(self, origin: Origin, asker: Asker, work: Work) -> Draft | None:
        """Check who is asking, and do the work. An error becomes an answer."""
        try:
            async with asyncio.timeout(WORK_WITHIN) as deadline:
                if not await self._membership.is_colleague(asker.user, origin):
                    return Draft.of(OUTSIDER)
                self._policy.admit(asker)
                # A commit cannot be called off, so we wait for it however long it takes.
                with before_commit(partial(deadline.reschedule, None)):
                    return await work()
        except Mistake as mistake:
            return answers.mistake(self._workspace.render_context(asker), mistake)
        except CommitInDoubt as error:
            log.error("A request may not have been stored: %s", error)
            return Draft.of(IN_DOUBT)
        except (StoreUnavailable, TimeoutError) as error:
            log.error("A request could not be stored: %s", str(error) or "timed out")
            return Draft.of(NOT_STORED)
        except Exception:
            metrics.BUGS.inc()
            log.exception("A request failed")
            return Draft.of(BROKEN)
