"""Choosing a plainer form of a message that Slack has refused."""

from dataclasses import replace

from jobbot.core.message import Message
from jobbot.slack import codes
from jobbot.slack.api import Refused, UnknownRefusal
from jobbot.slack.render.outputs import WITHOUT_FILES, Simplification

WAITS_FOR_A_FILE = 4
PLAINEST = WITHOUT_FILES + Simplification.TEXT_ONLY


def next_form(message: Message, refusal: Refused | UnknownRefusal) -> Message | None:
    """The message as it should be tried next, or None if no form of it will do."""
    if refusal.code.startswith(codes.PLACE_IS_CLOSED + codes.CANNOT_BE_EDITED):
        return None
    if message.is_fold:
        return None  # too long for plain text, so its endings go one by one
    if isinstance(refusal, UnknownRefusal):
        # If Slack takes the plainest form just after refusing the full one, the form was at fault.
        return (
            replace(message, simplification=PLAINEST) if message.simplification < PLAINEST else None
        )
    if refusal.code == codes.FORBIDS_FILES:
        can_drop_files = message.copy_progress and message.simplification < WITHOUT_FILES
        return (
            replace(message, simplification=WITHOUT_FILES, failures=0) if can_drop_files else None
        )
    if "slack file" in refusal.details.lower() and message.failures < WAITS_FOR_A_FILE:
        return replace(message, failures=message.failures + 1)  # Slack is still processing it
    if message.simplification % WITHOUT_FILES < Simplification.TEXT_ONLY:
        return replace(message, simplification=message.simplification + 1, failures=0)
    return None
