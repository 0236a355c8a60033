"""Decides what becomes of a message that Slack refuses, or that we cannot render."""

import contextlib
import logging
from collections.abc import AsyncIterator
from dataclasses import replace

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import StoreUnavailable
from jobbot.core.message import Message
from jobbot.core.pacing import after_failures
from jobbot.runtime import metrics
from jobbot.slack.api import (
    CANNOT_BE_EDITED,
    FORBIDS_FILES,
    PLACE_IS_CLOSED,
    Refused,
    UnknownRefusal,
)
from jobbot.slack.render.outputs import WITHOUT_FILES, Simplification
from jobbot.store import Store

log = logging.getLogger(__name__)

LONGEST_GAP = 15 * MINUTE

WAITS_FOR_A_FILE = 4
PLAINEST = WITHOUT_FILES + Simplification.TEXT_ONLY


def next_form(message: Message, refusal: Refused | UnknownRefusal) -> Message | None:
    """The message as it should be tried next, or None if no form of it will do."""
    if refusal.code.startswith(PLACE_IS_CLOSED + CANNOT_BE_EDITED):
        return None
    if message.is_fold:
        return None  # too long for plain text, so its endings go one by one
    if isinstance(refusal, UnknownRefusal):
        # If Slack takes the plainest form just after refusing the full one, the form was at fault.
        is_plainest = message.simplification >= PLAINEST
        return None if is_plainest else replace(message, simplification=PLAINEST)
    if refusal.code == FORBIDS_FILES:
        can_drop_files = message.copy_progress and message.simplification < WITHOUT_FILES
        return (
            replace(message, simplification=WITHOUT_FILES, failures=0) if can_drop_files else None
        )
    if "slack file" in refusal.details.lower() and message.failures < WAITS_FOR_A_FILE:
        return replace(message, failures=message.failures + 1)  # Slack is still processing it
    if message.simplification % WITHOUT_FILES < Simplification.TEXT_ONLY:
        return replace(message, simplification=message.simplification + 1, failures=0)
    return None


@contextlib.asynccontextmanager
async def isolated(store: Store, key: str, clock: Clock) -> AsyncIterator[None]:
    """If the block raises, put the message off, for longer each time, so it holds up no other."""
    try:
        yield
    except StoreUnavailable:
        raise
    except Exception:
        metrics.BUGS.inc()
        log.exception("Message %s could not be read or rendered, and is put off", key)
        async with store.transaction() as db:
            failures = await db.messages.count_failure(key)
            await db.messages.put_off(key, clock() + after_failures(failures, LONGEST_GAP))
