"""A press of one of our buttons."""

from dataclasses import dataclass
from typing import Self

from jobbot.core.watch import Asker
from jobbot.slack.api import Json
from jobbot.slack.render.buttons import Button


@dataclass(frozen=True)
class Press:
    """Who pressed which button, and where. On the Home tab, the asker has no channel."""

    button: Button
    value: str
    asker: Asker

    @classmethod
    def read(cls, body: Json, action: Json) -> Self:
        channel = (body.get("channel") or {}).get("id", "")
        message = body.get("message") or {}
        # The first message of a thread has a thread_ts too, but it stands in the channel.
        thread = (
            message.get("thread_ts", "") if message.get("thread_ts") != message.get("ts") else ""
        )
        asker = Asker(body["user"]["id"], channel, thread, body.get("response_url", ""))
        return cls(Button(action["action_id"]), action["value"], asker)
