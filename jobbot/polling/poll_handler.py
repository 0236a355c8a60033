"""One poll: ask the backend, record what is new, and send any pending cancel or retry."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace

from jobbot.core.clock import MINUTE, Clock
from jobbot.core.commands import Action
from jobbot.core.errors import GiveUp, NeedsAdmin, StoreUnavailable, TryLater
from jobbot.core.job import Job
from jobbot.core.run_times import RunTimes, Timing
from jobbot.core.snapshot import Snapshot, State, StreamRead
from jobbot.polling.endpoint import Endpoint
from jobbot.polling.outage_detector import OutageDetector
from jobbot.polling.poll_state import Answer, PollState
from jobbot.runtime import metrics
from jobbot.runtime.tasks import PAUSE_AFTER_FAULT, steady_time
from jobbot.store.change import report_failure
from jobbot.tracker.recorder import Recorder, Report

EXPLAIN_WAIT_AFTER = 4.0
ACTION_LASTS = 10 * MINUTE  # how long a cancel or retry is tried
FEWEST_ACTION_TRIES = 4  # since that time may pass in downtime, or in a jump of the clock
BUGS_TO_START_OVER = 5


class PollHandler:
    """Polls one endpoint's jobs, and passes the answers to the recorder."""

    def __init__(
        self,
        endpoint: Endpoint,
        recorder: Recorder,
        outage_detector: OutageDetector,
        run_times: RunTimes,
        clock: Clock,
    ) -> None:
        self._endpoint, self._recorder, self._clock = endpoint, recorder, clock
        self._outage_detector, self._run_times = outage_detector, run_times

    async def poll(self, jobs: Sequence[PollState]) -> None:
        asked_at = steady_time()
        answers = await self._endpoint.poll([job.id for job in jobs])
        for job, answer in zip(jobs, answers, strict=True):
            await self._isolate(job, self._handle_answer(job, answer, asked_at))
        if self._endpoint.loses_inputs:
            await self._keep_inputs(jobs)

    async def _keep_inputs(self, jobs: Sequence[PollState]) -> None:
        """Store each unfinished job's input once, so that it can be run again after a restart."""
        unfinished = (job for job in jobs if job.state in (State.QUEUED, State.RUNNING))
        new = [
            j for j in unfinished if j.needs_input and not (j.released or j.failures or j.misses)
        ]
        if inputs := await self._endpoint.read_inputs([job.id for job in new]):
            await self._recorder.keep_inputs(inputs)
            for job in new:
                job.needs_input = False

    async def read_stream(self, job: PollState) -> None:
        await self._isolate(job, self._read_stream(job))

    async def _read_stream(self, job: PollState) -> None:
        stored = await self._recorder.begin_stream_read(self._endpoint.key(job.id))
        self._update(job, stored)
        if not (stored and job.draining):
            return
        asked_at = steady_time()
        try:
            read = await self._endpoint.read_stream(job.id, stored.stream)
        except (TryLater, NeedsAdmin) as fault:
            took_nothing = isinstance(fault, NeedsAdmin) or fault.unsent
            await self._handle_answer(
                job, fault, asked_at, StreamRead(snapshot=None) if took_nothing else None
            )
        else:
            await self._handle_answer(job, read.snapshot, asked_at, read)

    async def _handle_answer(
        self, job: PollState, answer: Answer, asked_at: float, read: StreamRead | None = None
    ) -> None:
        """Record the answer if it is news, then make any further request that the job needs."""
        _count(job, answer, self._clock())
        seen = job.observation(answer, self._clock(), asked_at)
        reason = self._endpoint.wait_reason if self._needs_wait_reason(job, answer) else ""
        if read or (seen and job.is_worth_recording(seen, reason, self._clock())):
            report = Report(seen, self._run_times.expectations, job.seen_at, reason, read)
            if isinstance(seen, Snapshot) and seen.state.ended:
                report = replace(report, wait_timing=job.wait.ending(seen, self._clock()))
            await self._record(job, report)
        await self._outage_detector.note(job, answer, asked_at)
        if job.pending_action and not job.revivals:
            await self._send_action(job, answer)
        elif self._needs_wait_reason(job, answer):
            await self._endpoint.refresh_wait_reason()

    async def _record(self, job: PollState, report: Report) -> None:
        while True:
            try:
                stored = await self._recorder.record(self._endpoint.key(job.id), report)
                break
            except StoreUnavailable:
                if not (report.read and report.read.has_chunks):
                    raise
                await asyncio.sleep(PAUSE_AFTER_FAULT)  # these chunks exist nowhere else
        if stored and stored.state is State.SUCCEEDED and not job.state.ended and stored.took:
            ran_for = stored.snapshot.ran_for or stored.took
            self._run_times.add(Timing(stored.took, ran_for, *report.wait_timing))
        self._update(job, stored)

    async def _send_action(self, job: PollState, answer: Answer) -> None:
        """Send the cancel or retry. It follows a poll, which shows if an earlier try worked."""
        assert job.pending_action
        key, action = self._endpoint.key(job.id), job.pending_action.action
        try:
            if isinstance(answer, TryLater | NeedsAdmin):
                raise answer
            if answer is None:
                raise GiveUp("It no longer knows the job.")
            if action is Action.RETRY or not answer.state.ended:
                await self._recorder.action_sent(key)
                await self._endpoint.act(action, job.id)
            elif answer.state is not State.CANCELLED:
                raise GiveUp("The job had already ended.")
        except TryLater as fault:
            job.failures, job.action_tries = job.failures or 1, job.action_tries + 1
            is_old = self._clock() > job.pending_action.at + ACTION_LASTS
            if is_old and job.action_tries >= FEWEST_ACTION_TRIES:
                self._update(job, await self._recorder.declined(key, f"No answer: {fault}."))
        except (GiveUp, NeedsAdmin) as refusal:
            # Only a job that we can see shows that no earlier try worked.
            certain, gone = isinstance(answer, Snapshot), answer is None
            stored = await self._recorder.declined(
                key, str(refusal), certain=certain, forgotten=gone
            )
            self._update(job, stored)
        else:
            job.refresh = await self._recorder.action_accepted(key)

    async def _isolate(self, job: PollState, work: Awaitable[None]) -> None:
        """Do the work on one job. If it raises, delay that job and not the rest of its batch."""
        try:
            await work
        except StoreUnavailable:
            raise
        except Exception as error:
            job.bugs += 1
            key = self._endpoint.key(job.id)
            report_failure(f"job {key}", error, job.bugs)
            if job.bugs == BUGS_TO_START_OVER:
                self._update(job, await self._recorder.start_over(key))
        else:
            job.bugs = 0

    def _update(self, job: PollState, stored: Job | None) -> None:
        if stored and stored.polled:
            job.update(stored, self._run_times.expectations, self._clock())
        else:
            job.release()

    def _needs_wait_reason(self, job: PollState, answer: Answer) -> bool:
        is_queued = isinstance(answer, Snapshot) and answer.state is State.QUEUED
        return (
            is_queued and job.has_thread and self._clock() - job.wait.heard_at >= EXPLAIN_WAIT_AFTER
        )


def _count(job: PollState, answer: Answer, now: float) -> None:
    if not isinstance(answer, Snapshot):
        metrics.POLLS.labels("fault" if answer else "missing").inc()
        return
    metrics.POLLS.labels("seen").inc()
    if answer.state.ended and job.seen_at and not job.state.ended:
        metrics.POLL_DELAY.observe(now - job.seen_at)
