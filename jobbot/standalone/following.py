"""Parses a job's words, and polls it once or until it ends. There is no database."""

import asyncio
import tempfile
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jobbot.backends.base import Backend, Streams
from jobbot.backends.extraction.streams import with_stream
from jobbot.backends.registry import Backends
from jobbot.commands import parse
from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.errors import GiveUp, Mistake, NeedsAdmin, TryLater
from jobbot.core.pacing import eager_gap, is_gone, spare_rate
from jobbot.core.snapshot import JobKey, Snapshot, State, Stream, StreamRead
from jobbot.net.client import BackendClient
from jobbot.net.name_refresher import NameRefresher

STREAM_GAP = 0.5  # seconds between reads of a running stream

PollError = TryLater | NeedsAdmin | GiveUp


@dataclass(frozen=True)
class PollResult:
    """The result of one poll. With no snapshot and no error, no backend knows the job."""

    key: JobKey
    snapshot: Snapshot | None = None
    poll_error: PollError | None = None
    streamed: str = ""
    streamed_data: str = ""  # the chunks' other values, as lines of JSON
    saved_in: str = ""  # the folder that holds the stream's files

    @property
    def state(self) -> State:
        if self.snapshot:
            return self.snapshot.state
        return State.UNSEEN if self.poll_error else State.NOT_FOUND

    @property
    def lost_a_read(self) -> bool:
        """Whether, if this was a read of a stream, it may have taken chunks that never came."""
        return isinstance(self.poll_error, TryLater) and not self.poll_error.unsent

    @property
    def final(self) -> bool:
        """Whether polling again would change nothing."""
        ended = self.snapshot is not None and self.state.ended
        return ended or isinstance(self.poll_error, NeedsAdmin | GiveUp)

    def after(self, earlier: "PollResult") -> "PollResult":
        """This result, with the earlier snapshot if it is only a passing fault."""
        if earlier.snapshot and isinstance(self.poll_error, TryLater):
            return replace(earlier, poll_error=self.poll_error)
        return self


class StreamSoFar:
    """All that has been read of one job's stream."""

    def __init__(self) -> None:
        self.stream, self._text, self._data, self._folder = Stream(), "", "", ""

    def add(self, read: StreamRead) -> Snapshot | None:
        """Take in a read, and return the job's snapshot. The last one has the whole stream."""
        if read.has_chunks:
            self.stream = Stream(outputs=read.outputs, cut_event=read.cut_event)
            self._text, self._data = self._text + read.text, self._data + read.data
        if read.snapshot and read.snapshot.state.ended:
            return with_stream(read.snapshot, self.stream, self._text, self._data)
        return read.snapshot

    def save(self) -> str:
        """Write all but its text to a temporary folder, and return that if there was anything."""
        outputs = self.stream.outputs
        links = "".join(f"{output.url}\n" for output in outputs if output.url)
        files = {f"{n:03}-{output.name}": output.data for n, output in enumerate(outputs, 1)}
        files |= {"links.txt": links.encode(), "data.jsonl": self._data.encode()}
        for name, data in files.items():
            if data:
                self._folder = self._folder or tempfile.mkdtemp(prefix="jobbot-")
                Path(self._folder, name).write_bytes(data)
        return self._folder


async def parse_jobs(text: str, backends: Backends, client: BackendClient) -> WatchJobs:
    """Read the words of /jobstatus. Raises Mistake unless they name jobs."""
    names = NameRefresher(backends, client)
    async with names.background:
        command = await names.parse(partial(parse, text, backends))
    if not isinstance(command, WatchJobs):
        raise Mistake(
            "Give a backend and job ids; other commands work only in Slack.",
            example="runpod <endpoint> <id>",
        )
    return command


class Follower:
    """Polls jobs within each backend's limits."""

    def __init__(self, backends: Backends, client: BackendClient, *, streaming: bool) -> None:
        self._backends = {backend.name: backend for backend in backends.on}
        self._client, self._streaming = client, streaming
        self._streams = defaultdict[JobKey, StreamSoFar](StreamSoFar)
        self._now = asyncio.get_running_loop().time
        self._slots = {each.name: asyncio.Semaphore(each.limits.at_once) for each in backends.on}
        self._next_request_at: defaultdict[str, float] = defaultdict(self._now)
        self._between_polls = Counter[str]()  # jobs, for each backend

    def save_stream(self, job: Candidates) -> str:
        """Save a stream's files and data, since no one can read them again. Returns the folder."""
        return max(self._streams[key].save() for key in job.keys)

    def forget_stream(self, job: Candidates) -> None:
        for key in job.keys:
            self._streams.pop(key, None)

    async def results(
        self, keys: tuple[JobKey, ...], *, wait: bool, until: asyncio.Event | None = None
    ) -> AsyncIterator[PollResult]:
        """Poll once or, with `wait`, until the job ends or `until` is set. Yields each result."""
        started, misses = self._now(), list[float]()
        while not (until and until.is_set()):
            asked_at = self._now()
            result = await self._find(keys)
            yield result
            if not wait or result.final:
                return
            if result.snapshot:
                keys, misses = (result.key,), []
            elif not result.poll_error:
                misses.append(self._now())
                if is_gone(len(misses), misses[0], asked_at):
                    return
            self._between_polls[result.key.backend] += 1
            try:
                await asyncio.sleep(self._gap_after(result, age=self._now() - started))
            finally:
                self._between_polls[result.key.backend] -= 1

    def _gap_after(self, result: PollResult, age: float) -> float:
        if self._streaming and result.state is State.RUNNING:
            return STREAM_GAP
        asked = result.poll_error.after if isinstance(result.poll_error, TryLater) else None
        limits = self._backends[result.key.backend].limits
        spare = spare_rate(limits.per_second, limits.at_once) if result.snapshot else 0
        return max(eager_gap(age, spare / self._between_polls[result.key.backend]), asked or 0)

    async def _find(self, keys: tuple[JobKey, ...]) -> PollResult:
        """Poll each key until one is found. An error outranks "not found": the job may be there."""
        misses = []
        for key in keys:
            result = await self._poll(key)
            if result.snapshot or result.streamed:
                return result
            misses.append(result)
        return max(
            misses, key=lambda miss: (isinstance(miss.poll_error, TryLater), bool(miss.poll_error))
        )

    async def _poll(self, key: JobKey) -> PollResult:
        backend = self._backends[key.backend]
        wait_turn = partial(self._wait_turn, backend)
        try:
            async with self._slots[key.backend]:
                if self._streaming and isinstance(backend, Streams):
                    so_far = self._streams[key]
                    exchange = backend.read_stream(key, so_far.stream)
                    read = await self._client.run(exchange, wait_turn)
                    return PollResult(key, so_far.add(read), None, read.text, read.data)
                return PollResult(key, await self._client.run(backend.poll(key), wait_turn))
        except (TryLater, NeedsAdmin, GiveUp) as error:
            return PollResult(key, poll_error=error)

    async def _wait_turn(self, backend: Backend) -> None:
        turn = max(self._next_request_at[backend.name], self._now())
        self._next_request_at[backend.name] = turn + 1 / backend.limits.per_second
        await asyncio.sleep(turn - self._now())
