"""Ask a backend what is running and waiting, and leave out what the asker may not see."""

from collections import defaultdict

from jobbot.backends.base import ShowsQueue
from jobbot.backends.registry import Backends
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.feed import Source
from jobbot.core.queue import Queue, QueuedJob
from jobbot.core.watch import Asker
from jobbot.net.client import BackendClient
from jobbot.runtime.rate_limit import Bucket
from jobbot.store import Tables

MOST_SHOWN = 10


class Queues:
    """Answers `queue`. It changes nothing."""

    def __init__(self, db: Tables, backends: Backends, client: BackendClient) -> None:
        self._db, self._backends, self._client = db, backends, client
        self._rates = defaultdict[str, Bucket](lambda: Bucket(1, 5))  # by backend

    async def read(self, asker: Asker, source: Source) -> Queue:
        backend = self._backends.get(source.backend)
        assert isinstance(backend, ShowsQueue)
        try:
            exchange = backend.read_queue(source.scope)
            report = await self._client.run(exchange, self._rates[source.backend].take)
        except (TryLater, NeedsAdmin, GiveUp) as fault:
            return Queue(source, fault=str(fault))
        jobs = []
        for job in report.jobs[:MOST_SHOWN]:
            watches = await self._db.watches.of_job(job.key)
            visible = next((watch for watch in watches if watch.visible_to(asker)), None)
            jobs.append(QueuedJob(job.state, job.key if visible or not watches else None, visible))
        return Queue(
            source,
            report.running,
            report.waiting,
            tuple(jobs),
            report.workers,
            report.problem,
            report.note,
        )
