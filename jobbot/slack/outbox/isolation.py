"""Keeping a message that cannot be read or rendered from holding up the others."""

import contextlib
import logging
from collections.abc import AsyncIterator

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import StoreUnavailable
from jobbot.core.pacing import after_failures
from jobbot.runtime import metrics
from jobbot.store import Store

log = logging.getLogger(__name__)

LONGEST_GAP = 15 * MINUTE


@contextlib.asynccontextmanager
async def isolated(store: Store, key: str, clock: Clock) -> AsyncIterator[None]:
    """If the work raises, log the message's key and put it off, for longer each time."""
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
