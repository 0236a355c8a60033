"""The tables that record what channels were told.

alerts: one row each time that a channel heard of a job, or would have but for a mute
    job_key, attempt, channel, state; cause and error (see core/causes.py)
    ended: 0 for a stuck job, so that its ending can be told too
    message_key: the alert that counts it; empty while a mute holds it back
    place: its position in that alert's job list
storms: backend, channel, cause, and the latest message_key for them, which the next job may join
    failing: each endpoint that has yet to recover, between spaces
outages: body (an Outage). A row exists only while the outage lasts
    backend: followed by ":" and the endpoint, if only that endpoint's workers are failing
"""

from jobbot.core.alert import JOBS_PER_PAGE, Alert, Cause, Outage
from jobbot.core.causes import cause_of, error_of
from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey, State
from jobbot.store.drivers import Table
from jobbot.store.records import CONTENT, OUTAGE, readable

HELD = "channel = ?1 AND message_key = ''"
HAS_ENDED = (
    "EXISTS (SELECT 1 FROM outcomes o WHERE o.job_key = a.job_key AND o.attempt = a.attempt)"
)


class Alerts(Table):
    """Reads and writes those three tables."""

    async def add(self, channel: str, job: Job, message_key: str, place: int) -> bool:
        """Record that the channel heard of the job. Returns False if it already had."""
        rows = await self._run(
            """INSERT INTO alerts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
               ON CONFLICT DO NOTHING RETURNING 1""",
            str(job.key),
            job.attempt,
            int(job.state.ended),
            channel,
            message_key,
            place,
            job.state.value,
            cause_of(job),
            error_of(job),
        )
        return bool(rows)

    async def job_list(
        self, channel: str, message_key: str, page: int
    ) -> list[tuple[JobKey, State, str]]:
        rows = await self._run(
            f"""SELECT job_key, state, error FROM alerts WHERE channel = ?1 AND message_key = ?2
                AND place >= ?3 ORDER BY place LIMIT {JOBS_PER_PAGE}""",
            channel,
            message_key,
            page * JOBS_PER_PAGE,
        )
        return readable(
            rows,
            lambda key, state, error: (JobKey.parse(key), State(state), error),
            lambda row: f"alert for job {row[0]}",
        )

    async def of_attempt(self, job: JobKey, attempt: int) -> list[tuple[str, str]]:
        """The channel and the message key of each alert that told of the attempt's ending."""
        return await self._pairs(
            """SELECT channel, message_key FROM alerts
               WHERE job_key = ?1 AND attempt = ?2 AND ended = 1 AND message_key <> ''""",
            str(job),
            attempt,
        )

    async def still_failed(self, channel: str, message_key: str, most: int = 10**9) -> list[JobKey]:
        """The alert's jobs whose latest attempt is the failure that it told of."""
        rows = await self._run_long(
            """SELECT a.job_key FROM alerts a JOIN jobs j ON j.key = a.job_key
               WHERE a.channel = ?1 AND a.message_key = ?2 AND j.state IN ('failed', 'timed_out')
               AND NOT EXISTS (
                   SELECT 1 FROM outcomes o WHERE o.job_key = a.job_key AND o.attempt > a.attempt)
               ORDER BY a.place LIMIT ?3""",
            channel,
            message_key,
            most,
        )
        return readable(rows, JobKey.parse, lambda row: f"alert for job {row[0]}")

    async def last_stuck_in(self, job: Job) -> list[tuple[str, str, Cause]]:
        """The messages that told of this job as stuck, and whose stuck jobs have now all ended.

        Each comes as its channel, its key and a count of those jobs.
        """
        stuck = "a.channel = t.channel AND a.message_key = t.message_key AND a.ended = 0"
        rows = await self._run(
            f"""SELECT t.channel, t.message_key, t.state,
                       (SELECT COUNT(*) FROM alerts a WHERE {stuck})
                FROM alerts t WHERE t.job_key = ?1 AND t.attempt = ?2 AND t.ended = 0
                AND t.message_key <> ''
                AND NOT EXISTS (SELECT 1 FROM alerts a WHERE {stuck} AND NOT {HAS_ENDED})""",
            str(job.key),
            job.attempt,
        )
        return readable(
            rows,
            lambda channel, key, state, count: (channel, key, Cause(State(state), "", count)),
            lambda _: f"alert for job {job.key}",
        )

    # Held back by a mute

    async def hold(self, channel: str, job: Job) -> bool:
        last = await self._value(f"SELECT MAX(place) FROM alerts WHERE {HELD}", channel)
        return await self.add(channel, job, "", 0 if last is None else last + 1)

    async def held_causes(self, channel: str) -> list[tuple[str, Cause]]:
        """Each backend's causes by name, the commonest first and successes last."""
        rows = await self._run_long(
            f"""SELECT a.cause, a.state, MIN(a.error), COUNT(*), j.backend,
                       COUNT(CASE WHEN a.ended = 0 AND {HAS_ENDED} THEN 1 END)
                FROM alerts a JOIN jobs j ON j.key = a.job_key WHERE {HELD}
                GROUP BY j.backend, a.state, a.cause
                ORDER BY a.state = 'succeeded', COUNT(*) DESC, MIN(a.place)""",
            channel,
        )
        return readable(
            rows,
            lambda name, state, error, count, backend, ended: (
                name,
                Cause(State(state), error, count, backend, ended=ended),
            ),
            lambda _: f"held alert of channel {channel}",
        )

    async def release_held(self, channel: str, message_key: str) -> None:
        await self._run_long(
            f"UPDATE alerts SET message_key = ?2 WHERE {HELD}", channel, message_key
        )

    # Storms

    async def storm(self, channel: str, backend: str, cause: str) -> str | None:
        """The key of the channel's latest alert for this cause."""
        return await self._value(
            "SELECT message_key FROM storms WHERE backend = ?1 AND channel = ?2 AND cause = ?3",
            backend,
            channel,
            cause,
        )

    async def save_storm(self, channel: str, message_key: str, alert: Alert) -> None:
        await self._run(
            """INSERT INTO storms VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT (backend, channel, cause)
               DO UPDATE SET message_key = ?4, failing = ?5""",
            alert.first.key.backend,
            channel,
            cause_of(alert.first),
            message_key,
            "".join(f" {endpoint} " for endpoint in alert.failing),
        )

    async def save_unshown(self, message_key: str, alert: Alert) -> None:
        """Store a change that the alert's words do not show, and so needs no edit."""
        sql = "UPDATE messages SET content = ?2 WHERE key = ?1"
        await self._run(sql, message_key, CONTENT.dump(alert))

    async def storms_on(self, job: JobKey, cause: str) -> list[str]:
        """The keys of the alerts in which the job's endpoint is failing. No cause means any."""
        return await self._column(
            """SELECT message_key FROM storms
               WHERE failing <> '' AND backend = ?1 AND failing LIKE ?2 AND ?3 IN ('', cause)""",
            job.backend,
            f"% {job.endpoint} %",
            cause,
        )

    async def storms_in(self, channel: str) -> list[str]:
        """The keys of the channel's alerts that have yet to recover."""
        sql = "SELECT message_key FROM storms WHERE failing <> '' AND channel = ?1 ORDER BY cause"
        return await self._column(sql, channel)

    # Outages

    async def outage(self, backend: str, endpoint: str = "") -> Outage | None:
        sql = "SELECT body FROM outages WHERE backend = ?1"
        rows = await self._run(sql, _outage_key(backend, endpoint))
        return next(iter(readable(rows, OUTAGE.load, lambda _: f"outage of {backend}")), None)

    async def save_outage(self, outage: Outage) -> None:
        key = _outage_key(outage.backend, outage.endpoint)
        await self._run("DELETE FROM outages WHERE backend = ?1", key)
        if outage.ended_at is None:
            await self._run("INSERT INTO outages VALUES (?1, ?2)", key, OUTAGE.dump(outage))


def _outage_key(backend: str, endpoint: str) -> str:
    return f"{backend}:{endpoint}" if endpoint else backend
