"""How a script names a channel or a person: by id, by `#name` or by e-mail address."""

import re
from typing import Protocol

from jobbot.core.watch import Asker

CHANNEL_ID = "[CGD][A-Z0-9]{2,30}"
USER_ID = "[UW][A-Z0-9]{2,30}"
# Slack's names have no capitals, so the # may be left out. A shell or a URL would swallow it.
CHANNEL_NAME = r"#[^\s#]{1,80}|[^\s#A-Z]{1,80}"
EMAIL = r"[^\s@]{1,64}@[^\s@]{1,255}"


def is_channel_name(channel: str) -> bool:
    return bool(channel) and not re.fullmatch(CHANNEL_ID, channel)


def is_email(user: str) -> bool:
    return "@" in user


def ids_in(asker: Asker) -> Asker:
    """The asker, without the parts that are names."""
    user = "" if is_email(asker.user) else asker.user
    return Asker(user, "" if is_channel_name(asker.channel) else asker.channel)


class Directory(Protocol):
    """Turns names into ids. Raises Mistake for an unknown one, and TryLater if Slack can't say."""

    async def channel(self, channel: str) -> str:
        """The channel's id. An id, or an empty string, is returned as it is."""

    async def user(self, user: str) -> str:
        """The person's id. An id, or an empty string, is returned as it is."""

    async def direct_channel(self, user: str) -> str:
        """The bot's conversation with the person who has this id."""
