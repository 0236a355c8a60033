"""The table of how each attempt ended, for run times and statistics.

outcomes: job_key, attempt, backend, endpoint, state, ended_at, public, cost (US dollars)
    took, ran_for: seconds with and without the queue, where known
    cause, error: see core/causes.py
    minute: `ended_at` in whole minutes, which every database divides alike
    waited, had_webhook: as in Timing
"""

from jobbot.core.causes import cause_of, error_of
from jobbot.core.job import Job
from jobbot.core.run_times import REMEMBERED, Timing
from jobbot.core.snapshot import JobKey
from jobbot.store.bad_rows import readable
from jobbot.store.drivers.base import Table

LONGEST = 1e9  # seconds. A larger value, or text (SQLite allows it anywhere), is a bad row


class Outcomes(Table):
    """Reads and writes that table. Statistics sums it up."""

    async def add(self, job: Job, waited: float | None, had_webhook: bool) -> None:
        await self._run(
            """INSERT INTO outcomes
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
               ON CONFLICT (job_key, attempt) DO UPDATE
               SET state = ?5, ended_at = ?6, took = ?7, ran_for = ?8, cost = ?9, cause = ?10,
                   error = ?11, minute = ?12""",
            str(job.key),
            job.attempt,
            job.key.backend,
            job.key.endpoint,
            job.state.value,
            job.ended_at,
            job.took,
            job.snapshot.ran_for,
            job.snapshot.cost,
            cause_of(job),
            error_of(job),
            int((job.ended_at or 0) // 60),
            int(job.public),
            waited,
            int(had_webhook),
        )

    async def publish(self, key: JobKey) -> None:
        await self._run("UPDATE outcomes SET public = 1 WHERE job_key = ?1", str(key))

    async def timings(self, backend: str, endpoint: str) -> list[Timing]:
        """The endpoint's latest successes, oldest first."""
        rows = await self._run(
            f"""SELECT job_key, took, COALESCE(ran_for, took), waited, had_webhook FROM outcomes
                WHERE backend = ?1 AND endpoint = ?2 AND state = 'succeeded' AND took IS NOT NULL
                ORDER BY ended_at DESC LIMIT {REMEMBERED}""",
            backend,
            endpoint,
        )
        return readable(reversed(rows), _timing, lambda row: f"outcome of job {row[0]}")

    async def recent_endpoints(self, most: int) -> list[tuple[str, str]]:
        rows = await self._run(
            """SELECT backend, endpoint FROM (
                   SELECT backend, endpoint, ended_at FROM outcomes
                   ORDER BY ended_at DESC LIMIT 1000
               ) AS recent WHERE endpoint <> ''
               GROUP BY backend, endpoint ORDER BY MAX(ended_at) DESC LIMIT ?1""",
            most,
        )
        return [(backend, endpoint) for backend, endpoint in rows]


def _timing(_: str, took: float, ran_for: float, waited: float | None, had_webhook: int) -> Timing:
    if not all(0 <= seconds < LONGEST for seconds in (took, ran_for, waited or 0)):
        raise ValueError("not a duration")
    return Timing(took, ran_for, waited, bool(had_webhook))
