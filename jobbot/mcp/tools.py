"""Follows the jobs that a tool call names, for as long as the call may last."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult

from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.errors import Mistake, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.mcp.answers import LONGEST_STREAMED, Answers
from jobbot.mcp.pictures import Pictures
from jobbot.net.client import BackendClient
from jobbot.net.downloads import Downloader
from jobbot.runtime.tasks import steady_time
from jobbot.settings import Settings
from jobbot.standalone import report
from jobbot.standalone.bot_api import create_watch
from jobbot.standalone.following import Follower, PollResult, parse_jobs

Progress = Callable[[float, float, str], Awaitable[None]]

WAIT = 45  # seconds; the TypeScript SDK's clients give up after 60
CALL_AGAIN = "Not every job has ended. Call wait_for_job to go on waiting."
STREAM_UNREAD = "The stream was not read, since that removes its chunks. stream-job reads it."
MORE_STREAM = "There is more to come. Call stream-job again: it goes on from here."
READ_LOST = "A read of the stream was lost, so it may be incomplete."


@dataclass
class Unreturned:
    """What has been read of a stream and not yet returned. It exists nowhere else."""

    text: str = ""
    data: str = ""
    lost_a_read: bool = False
    last: PollResult | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def add(self, result: PollResult) -> None:
        self.text, self.data = self.text + result.streamed, self.data + result.streamed_data
        self.lost_a_read |= result.lost_a_read
        self.last = result

    @property
    def is_full(self) -> bool:
        return max(len(self.text), len(self.data)) >= LONGEST_STREAMED

    @property
    def has_ended(self) -> bool:
        return bool(self.last and self.last.snapshot and self.last.state.ended)


class Tools:
    """Each method answers one call, or raises ToolError with what to do."""

    def __init__(self, settings: Settings, client: BackendClient, downloader: Downloader) -> None:
        self._settings, self._backends, self._client = settings, settings.backends, client
        self._scrubber = Scrubber(settings.secrets)
        self._answers = Answers(self._backends, Pictures(settings, downloader), self._scrubber)
        # One follower of each kind for all calls, so that together they keep to the rate limits.
        self._follower = Follower(self._backends, client, streaming=False)
        self._stream_follower = Follower(self._backends, client, streaming=True)
        self._unreturned = defaultdict[Candidates, Unreturned](Unreturned)
        self._reading: set[asyncio.Task[None]] = set()

    async def status(self, words: str) -> CallToolResult:
        return await self.wait(words, 0, _no_progress)

    async def wait(self, words: str, seconds: float, progress: Progress) -> CallToolResult:
        command = await self._parse(words)
        unanswered = TryLater("it did not answer in time")
        results = [PollResult(job.keys[0], poll_error=unanswered) for job in command.jobs]
        began = steady_time()

        async def follow(index: int, job: Candidates) -> None:
            async for result in self._follower.results(job.keys, wait=seconds > 0):
                # A passing fault does not unsay what the backend said before.
                if not (results[index].snapshot and isinstance(result.poll_error, TryLater)):
                    results[index] = result

        async def tell_progress() -> None:
            while True:
                await asyncio.sleep(1)
                await progress(steady_time() - began, seconds, self._line(results))

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds or WAIT), asyncio.TaskGroup() as tasks:
                telling = tasks.create_task(tell_progress())
                await asyncio.gather(*(follow(*each) for each in enumerate(command.jobs)))
                telling.cancel()
        unfinished = any(each.snapshot and not each.final for each in results)
        notes = command.warning, STREAM_UNREAD * command.streaming, CALL_AGAIN * unfinished
        return await self._answers.of(results, notes)

    async def stream(self, words: str, progress: Progress) -> CallToolResult:
        job, *others = (await self._parse(words)).jobs
        if others:
            raise ToolError("stream-job reads one job at a time.")
        held, began = self._unreturned[job], steady_time()
        # A read is never cancelled, or its chunks would be lost. One that outlasts this call adds
        # them to `held`, for the next.
        call_ended = asyncio.Event()
        reading = asyncio.create_task(self._read(job, held, call_ended))
        self._reading.add(reading)
        reading.add_done_callback(self._reading.discard)
        try:
            while not reading.done() and (waited := steady_time() - began) < WAIT:
                await progress(waited, WAIT, self._line([held.last] if held.last else []))
                await asyncio.wait([reading], timeout=1)
        finally:
            call_ended.set()
        return await self._next_part(job, held)

    async def watch(self, body: Mapping[str, str | None]) -> dict[str, Any]:
        with _as_tool_error():
            return await create_watch(self._settings, self._client, body)

    async def _read(self, job: Candidates, held: Unreturned, call_ended: asyncio.Event) -> None:
        async with held.turn:
            if held.has_ended or held.is_full or call_ended.is_set():
                return
            async for result in self._stream_follower.results(
                job.keys, wait=True, until=call_ended
            ):
                held.add(result)
                if held.is_full:
                    return

    async def _next_part(self, job: Candidates, held: Unreturned) -> CallToolResult:
        text, data = held.text[:LONGEST_STREAMED], held.data[:LONGEST_STREAMED]
        last = held.last or PollResult(
            job.keys[0], poll_error=TryLater("it did not answer in time")
        )
        is_last = held.has_ended and (text, data) == (held.text, held.data)
        saved_in = self._stream_follower.save_stream(job)
        result = replace(last, streamed=text, streamed_data=data, saved_in=saved_in)
        notes = READ_LOST * held.lost_a_read, "" if is_last or last.poll_error else MORE_STREAM
        answer = await self._answers.of([result], notes)
        # Only now: a call that is cancelled while its pictures are fetched returns nothing.
        held.text, held.data = held.text.removeprefix(text), held.data.removeprefix(data)
        if is_last:
            self._unreturned.pop(job, None)
            self._stream_follower.forget_stream(job)
        return answer

    async def _parse(self, words: str) -> WatchJobs:
        with _as_tool_error():
            return await parse_jobs(self._scrubber.text(words), self._backends, self._client)

    def _line(self, results: list[PollResult]) -> str:
        if len(results) == 1:
            return report.progress_of_one(results[0], self._backends)
        return report.progress_of_many([each.final for each in results]) if results else ""


async def _no_progress(*_: object) -> None:
    pass


@contextlib.contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        example = mistake.example and f'Try the job "{mistake.example}".'
        raise ToolError(" ".join(filter(None, (mistake.cause, example, mistake.hint)))) from None
    except NeedsAdmin as error:
        raise ToolError(str(error)) from None
