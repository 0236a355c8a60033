"""Noticing that a whole backend is out of sight, and that it is back."""

from jobbot.background import steady_time
from jobbot.core.errors import NeedsAdmin, TryLater, Unreadable
from jobbot.core.job import Trouble
from jobbot.polling.followed import Answer, Followed
from jobbot.tracker.recorder import Recorder

# How long every poll must fail before we say so.
UNREACHABLE_AFTER = 14.0
REFUSED_AFTER = 0.9
ALL_CLEAR_AFTER = 60.0


class Lookout:
    def __init__(self, backend: str, recorder: Recorder) -> None:
        self._backend, self._recorder = backend, recorder
        self._blind: bool | None = None  # None until compared with the store
        self._answered_at = self._failed_at = float("-inf")
        self._first_failure: float | None = None
        self._failing: set[str] = set()

    async def note(self, endpoint: str, job: Followed, answer: Answer) -> None:
        if isinstance(answer, TryLater | NeedsAdmin) and not isinstance(answer, Unreadable):
            await self._note_failure(endpoint, job, answer)
            return
        now = self._answered_at = steady_time()
        self._first_failure = None
        # A key may be good for some endpoints only, so another's answer proves little.
        is_back = endpoint in self._failing or now - self._failed_at > ALL_CLEAR_AFTER
        if self._blind is not False and (is_back or self._blind is None):
            await self._recorder.note_outage(self._backend, None)
            self._blind = False
            self._failing.clear()

    async def _note_failure(
        self, endpoint: str, job: Followed, fault: TryLater | NeedsAdmin
    ) -> None:
        now = self._failed_at = steady_time()
        is_rate_limit = isinstance(fault, TryLater) and fault.after is not None and fault.unsent
        # A job that went on failing while others were answered has a trouble of its own.
        if is_rate_limit or (not self._blind and job.failing_since < self._answered_at):
            return
        self._failing.add(endpoint)
        if self._first_failure is None:
            self._first_failure = now
        refused = isinstance(fault, NeedsAdmin)
        patience = REFUSED_AFTER if refused else UNREACHABLE_AFTER
        if not self._blind and now - self._first_failure >= patience:
            await self._recorder.note_outage(self._backend, Trouble(str(fault), refused))
            self._blind = True
