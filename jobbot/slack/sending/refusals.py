"""What to try next when Slack says no."""

from dataclasses import replace

from jobbot.core.message import Fold, Message
from jobbot.slack.api import Refused
from jobbot.slack.render.outputs import Plainness

PLACE_IS_CLOSED = (
    *("channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action"),
    *("cannot_reply_to_message", "messages_tab_disabled", "ekm_access_denied", "no_permission"),
)
CANNOT_BE_EDITED = ("message_not_found", "cant_update_message", "edit_window_closed")
WAITS_FOR_A_FILE = 4


def closes_the_place(refusal: Refused) -> bool:
    return refusal.code.startswith(PLACE_IS_CLOSED)


def next_form(message: Message, refusal: Refused) -> Message | None:
    """The message as it should be tried next, or None if no form of it will do."""
    if closes_the_place(refusal) or refusal.code in CANNOT_BE_EDITED:
        return None
    if isinstance(message.content, Fold):
        return None  # too long for plain text, so its endings go one by one
    if "slack file" in refusal.details.lower() and message.failures < WAITS_FOR_A_FILE:
        return replace(message, failures=message.failures + 1)  # Slack is still processing it
    if message.plainness < Plainness.TEXT_ONLY:
        return replace(message, plainness=message.plainness + 1, failures=0)
    return None
