"""The tables of jobs and what they have streamed.

jobs: key (backend:endpoint:id), backend, endpoint, state, body (a Job)
    id, prompt, error: in lower case, for searching
    stuck: it has not ended, and has not changed for too long
    polled: the poller should be asking about it
    needs_refresh: the poller has yet to read a change that it did not make
chunks: job_key, attempt, text (one read of a stream), start (the characters before it)
    data: the read's other values, as lines of JSON
"""

from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey
from jobbot.store.drivers import Topic
from jobbot.store.rebuilding import RebuildingTable
from jobbot.store.records import JOB

PAGE = 50  # jobs read at once, few enough that no command waits long


class Jobs(RebuildingTable):
    """Reads and writes those two tables."""

    async def get(self, key: JobKey) -> Job | None:
        rows = await self._run("SELECT key, body FROM jobs WHERE key = ?1", str(key))
        return await self._job(*rows[0]) if rows else None

    async def save(self, job: Job, *, refresh: bool = False) -> None:
        """Store a job. `refresh` tells the poller to read it again, and to poll it at once."""
        await self._run(
            """INSERT INTO jobs
                 (key, backend, endpoint, id, prompt, state, polled, needs_refresh, body,
                  error, stuck)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
               ON CONFLICT (key) DO UPDATE
               SET prompt = ?5, state = ?6, polled = ?7,
                   needs_refresh = jobs.needs_refresh | ?8, body = ?9, error = ?10, stuck = ?11""",
            str(job.key),
            job.key.backend,
            job.key.endpoint,
            job.key.id.lower(),
            job.snapshot.prompt.lower(),
            job.state.value,
            int(job.polled),
            int(refresh),
            JOB.dump(job),
            job.snapshot.error.lower() if job.state.failure else "",
            int(job.stuck and not job.state.ended),
        )
        if refresh:
            self._notify(Topic.POLL)

    async def with_id(self, job_id: str) -> list[Job]:
        rows = await self._run("SELECT key, body FROM jobs WHERE id = ?1", job_id.lower())
        return [job for row in rows if (job := await self._job(*row)).key.id == job_id]

    async def polled_endpoints(self) -> list[tuple[str, str]]:
        rows = await self._run_long("SELECT DISTINCT backend, endpoint FROM jobs WHERE polled = 1")
        return [(backend, endpoint) for backend, endpoint in rows]

    async def endpoints_to_refresh(self) -> list[tuple[str, str]]:
        return await self._pairs(
            "SELECT DISTINCT backend, endpoint FROM jobs WHERE needs_refresh = 1"
        )

    async def polled(self, backend: str, endpoint: str, after: str) -> list[Job]:
        """One page of an endpoint's polled jobs, by key, without those that need a refresh."""
        rows = await self._run_long(
            f"""SELECT key, body FROM jobs WHERE polled = 1 AND backend = ?1 AND endpoint = ?2
                AND needs_refresh = 0 AND key > ?3 ORDER BY key LIMIT {PAGE}""",
            backend,
            endpoint,
            after,
        )
        return [await self._job(*row) for row in rows]

    async def take_to_refresh(self, backend: str, endpoint: str) -> list[Job]:
        rows = await self._run(
            f"""UPDATE jobs SET needs_refresh = 0 WHERE key IN (
                    SELECT key FROM jobs WHERE needs_refresh = 1 AND backend = ?1 AND endpoint = ?2
                    LIMIT {PAGE})
                RETURNING key, body""",
            backend,
            endpoint,
        )
        if len(rows) == PAGE:
            self._notify(Topic.POLL)
        return [await self._job(*row) for row in rows]

    async def add_chunk(self, job: Job, text: str, data: str) -> None:
        await self._run_long(
            """INSERT INTO chunks (job_key, attempt, start, text, data) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT (job_key, attempt, start)
               DO UPDATE SET text = chunks.text || ?4, data = chunks.data || ?5""",
            str(job.key),
            job.attempt,
            job.stream.length,
            text,
            data,
        )

    async def stream_data(self, key: JobKey, attempt: int) -> str:
        sql = "SELECT data FROM chunks WHERE job_key = ?1 AND attempt = ?2 ORDER BY start"
        return "".join(data for (data,) in await self._run_long(sql, str(key), attempt))

    async def stream_text(self, key: JobKey, attempt: int, start: int = 0) -> str:
        """The streamed text, from the beginning of the chunk that holds character `start`."""
        rows = await self._run_long(
            """SELECT text FROM chunks WHERE job_key = ?1 AND attempt = ?2 AND start >= (
                   SELECT MAX(start) FROM chunks
                   WHERE job_key = ?1 AND attempt = ?2 AND start <= ?3)
               ORDER BY start""",
            str(key),
            attempt,
            max(start, 0),
        )
        return "".join(text for (text,) in rows)
