"""Applies what a server's socket says to its polled jobs: earlier polls, and progress."""

import asyncio
from functools import partial

from jobbot.backends.values import Progressed, QueueChanged
from jobbot.core.snapshot import JobKey
from jobbot.polling.endpoint_worker import EndpointWorker
from jobbot.polling.sockets import Sockets
from jobbot.runtime.tasks import KeyedTasks, forever
from jobbot.tracker.recorder import Recorder

POLL_GAP = 1.0  # the shortest time between polls that frames prompt
PROGRESS_GAP = 2.0  # and between writes of progress
STAYS_OPEN = 30.0  # after the last job, since another often follows


class SocketListener:
    """Listens while the worker has jobs. A frame never changes a job's state: only a poll does."""

    def __init__(
        self, backend: str, sockets: Sockets, worker: EndpointWorker, recorder: Recorder
    ) -> None:
        self._backend, self._sockets = backend, sockets
        self._worker, self._recorder = worker, recorder
        self._queue_changed, self._progressed = asyncio.Event(), asyncio.Event()
        self._progress: dict[JobKey, float] = {}  # the latest, not yet written

    async def run(self) -> None:
        if self._sockets.has_socket(self._backend):
            await forever(self._listen_while_busy)

    async def _listen_while_busy(self) -> None:
        await self._worker.has_jobs.wait()
        listen = partial(self._sockets.listen, self._backend, self._hear)
        async with KeyedTasks[str]() as tasks:
            tasks.start("listen", partial(forever, listen))
            tasks.start("polls", partial(forever, self._prompt_polls))
            tasks.start("progress", partial(forever, self._write_progress))
            while self._worker.idle_for < STAYS_OPEN:
                await asyncio.sleep(STAYS_OPEN)

    def _hear(self, said: QueueChanged | Progressed) -> None:
        if isinstance(said, QueueChanged):
            self._queue_changed.set()
        elif said.snapshot.progress is not None and self._worker.polls(said.key.id):
            self._progress[said.key] = said.snapshot.progress
            self._progressed.set()

    async def _prompt_polls(self) -> None:
        await self._queue_changed.wait()
        self._queue_changed.clear()
        self._worker.poll_front_of_queue()
        await asyncio.sleep(POLL_GAP)

    async def _write_progress(self) -> None:
        await self._progressed.wait()
        self._progressed.clear()
        latest, self._progress = self._progress, {}
        for key, progress in latest.items():
            await self._recorder.progress_pushed(key, progress)
        await asyncio.sleep(PROGRESS_GAP)
