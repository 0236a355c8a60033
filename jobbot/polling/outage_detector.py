"""Notices when all of a backend's polls and lists fail, and when they succeed again."""

import logging
import math

from jobbot.core.clock import MINUTE
from jobbot.core.errors import NeedsAdmin, TryLater, Unreadable
from jobbot.core.job import PollError
from jobbot.polling.poll_state import Answer, PollState
from jobbot.runtime.tasks import steady_time
from jobbot.tracker.recorder import Recorder

log = logging.getLogger(__name__)

# How long every poll must fail before we say so.
REFUSED_AFTER = 0.9
UNREACHABLE_AFTER = 14.0
RELAPSED_AFTER = 2 * MINUTE  # longer after a recovery, or a flapping backend would flood Slack
FLAPPING_LASTS = 10 * MINUTE


class OutageDetector:
    """Records the start and the end of one backend's outages."""

    def __init__(self, backend: str, recorder: Recorder) -> None:
        self._backend, self._recorder = backend, recorder
        self._outage: PollError | None = None
        self._matches_store = False  # whether the store is known to hold `_outage`
        self._answered_at = self._flapped_at = -math.inf
        self._first_failure: float | None = None

    def take_over(self) -> None:
        """Stop assuming what the store holds, since another replica may have changed it."""
        self._matches_store = False

    async def note(self, job: PollState, answer: Answer, asked_at: float) -> None:
        fault = answer if isinstance(answer, TryLater | NeedsAdmin) else None
        await self.note_request(fault, asked_at, job.failing_since)

    async def note_request(
        self, fault: TryLater | NeedsAdmin | None, asked_at: float, failing_since: float = 0
    ) -> None:
        """Note how a request went. `failing_since` is when that same request began to fail."""
        if fault and not isinstance(fault, Unreadable):
            await self._note_failure(fault, failing_since)
            return
        if self._outage and self._first_failure is not None and asked_at < self._first_failure:
            return  # a slow answer from before the outage is no sign of recovery
        now = self._answered_at = steady_time()
        first_failure, self._first_failure = self._first_failure, None
        if first_failure is not None and now - first_failure >= UNREACHABLE_AFTER:
            self._flapped_at = now
        if self._outage or not self._matches_store:
            await self._record(None)

    async def _note_failure(self, fault: TryLater | NeedsAdmin, failing_since: float) -> None:
        is_rate_limit = isinstance(fault, TryLater) and fault.after is not None and fault.unsent
        # A job that went on failing while others were answered is no sign of an outage.
        if is_rate_limit or failing_since < self._answered_at:
            return
        now, refused = steady_time(), isinstance(fault, NeedsAdmin)
        if self._first_failure is None:
            self._first_failure = now
        flapping = self._first_failure - self._flapped_at < FLAPPING_LASTS
        threshold = REFUSED_AFTER if refused else RELAPSED_AFTER if flapping else UNREACHABLE_AFTER
        is_news = self._outage is None or refused > self._outage.needs_admin
        if is_news and now - self._first_failure >= threshold:
            await self._record(PollError(str(fault), refused))

    async def _record(self, poll_error: PollError | None) -> None:
        await self._recorder.note_outage(self._backend, poll_error)
        if poll_error:
            log.warning("Cannot poll %s: %s", self._backend, poll_error.reason)
        elif self._outage:
            log.info("%s answers again", self._backend)
        self._outage, self._matches_store = poll_error, True
