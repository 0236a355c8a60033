"""Makes the requests to one endpoint of a backend, within its rate limit."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import TypeVar

from jobbot.backends.base import (
    Backend,
    Cancels,
    ExplainsWaits,
    Limits,
    LosesInputs,
    PollsMany,
    Retries,
    Streams,
)
from jobbot.backends.registry import Backends
from jobbot.backends.wire import Exchange
from jobbot.core.clock import HOUR
from jobbot.core.commands import Action
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.pacing import spare_rate
from jobbot.core.snapshot import JobKey, Stream, StreamRead
from jobbot.net.client import BackendClient
from jobbot.polling.poll_state import Answer
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import steady_time

T = TypeVar("T")

LONGEST_PAUSE = HOUR  # however long a Retry-After asks for
FAILURES_TO_SLOW_DOWN = 20  # in a row
SLOW_PER_SECOND = 2
WAIT_REASON_LASTS = 15.0


class Endpoint:
    """One endpoint's requests. They pause for a Retry-After, and slow down in an outage."""

    def __init__(self, backend: str, name: str, backends: Backends, client: BackendClient) -> None:
        self.backend_name, self.name = backend, name
        self._backends, self._client = backends, client
        self._backend = backends.get(backend)
        self.limits = self._backend.limits if self._backend else Limits()
        self.spare_rate = spare_rate(self.limits.per_second, self.limits.at_once)
        self.batch_size = self._backend.batch_size if isinstance(self._backend, PollsMany) else 1
        self.loses_inputs = isinstance(self._backend, LosesInputs)
        self._rate = Bucket(self.limits.per_second, self.limits.burst)
        self._slow_rate = Bucket(SLOW_PER_SECOND, 1)
        self._paused_until = 0.0
        self._failures = 0
        self.wait_reason = ""
        self._wait_reason_until = 0.0

    def key(self, job_id: str) -> JobKey:
        return JobKey(self.backend_name, self.name, job_id)

    async def poll(self, job_ids: Sequence[str]) -> list[Answer]:
        """One answer for each id. A failed request is returned as the answer, not raised."""
        keys = [self.key(job_id) for job_id in job_ids]
        try:
            backend = self._configured()
            if len(keys) > 1 and isinstance(backend, PollsMany):
                answers = await self._run(backend.poll_many(keys))
                return [answers.get(key, TryLater("an unreadable reply")) for key in keys]
            return [await self._run(backend.poll(key)) for key in keys]
        except (TryLater, NeedsAdmin) as fault:
            return [fault] * len(keys)

    async def read_stream(self, job_id: str, stream: Stream) -> StreamRead:
        backend = self._configured()
        if not isinstance(backend, Streams):
            raise NeedsAdmin(f"{backend.title} is no longer set up to stream.")
        return await self._run(backend.read_stream(self.key(job_id), stream))

    async def act(self, action: Action, job_id: str) -> None:
        backend = self._configured()
        if action is Action.CANCEL and isinstance(backend, Cancels):
            await self._run(backend.cancel(self.key(job_id)))
        elif action is Action.RETRY and isinstance(backend, Retries):
            await self._run(backend.retry(self.key(job_id)))
        else:
            raise GiveUp(f"{backend.title} has no way to {action} a job.")

    async def read_inputs(self, job_ids: Sequence[str]) -> dict[JobKey, str]:
        """Each job's input, or "" if it has none to give. Nothing if the request fails."""
        if job_ids and isinstance(self._backend, LosesInputs):
            keys = [self.key(job_id) for job_id in job_ids]
            with contextlib.suppress(TryLater, NeedsAdmin):
                inputs = await self._run(self._backend.read_inputs(keys))
                return {key: inputs.get(key, "") for key in keys}
        return {}

    async def refresh_wait_reason(self) -> None:
        """Ask why jobs are queued, once for all of them. A failure here is not counted."""
        if isinstance(self._backend, ExplainsWaits) and steady_time() >= self._wait_reason_until:
            self._wait_reason_until = steady_time() + WAIT_REASON_LASTS
            reason = ""
            with contextlib.suppress(TryLater, NeedsAdmin):
                exchange = self._backend.explain_wait(self.name)
                reason = await self._client.run(exchange, self._wait_turn)
            self.wait_reason = reason

    def _configured(self) -> Backend:
        if self._backend is None:
            title = self._backends.title(self.backend_name)
            variable = self._backends.missing_variable(self.backend_name)
            raise NeedsAdmin(f"{title} is turned off. Set its key in {variable}.")
        return self._backend

    async def _run(self, exchange: Exchange[T]) -> T:
        try:
            result = await self._client.run(exchange, self._wait_turn)
        except (TryLater, NeedsAdmin) as fault:
            self._failures += 1
            if isinstance(fault, TryLater) and fault.after:
                until = steady_time() + min(fault.after, LONGEST_PAUSE)
                self._paused_until = max(self._paused_until, until)
            raise
        self._failures = 0
        return result

    async def _wait_turn(self) -> None:
        if self._failures >= FAILURES_TO_SLOW_DOWN:
            await self._slow_rate.take()
        await self._rate.take()
        while (pause := self._paused_until - steady_time()) > 0.001:
            await asyncio.sleep(pause)
