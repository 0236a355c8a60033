"""Submits the new job for each press of Run again, at most once.

Reading the old job may be repeated. Submitting is repeated only if the request had no effect.
"""

import asyncio
import random
import uuid
from functools import partial

from jobbot.backends.base import RunsAgain
from jobbot.backends.registry import Backends
from jobbot.backends.values import Submission
from jobbot.core import pacing
from jobbot.core.clock import MINUTE, Clock
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.rerun import Rerun, RerunState
from jobbot.net.client import BackendClient
from jobbot.runtime.tasks import KeyedTasks, forever, steady_time, until_done
from jobbot.store import Store, Topic
from jobbot.tracker.reruns import Reruns

TRIED_FOR = 30.0  # the presser is waiting, and can press again
PRESS_LASTS = 10 * MINUTE  # nobody expects a job, or its bill, long after the press
SEEDS = 2**31  # some models take no larger one

TOO_LATE = "jobbot could not send it within 10 minutes of the press."
NOT_SET_UP = "The backend is no longer set up for it."


class RerunSender:
    """Runs under a lease, with one task for each unfinished rerun."""

    def __init__(
        self, store: Store, reruns: Reruns, backends: Backends, client: BackendClient, clock: Clock
    ) -> None:
        self._db, self._reruns, self._backends = store.read, reruns, backends
        self._client, self._clock = client, clock
        self._wakeup = store.listen(Topic.RERUN)
        self._tasks = KeyedTasks[str](self._wakeup.notify)

    async def run(self) -> None:
        async with self._tasks:
            await forever(self._step)

    async def _step(self) -> None:
        for rerun in await self._db.reruns.unfinished():
            self._tasks.start(rerun.key, partial(self._carry_out, rerun.key))
        await self._wakeup.wait()

    async def _carry_out(self, key: str) -> None:
        give_up_at, failures = steady_time() + TRIED_FOR, 0
        while (rerun := await self._db.reruns.get(key)) and rerun.state is RerunState.WANTED:
            try:
                await self._try(rerun)
            except TryLater as fault:
                failures += 1
                gap = max(fault.after or 0, pacing.after_failures(failures))
                if steady_time() + gap < give_up_at:
                    await asyncio.sleep(gap)
                elif rerun := await self._db.reruns.get(key):
                    await self._reruns.failed(rerun, RerunState.REFUSED, f"No answer: {fault}.")
        if rerun and rerun.state is RerunState.SENDING:  # and no task here is sending it
            await self._unanswered(rerun, "jobbot was interrupted while sending it")

    async def _try(self, rerun: Rerun) -> None:
        """Take a wanted rerun to its end, or raise TryLater with the rerun still wanted."""
        backend = self._backends.runs_again(rerun.job.backend)
        if not backend or self._clock() > rerun.at + PRESS_LASTS:
            await self._reruns.failed(
                rerun, RerunState.REFUSED, TOO_LATE if backend else NOT_SET_UP
            )
            return
        seed = random.randrange(SEEDS) if rerun.new_seed else None
        kept = await self._db.reruns.input_of(rerun.job)
        try:
            reading = backend.prepare_again(rerun.job, str(uuid.uuid4()), seed, kept)
            submission = await self._client.run(reading)
        except NeedsAdmin as refusal:
            await self._reruns.failed(rerun, RerunState.REFUSED, str(refusal))
        except GiveUp as refusal:
            await self._reruns.failed(rerun, RerunState.IMPOSSIBLE, str(refusal))
        else:
            new_id, new_seed = submission.key.id if submission.key else "", submission.has_new_seed
            if sending := await self._reruns.sending(rerun, new_id, new_seed=new_seed):
                await self._submit(backend, sending, submission)

    async def _submit(self, backend: RunsAgain, rerun: Rerun, submission: Submission) -> None:
        # The reply exists nowhere else, so each write here waits for the database.
        try:
            key = await self._client.run(backend.submit(submission))
        except (GiveUp, NeedsAdmin) as refusal:
            await until_done(partial(self._reruns.failed, rerun, RerunState.REFUSED, str(refusal)))
        except TryLater as fault:
            if fault.unsent:
                await until_done(partial(self._reruns.unsent, rerun))
                raise
            await until_done(partial(self._unanswered, rerun, str(fault)))
        else:
            await until_done(partial(self._reruns.started, rerun, key, confirmed=True))

    async def _unanswered(self, rerun: Rerun, reason: str) -> None:
        """If we chose the job's id, polls will tell whether it exists. Otherwise nothing can."""
        if rerun.new_id:
            await self._reruns.started(rerun, rerun.job._replace(id=rerun.new_id), confirmed=False)
        else:
            await self._reruns.failed(rerun, RerunState.UNKNOWN, reason)
