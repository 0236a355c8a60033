"""What people do in Slack, the payloads that the app then gets, and how it answers them."""

import asyncio
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from jobbot.core.clock import MINUTE, Clock
from jobbot.testing.slack import content
from jobbot.testing.slack.model import APP, BOT_USER, TEAM, TEAM_DOMAIN, Kind, Message
from jobbot.testing.slack.objects import message_json, view_json
from jobbot.testing.slack.socket_mode import NotAcknowledged, SocketMode
from jobbot.testing.slack.wire import Json, Refusal, walk
from jobbot.testing.slack.workspace import Workspace

REDELIVERY_WAITS = (0, MINUTE, 5 * MINUTE)
HOME_TIMEOUT = 10.0
KNOWN_EVENTS = ("app_mention", "app_home_opened", "message.im")

RESPONSE_URL_USES = 5
RESPONSE_URL_LIFETIME = 30 * MINUTE


class LiveWorkspace(Workspace):
    """A workspace whose people can reach the app.

    A command or a click raises NotAcknowledged where Slack would show an error.
    An event that is not acknowledged is sent again instead.
    """

    def __init__(self, clock: Clock, scopes: Iterable[str]) -> None:
        super().__init__(clock, scopes)
        self._sockets = SocketMode()
        self._responses = Responses(self)
        self.events = set(KNOWN_EVENTS)  # those that the app subscribes to
        self.observers.append(self._report_direct_message)

    async def command(self, user: str, channel: str, text: str) -> Message | None:
        self.require_scope("commands")
        team = self.users[user].team
        payload = {
            "command": "/jobstatus",
            "text": text,
            "user_id": user,
            "user_name": self.names[user],
            "channel_id": channel,
            "channel_name": self.names[channel],
            "team_id": team,
            "team_domain": TEAM_DOMAIN,
            **self.grid.id_field(team),
            "api_app_id": APP,
            "is_enterprise_install": str(self.grid.wide_install).lower(),
            "trigger_id": self.new_ts(),
            "response_url": self._responses.new_url(user, channel),
        }
        ack = await self._sockets.deliver("slash_commands", payload)
        if ack.get("response_type") == "in_channel":
            self.say(user, channel, f"/jobstatus {text}")
        if ack.get("text") or ack.get("blocks"):
            return self._responses.show(user, channel, ack)
        return None

    async def mention(
        self, user: str, channel: str, text: str, thread_ts: str | None = None, deliveries: int = 1
    ) -> Message:
        message = self.say(user, channel, f"<@{BOT_USER}> {text}".rstrip(), thread_ts)
        await self.report_mention(message, deliveries)
        return message

    async def report_mention(self, message: Message, deliveries: int = 1) -> None:
        """Send `app_mention` if the bot is a member. Slack sends none in direct conversations."""
        self.require_scope("app_mentions:read")
        channel = self.channels[message.channel]
        if channel.has_bot and channel.kind is not Kind.DIRECT:
            event = {"type": "app_mention", "channel": channel.id, "event_ts": message.ts}
            event["user_team"] = self.users[message.user].team
            await self._send_event(message_json(self, message) | event, message.user, deliveries)

    async def redeliver_direct_message(self, message: Message) -> None:
        await self._send_event(self._message_event(message), message.user)

    def _report_direct_message(self, message: Message) -> None:
        """Sends each post, edit and deletion in the bot's direct conversations, its own too."""
        if message.only_for or "im:history" not in self.scopes:
            return
        channel = self.channels[message.channel]
        if channel.has_bot and channel.kind is Kind.DIRECT:
            self.in_background(self._send_event(self._message_event(message), message.user))

    def _message_event(self, message: Message) -> Json:
        body = message_json(self, message)
        if message.deleted:
            body = {"subtype": "message_deleted", "previous_message": body, "ts": self.new_ts()}
        elif message.edits:
            body = {"subtype": "message_changed", "message": body, "ts": self.new_ts()}
        place = {"channel": message.channel, "channel_type": "im"}
        return body | place | {"type": "message", "event_ts": body["ts"]}

    async def open_home(self, user: str) -> Message | None:
        """Open App Home, and return it once the app has published or HOME_TIMEOUT has passed."""
        published = asyncio.Event()

        def observe(message: Message) -> None:
            if message is self.home(user):
                published.set()

        event = {"type": "app_home_opened", "user": user, "channel": self.bot_dm(user)}
        self.observers.append(observe)
        try:
            await self._send_event(event | {"tab": "home", "event_ts": self.new_ts()}, user)
            with suppress(TimeoutError):
                await asyncio.wait_for(published.wait(), HOME_TIMEOUT)
        finally:
            self.observers.remove(observe)
        return self.home(user)

    async def press(self, user: str, message: Message, label: str, nth: int = 0) -> None:
        """Presses the nth button with that label, and agrees to its dialog if it has one."""
        actions = [action for action in _actions(message) if action["text"]["text"] == label]
        if not 0 <= nth < len(actions):
            raise LookupError(f"There is no {label!r} button among {message.buttons}.")
        payload = self._interaction("block_actions", user)
        payload["actions"] = [actions[nth] | {"action_ts": self.new_ts()}]
        if message.channel:
            payload |= self._about(message) | {"container": _container(message)}
            payload["response_url"] = self._responses.new_url(user, message.channel, message)
        else:
            view = view_json(message)
            payload |= {"view": view, "container": {"type": "view", "view_id": view["id"]}}
        await self._sockets.deliver("interactive", payload)

    async def shortcut(self, user: str, message: Message, callback_id: str) -> None:
        self.require_scope("commands")
        payload = self._interaction("message_action", user) | self._about(message)
        payload |= {"callback_id": callback_id, "message_ts": message.ts}
        payload["action_ts"] = self.new_ts()
        payload["response_url"] = self._responses.new_url(user, message.channel)
        await self._sockets.deliver("interactive", payload)

    def _interaction(self, kind: str, user: str) -> Json:
        name, enterprise = self.names[user], self.grid.enterprise_of.get(TEAM)
        return {
            "type": kind,
            "api_app_id": APP,
            # These describe the installation, whoever the person is.
            "team": None if self.grid.wide_install else {"id": TEAM, "domain": TEAM_DOMAIN},
            "enterprise": {"id": enterprise} if enterprise else None,
            "is_enterprise_install": self.grid.wide_install,
            "user": {"id": user, "username": name, "name": name, "team_id": self.users[user].team},
            "trigger_id": self.new_ts(),
        }

    def _about(self, message: Message) -> Json:
        about = {"channel": {"id": message.channel, "name": self.names[message.channel]}}
        # Slack does not store an ephemeral message, so it cannot send one back.
        return about if message.only_for else about | {"message": message_json(self, message)}

    async def _send_event(self, event: Json, author: str, deliveries: int = 1) -> None:
        name = "message.im" if event["type"] == "message" else event["type"]
        if name not in self.events:
            return
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            **self.grid.id_field(TEAM),
            "is_ext_shared_channel": not self.grid.is_colleague(self.users[author].team),
            "api_app_id": APP,
            "event": event,
            "event_id": self.new_id("Ev"),
            "event_time": int(self.clock()),
            "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
        }
        for attempt in range(deliveries):
            if not await self._delivered(payload, attempt):
                self.in_background(self._redeliver(payload))
                return

    async def _redeliver(self, payload: Json) -> None:
        for attempt, wait in enumerate(REDELIVERY_WAITS, 1):
            await asyncio.sleep(wait)
            if await self._delivered(payload, attempt):
                return

    async def _delivered(self, payload: Json, attempt: int) -> bool:
        retry = {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
        try:
            await self._sockets.deliver("events_api", payload, **retry)
        except NotAcknowledged:
            return False
        return True


def _actions(message: Message) -> list[Json]:
    """Each button as a click reports it. Slack makes up the ids that the app left out."""
    return [
        {"block_id": block.get("block_id", f"b{index}"), "action_id": f"a{index}"}
        | {key: value for key, value in node.items() if key != "confirm"}
        for index, block in enumerate(message.blocks)
        for node in walk(block)
        if node.get("type") == "button"
    ]


def _container(message: Message) -> Json:
    return {
        "type": "message",
        "message_ts": message.ts,
        "channel_id": message.channel,
        "is_ephemeral": message.only_for is not None,
    } | ({"thread_ts": message.thread_ts} if message.thread_ts else {})


@dataclass
class ResponseUrl:
    """Lets the bot answer one person in one channel, whether or not it is a member."""

    user: str
    channel: str
    expires_at: float
    original: Message | None  # the message whose button was pressed
    uses: int = 0


class Responses:
    """Issues response URLs, and shows what the bot sends to them."""

    def __init__(self, slack: Workspace) -> None:
        self._slack = slack
        self._urls: dict[str, ResponseUrl] = {}

    def new_url(self, user: str, channel: str, original: Message | None = None) -> str:
        token = secrets.token_hex(12)
        expires_at = self._slack.clock() + RESPONSE_URL_LIFETIME
        self._urls[token] = ResponseUrl(user, channel, expires_at, original)
        return f"{self._slack.url}/respond/{token}"

    def receive(self, token: str, body: Json) -> None:
        url = self._urls.get(token)
        if url is None or self._slack.clock() > url.expires_at:
            raise Refusal("expired_url")
        if url.uses == RESPONSE_URL_USES:
            raise Refusal("used_url")
        url.uses += 1
        original = url.original
        if original and not original.deleted and body.get("replace_original") is not False:
            self._slack.edit(original, *content.text_and_blocks(self._slack, body))
        else:
            self.show(url.user, url.channel, body)

    def show(self, user: str, channel: str, body: Json) -> Message:
        text, blocks = content.text_and_blocks(self._slack, body)
        message = self._slack.draft(channel, text, blocks, thread_ts=body.get("thread_ts"))
        if body.get("response_type") == "in_channel":
            return self._slack.post(message)
        return self._slack.post_ephemeral(user, message)
