"""Answers to a command or a click: in its ack, or later through its response URL."""

import secrets
from dataclasses import dataclass

from jobbot.core.clock import MINUTE
from jobbot.testing.slack import content
from jobbot.testing.slack.model import Message
from jobbot.testing.slack.wire import Json, Refusal, flag
from jobbot.testing.slack.workspace import Workspace

MOST_USES = 5
LIFETIME = 30 * MINUTE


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
        expires_at = self._slack.clock() + LIFETIME
        self._urls[token] = ResponseUrl(user, channel, expires_at, original)
        return f"{self._slack.url}/respond/{token}"

    def receive(self, token: str, body: Json) -> None:
        url = self._urls.get(token)
        if url is None or self._slack.clock() > url.expires_at:
            raise Refusal("expired_url")
        if url.uses == MOST_USES:
            raise Refusal("used_url")
        url.uses += 1
        original = url.original
        if original and not original.deleted and flag(body, "delete_original"):
            self._slack.delete(original)
        elif original and not original.deleted and body.get("replace_original") is not False:
            self._slack.edit(original, *content.text_and_blocks(self._slack, body))
        else:
            self.show(url.user, url.channel, body)

    def show(self, user: str, channel: str, body: Json) -> Message:
        text, blocks = content.text_and_blocks(self._slack, body)
        message = self._slack.draft(channel, text, blocks, thread_ts=body.get("thread_ts"))
        if body.get("response_type") == "in_channel":
            return self._slack.post(message)
        return self._slack.post_ephemeral(user, message)
