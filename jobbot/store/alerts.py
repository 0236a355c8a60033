"""The tables that record what channels were told.

alerts: one row each time that a channel heard of a job, or would have but for a mute
    job_key, attempt, channel, state; cause and error (see core/causes.py)
    ended: 0 for a stuck job, so that its ending can be told too
    message_key: the alert that counts it; empty while a mute holds it back
    place: its position in that alert's job list
storms: backend, channel, cause, and the latest message_key for them, which the next job may join
    failing: each endpoint that has yet to succeed again, between spaces
outages: backend, body (an Outage). A row exists only while the outage lasts
"""

from jobbot.core.alert import JOBS_PER_PAGE, Alert, Cause, Outage, PostedAlert
from jobbot.core.causes import cause_of, error_of
from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey, State
from jobbot.store.drivers import Table
from jobbot.store.records import OUTAGE, readable

HELD = "channel = ?1 AND message_key = ''"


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
    ) -> list[tuple[JobKey, State]]:
        rows = await self._run(
            f"""SELECT job_key, state FROM alerts WHERE channel = ?1 AND message_key = ?2
                AND place >= ?3 ORDER BY place LIMIT {JOBS_PER_PAGE}""",
            channel,
            message_key,
            page * JOBS_PER_PAGE,
        )
        return readable(
            rows,
            lambda key, state: (JobKey.parse(key), State(state)),
            lambda row: f"alert for job {row[0]}",
        )

    async def posted_about(self, job: Job) -> list[PostedAlert]:
        """The posts that told of the job's latest attempt, the newest first."""
        rows = await self._run(
            """SELECT a.channel, m.ts, m.key, a.cause
               FROM alerts a JOIN messages m ON m.key = a.message_key
               WHERE a.job_key = ?1 AND a.attempt = ?2 AND m.ts <> ''
               ORDER BY a.ended DESC, m.created_at DESC, m.key""",
            str(job.key),
            job.attempt,
        )
        return [PostedAlert(*row) for row in rows]

    # Held back by a mute

    async def hold(self, channel: str, job: Job) -> None:
        last = await self._value(f"SELECT MAX(place) FROM alerts WHERE {HELD}", channel)
        await self.add(channel, job, "", 0 if last is None else last + 1)

    async def held_causes(self, channel: str) -> list[Cause]:
        rows = await self._run_long(
            f"""SELECT state, MIN(error), COUNT(*) FROM alerts WHERE {HELD}
                GROUP BY state, cause ORDER BY state = 'succeeded', COUNT(*) DESC""",
            channel,
        )
        return readable(
            rows,
            lambda state, error, count: Cause(State(state), error, count),
            lambda _: f"held alert of channel {channel}",
        )

    async def release_held(self, channel: str, message_key: str) -> None:
        await self._run_long(
            f"UPDATE alerts SET message_key = ?2 WHERE {HELD}", channel, message_key
        )

    # Storms

    async def storm(self, channel: str, job: Job) -> str | None:
        """The key of the channel's latest alert for this job's cause."""
        return await self._value(
            "SELECT message_key FROM storms WHERE backend = ?1 AND channel = ?2 AND cause = ?3",
            job.key.backend,
            channel,
            cause_of(job),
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

    async def storms_on(self, backend: str, endpoint: str) -> list[str]:
        """The keys of the alerts in which this endpoint is still failing."""
        return await self._column(
            """SELECT message_key FROM storms
               WHERE failing <> '' AND backend = ?1 AND failing LIKE ?2""",
            backend,
            f"% {endpoint} %",
        )

    # Outages

    async def outage(self, backend: str) -> Outage | None:
        rows = await self._run("SELECT body FROM outages WHERE backend = ?1", backend)
        return next(iter(readable(rows, OUTAGE.load, lambda _: f"outage of {backend}")), None)

    async def save_outage(self, outage: Outage) -> None:
        await self._run("DELETE FROM outages WHERE backend = ?1", outage.backend)
        if outage.ended_at is None:
            await self._run(
                "INSERT INTO outages VALUES (?1, ?2)", outage.backend, OUTAGE.dump(outage)
            )
