"""Follows the jobs that a tool call names, for as long as the call may last."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult

from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.errors import Mistake, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.mcp.answers import Answers
from jobbot.mcp.pictures import Pictures
from jobbot.mcp.streams import Unreturned
from jobbot.net.client import BackendClient
from jobbot.net.downloads import Downloader
from jobbot.runtime.tasks import steady_time
from jobbot.settings import Settings
from jobbot.standalone import report
from jobbot.standalone.bot_api import create_watch
from jobbot.standalone.following import Follower, PollResult, parse_jobs

Progress = Callable[[float, float, str], Awaitable[None]]

WAIT = 45  # seconds; the TypeScript SDK's clients give up after 60
FIRST_ANSWER_WAIT = 5  # however short the wait, so that there is a state to give
CALL_AGAIN = "Not every job has ended. Call wait_for_job to go on waiting."
STREAM_UNREAD = "The stream was not read, since that removes its chunks. stream-job reads it."
NO_ANSWER = TryLater("it did not answer in time")


class Tools:
    """Each method answers one call, or raises ToolError with what to do."""

    def __init__(self, settings: Settings, client: BackendClient, downloader: Downloader) -> None:
        self._settings, self._backends, self._client = settings, settings.backends, client
        self._scrubber = Scrubber(settings.secrets)
        self._answers = Answers(self._backends, Pictures(settings, downloader), self._scrubber)
        # One follower of each kind for all calls, so that together they keep to the rate limits.
        self._follower = Follower(self._backends, client, streaming=False)
        self._stream_follower = Follower(self._backends, client, streaming=True)
        self._unreturned = dict[Candidates, Unreturned]()
        self._reading: set[asyncio.Task[None]] = set()

    async def status(self, words: str) -> CallToolResult:
        return await self.wait(words, 0, _no_progress)

    async def wait(self, words: str, seconds: float, progress: Progress) -> CallToolResult:
        command = await self._parse(words)
        results = [PollResult(job.keys[0], poll_error=NO_ANSWER) for job in command.jobs]

        async def follow(index: int, job: Candidates) -> None:
            async for result in self._follower.results(job.keys, wait=seconds > 0):
                results[index] = result.after(results[index])

        def limit() -> float:
            is_unanswered = any(each.poll_error is NO_ANSWER for each in results)
            return max(seconds or WAIT, FIRST_ANSWER_WAIT * is_unanswered)

        following = [asyncio.create_task(follow(*each)) for each in enumerate(command.jobs)]
        try:
            await _wait_for(following, limit, progress, lambda: self._line(results))
        finally:
            for task in following:
                task.cancel()
        unfinished = any((each.snapshot or each.poll_error) and not each.final for each in results)
        notes = command.warning, STREAM_UNREAD * command.streaming, CALL_AGAIN * unfinished
        return await self._answers.of(results, notes)

    async def stream(self, words: str, progress: Progress) -> CallToolResult:
        job = (await self._parse(words)).jobs[0]  # the parser allows a stream only one
        empty = Unreturned(PollResult(job.keys[0], poll_error=NO_ANSWER), self._scrubber)
        buffer = self._unreturned.setdefault(job, empty)
        # A read is never cancelled, or its chunks would be lost. One that outlasts this call adds
        # them to `buffer`, for the next.
        call_ended = asyncio.Event()
        reading = asyncio.create_task(self._read(job, buffer, call_ended))
        self._reading.add(reading)
        reading.add_done_callback(self._reading.discard)
        try:
            await _wait_for([reading], lambda: WAIT, progress, lambda: self._line([buffer.last]))
        finally:
            call_ended.set()
        async with buffer.answering:
            return await self._next_page(job, buffer)

    async def watch(self, body: Mapping[str, str | None]) -> dict[str, Any]:
        with _as_tool_error():
            return await create_watch(self._settings, self._client, body)

    async def _read(self, job: Candidates, buffer: Unreturned, call_ended: asyncio.Event) -> None:
        async with buffer.reading:
            if buffer.has_ended or buffer.is_full:
                return
            async for result in self._stream_follower.results(
                job.keys, wait=True, until=call_ended
            ):
                buffer.add(result)
                buffer.has_ended = bool(result.snapshot and result.final)
                if buffer.is_full:
                    return
            buffer.has_ended |= buffer.last.state.lost and not call_ended.is_set()

    async def _next_page(self, job: Candidates, buffer: Unreturned) -> CallToolResult:
        try:
            page, notes = buffer.page(self._stream_follower.save_stream(job))
        except OSError as error:
            page, notes = buffer.page(saved_in="")
            notes.append(f"The stream's files could not be saved: {error.strerror}.")
        has_it_all = (page.streamed, page.streamed_data) == (buffer.text, buffer.data)
        is_last = buffer.has_ended and has_it_all
        try:
            answer = await self._answers.of([page], notes)
        except ToolError:
            buffer.has_ended = False  # the job was not found, so the next call looks again
            raise
        # Only now: a call that is cancelled while its pictures are fetched returns nothing.
        buffer.remove(page)
        if is_last and self._unreturned.get(job) is buffer:
            del self._unreturned[job]
            self._stream_follower.forget_stream(job)
        return answer

    async def _parse(self, words: str) -> WatchJobs:
        with _as_tool_error():
            return await parse_jobs(words, self._backends, self._client)

    def _line(self, results: list[PollResult]) -> str:
        if len(results) == 1 and results[0].poll_error is not NO_ANSWER:
            return report.progress_of_one(results[0], self._backends)
        return report.progress_of_many([each.final for each in results])


async def _wait_for(
    tasks: list[asyncio.Task[None]],
    limit: Callable[[], float],
    progress: Progress,
    line: Callable[[], str],
) -> None:
    """Wait for the tasks, up to `limit` seconds, and report progress each second."""
    began, pending = steady_time(), set(tasks)
    while pending and (left := began + limit() - steady_time()) > 0:
        done, pending = await asyncio.wait(pending, timeout=min(left, 1))
        for task in done:
            task.result()  # a bug of ours must not pass for a slow job
        if pending:
            await progress(min(steady_time() - began, limit()), limit(), line())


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
