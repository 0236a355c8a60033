"""Store what the poller learns, and the messages that follow from it, in one transaction."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from jobbot.alerts import announce as alerts
from jobbot.backends.extraction.streams import with_stream
from jobbot.core import job_rules, streams, watch_rules
from jobbot.core.alert import Outage
from jobbot.core.job import Job, Observation, PollError
from jobbot.core.message import Declined
from jobbot.core.run_times import Expectations
from jobbot.core.secrets import Scrubber
from jobbot.core.snapshot import JobKey, Output, Snapshot, State, StreamRead
from jobbot.store.change import Change, Context
from jobbot.store.drivers import NoRoom
from jobbot.store.files import in_pieces
from jobbot.store.outputs import OutputKey, Written
from jobbot.store.records import JOB
from jobbot.tracker import reconcile

WaitTiming = tuple[float | None, bool]  # for pacing: how long we waited, and if a webhook came
Kept = dict[str, Written | str]  # by digest: the file that holds an output's bytes, or why not

LARGEST_IN_ROW = 16 * 1024  # an output with more bytes is written before the transaction


@dataclass(frozen=True)
class Report:
    """The result of one poll."""

    seen: Observation | None
    expectations: Expectations
    last_seen_at: float | None = None  # the poller knows this better than the store does
    wait_reason: str = ""
    read: StreamRead | None = None  # a read of the stream, if we know what it took
    wait_timing: WaitTiming = (None, False)


class Recorder:
    """The poller's writes. A method that takes a key returns the job, or None if it is gone."""

    def __init__(self, context: Context, scrubber: Scrubber) -> None:
        self._context, self._scrubber = context, scrubber

    async def record(self, key: JobKey, report: Report) -> Job | None:
        kept = await self._write_files(key, report)
        recording = self._context.store.files.recording(kept.values())
        async with recording, self._context.change() as change:
            if not (before := await change.db.jobs.get(key)):
                return None
            job = replace(before, seen_at=report.last_seen_at or before.seen_at)
            if report.read:
                await _keep_chunks(change, job, report.read, kept)
                job = replace(job, stream=streams.after_read(job.stream, report.read))
            if seen := await self._observation(change, job, report):
                job = job_rules.observe(job, seen, report.expectations, change.now)
            if job.state is State.QUEUED:
                job = replace(job, wait_reason=report.wait_reason)
            if job.state.lost and not before.state.ended and not job.stream.is_empty:
                # The backend has forgotten the job, but what it streamed is still a result.
                seen = await self._with_stream(change, job, job.snapshot)
                job = replace(job, snapshot=seen)
            if isinstance(seen, Snapshot) and job.state.ended and job.snapshot is seen:
                await _keep_outputs(change, before, job, kept)
                if job.input_kept:  # the backend's history has it now
                    await change.db.reruns.drop_input(key)
                    job = replace(job, input_kept=False)
            return await _save(change, before, job, report.wait_timing)

    async def keep_inputs(self, inputs: Mapping[JobKey, str]) -> None:
        """Store unfinished jobs' inputs. An empty one says that the backend gave none."""
        async with self._context.change() as change:
            for key, text in inputs.items():
                if (job := await change.db.jobs.get(key)) and not job.state.ended:
                    if text:
                        await change.db.reruns.keep_input(key, text)
                    await change.db.jobs.save(replace(job, input_kept=bool(text)))

    async def progress_pushed(self, key: JobKey, progress: float) -> Job | None:
        """Move a running job's bar. Polls that give no progress leave it there."""
        async with self._context.change() as change:
            if not (job := await change.db.jobs.get(key)):
                return None
            return await _save(change, job, job_rules.progress_pushed(job, progress, change.now))

    async def start_over(self, key: JobKey) -> Job | None:
        """Rebuild a job that cannot be recorded, in case its stored record is the cause."""
        async with self._context.change() as change:
            if not (before := await change.db.jobs.get(key)):
                return None
            job = await change.db.jobs.rebuilt_job(str(key), before.original or JOB.dump(before))
            job = replace(job, poll_error=PollError("an error in jobbot", unreadable=True))
            await change.db.jobs.save(job)
            await reconcile.job_changed(change, job)
            return job

    async def begin_stream_read(self, key: JobKey) -> Job | None:
        async with self._context.change() as change:
            job = await change.db.jobs.get(key)
            return job and await _save(change, job, streams.read_begun(job))

    async def action_sent(self, key: JobKey) -> None:
        """Note, before the request is made, that the pending action may take effect."""
        async with self._context.change() as change:
            job = await change.db.jobs.get(key)
            if job and job.pending_action and not job.pending_action.sent:
                action = replace(job.pending_action, sent=True)
                await change.db.jobs.save(replace(job, pending_action=action))

    async def action_accepted(self, key: JobKey) -> Job | None:
        async with self._context.change() as change:
            job = await change.db.jobs.get(key)
            return job and await _save(change, job, job_rules.action_accepted(job, change.now))

    async def declined(
        self, key: JobKey, reason: str, *, certain: bool = False, forgotten: bool = False
    ) -> Job | None:
        """Drop the pending action, and say why. `certain` says that no try of it took effect."""
        async with self._context.change() as change:
            job = await change.db.jobs.get(key)
            if job is None or job.pending_action is None:
                return job
            action = replace(job.pending_action, sent=job.pending_action.sent and not certain)
            content = Declined(key, action, reason)
            what = "unconfirmed" if action.sent else "declined"
            for watch in await change.db.watches.of_job(key):
                concerned = action.user in watch.mentions or watch.owner == job.owner
                if concerned and not watch.stopped:
                    # Keyed by the action's time, so that a batch says it once.
                    want = watch_rules.reply(watch, f"{what}:{action.at}", content)
                    await change.db.messages.want(want, change.now)
                if forgotten and job.state.failure and key not in watch.forgotten:
                    await change.db.watches.save(replace(watch, forgotten=(*watch.forgotten, key)))
                    for offer in watch.card_key, watch.ending_key:
                        await change.db.messages.reword(offer)
            return await _save(change, job, replace(job, pending_action=None))

    async def note_outage(self, backend: str, poll_error: PollError | None) -> None:
        """Begin a backend's outage, or end it if `poll_error` is None. A repeat changes nothing."""
        if not (poll_error or await self._context.store.read.alerts.outage(backend)):
            return  # every worker reports this at start-up, and the writes would delay commands
        async with self._context.change() as change:
            outage = await change.db.alerts.outage(backend)
            if poll_error and (not outage or poll_error.needs_admin > outage.needs_admin):
                began_at = outage.began_at if outage else change.now
                outage = Outage(backend, poll_error.reason, poll_error.needs_admin, began_at)
            elif outage and not poll_error:
                outage = replace(outage, ended_at=change.now)
            else:
                return
            await change.db.alerts.save_outage(outage)
            await alerts.announce_outage(change, outage)

    async def _write_files(self, key: JobKey, report: Report) -> Kept:
        """Store the large outputs that came in a reply, so that the transaction only names them."""
        store, seen = self._context.store, report.seen
        streamed = report.read.outputs if report.read else ()
        final = seen.outputs if isinstance(seen, Snapshot) and seen.state.ended else ()
        kept: Kept = {}
        if not self._context.policy.copying or not any(each.data for each in (*streamed, *final)):
            return kept
        job = await store.read.jobs.get(key)
        for output in (*streamed, *(final if job and job.has_thread else ())):
            data = output.data or b""
            if len(data) > LARGEST_IN_ROW and output.digest not in ("", *kept):
                try:
                    kept[output.digest] = await store.files.write(in_pieces(data))
                except NoRoom as fault:
                    kept[output.digest] = str(fault)
        return kept

    async def _observation(self, change: Change, job: Job, report: Report) -> Observation | None:
        """The observation to apply. A streamed job ends only after its whole stream is read."""
        seen = report.seen
        if not isinstance(seen, Snapshot) or not job.streaming:
            return seen
        if not seen.state.ended:
            # Leftover chunks of a job that has ended are no sign of a retry.
            if job.state.ended and report.read and report.read.has_chunks:
                return None
            return streams.keeping_progress(job.snapshot, seen)
        if job.draining and report.read is None:
            return None  # a plain poll was under way when the stream was asked for
        return await self._with_stream(change, job, seen)

    async def _with_stream(self, change: Change, job: Job, seen: Snapshot) -> Snapshot:
        if job.stream.is_empty:
            return seen
        text = await change.db.jobs.stream_text(job.key, job.attempt)
        text = self._scrubber.text(text)  # a key may span two chunks
        data = await change.db.jobs.stream_data(job.key, job.attempt)
        return await asyncio.to_thread(with_stream, seen, job.stream, text, data)


async def record_listed(change: Change, key: JobKey, seen: Snapshot) -> None:
    """Take what a backend's list says of a job as its first poll. A known job is left to polls."""
    before = await change.db.jobs.get(key)
    if before and not (before.found or before.streaming):
        job = job_rules.observe(before, seen, Expectations(), change.now)
        if job.state.ended:
            await _keep_outputs(change, before, job, {})
        await _save(change, before, job)


async def _keep_chunks(change: Change, job: Job, read: StreamRead, kept: Kept) -> None:
    """Store a read. Its files get the places that they will have in the job's last snapshot."""
    if read.text or read.data:
        await change.db.jobs.add_chunk(job, read.text, read.data)
    for place, output in enumerate(read.outputs, 1):
        if change.policy.copying and place > len(job.stream.outputs):
            await _keep_output(change, job, place, output, job.outputs, kept)


async def _keep_outputs(change: Change, before: Job, job: Job, kept: Kept) -> None:
    if change.policy.copying and job.has_thread:
        streamed = job.stream.outputs
        stored = (*streamed, *before.outputs[len(streamed) :])
        for place, output in enumerate(job.outputs, 1):
            await _keep_output(change, job, place, output, stored, kept)


async def _keep_output(
    change: Change, job: Job, place: int, output: Output, stored: Sequence[Output], kept: Kept
) -> None:
    """Store an output. Reading the stream of an ended job can put another file in its place."""
    key = OutputKey(str(job.key), job.attempt, place)
    if place <= len(stored):
        old = stored[place - 1]
        if old.name != output.name or old.digest not in ("", output.digest):
            await change.db.outputs.forget(key)
    await change.db.outputs.found(key, output, kept.get(output.digest, ""))


async def _save(
    change: Change, before: Job, job: Job, wait_timing: WaitTiming = (None, False)
) -> Job:
    """Store the job, then update its outcome, watches and alerts as the change requires."""
    if job != before:
        await change.db.jobs.save(job)
    has_just_ended = job.state.ended and (not before.state.ended or job.attempt > before.attempt)
    if has_just_ended and job.found:
        await change.db.outcomes.add(job, *wait_timing)
    if job_rules.is_news(before, job):
        await reconcile.job_changed(change, job)
    if job.attempt > before.attempt:
        await alerts.note_retry(change, job)
    if has_just_ended or (job.stuck and not before.stuck):
        await alerts.announce(change, job)
    return job
