"""The table of how each attempt ended, and the run times and statistics that are read from it.

outcomes: job_key, attempt, backend, endpoint, state, ended_at, public, cost (US dollars)
    took, ran_for: seconds with and without the queue, where known
    cause, error: see core/causes.py
    minute: `ended_at` in whole minutes, which every database divides alike
    waited, had_webhook: as in Timing
"""

import math
from collections import Counter
from typing import NamedTuple

from jobbot.core.alert import Bar, Cause, Summary, sole_ending
from jobbot.core.causes import cause_of, error_of
from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.core.commands import Event, Filter
from jobbot.core.job import Job
from jobbot.core.run_times import REMEMBERED, Timing
from jobbot.core.snapshot import JobKey, State
from jobbot.store.drivers import Table
from jobbot.store.records import readable

LONGEST = 1e9  # seconds. A larger value, or text (SQLite allows it anywhere), is a bad row

BAR_WIDTHS = (HOUR / 12, HOUR / 2, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 3 * DAY)
MOST_BARS = 10
MOST_CAUSES = 5
WATCHES = """SELECT 1 FROM members m JOIN watches w ON w.id = m.watch_id
    WHERE m.job_key = o.job_key"""
STATES = ", ".join(f"'{state}'" for state in State)
READABLE = f"o.state IN ({STATES}) AND COALESCE(o.took, 0) < {LONGEST}"
# A channel is shown the public jobs and its own.
IN_VIEW = f"""FROM outcomes o WHERE o.ended_at >= ?1 AND o.ended_at < ?2 AND {READABLE}
    AND ?4 IN ('', o.backend) AND ?5 IN ('', o.endpoint)
    AND (o.public = 1 OR EXISTS ({WATCHES} AND w.channel = ?3))
    AND (?6 = '' OR EXISTS ({WATCHES} AND w.label = ?6 AND (w.public = 1 OR w.channel = ?3)))"""
# An attempt was retried if a later one has ended or is under way. No backend retries a success.
RETRIED = """(o.state <> 'succeeded' AND (
    EXISTS (SELECT 1 FROM outcomes n WHERE n.job_key = o.job_key AND n.attempt > o.attempt)
    OR EXISTS (SELECT 1 FROM jobs j WHERE j.key = o.job_key
               AND j.state IN ('queued', 'running'))))"""
OF_EVENT = {
    Event.SUCCEEDED: "AND o.state = 'succeeded'",
    Event.FAILED: "AND o.state NOT IN ('succeeded', 'cancelled')",
}


class Outcomes(Table):
    """Reads and writes that table."""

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

    async def has_public_job(self, backend: str, endpoint: str) -> bool:
        """Whether one on the endpoint has ended or is watched. An empty backend means any."""
        there = "?1 IN ('', backend) AND endpoint = ?2"
        rows = await self._run_long(
            f"""SELECT 1 WHERE EXISTS (SELECT 1 FROM outcomes WHERE {there} AND public = 1)
                OR EXISTS (SELECT 1 FROM jobs j JOIN members m ON m.job_key = j.key
                           JOIN watches w ON w.id = m.watch_id
                           WHERE polled = 1 AND {there} AND state <> 'unseen' AND w.public = 1)""",
            backend,
            endpoint,
        )
        return bool(rows)

    async def recent_endpoints(self, most: int) -> list[tuple[str, str]]:
        return await self._pairs(
            """SELECT backend, endpoint FROM (
                   SELECT backend, endpoint, ended_at FROM outcomes
                   ORDER BY ended_at DESC LIMIT 1000
               ) AS recent WHERE endpoint <> ''
               GROUP BY backend, endpoint ORDER BY MAX(ended_at) DESC LIMIT ?1""",
            most,
        )


def _timing(_: str, took: float, ran_for: float, waited: float | None, had_webhook: int) -> Timing:
    if not all(0 <= seconds < LONGEST for seconds in (took, ran_for, waited or 0)):
        raise ValueError("not a duration")
    return Timing(took, ran_for, waited, bool(had_webhook))


class Load(NamedTuple):
    """How much work is open or waiting."""

    watches: int
    jobs: int
    posts: int
    edits: int
    copies: int


class Statistics(Table):
    """The queries behind the metrics, `stats` and digests."""

    async def load(self) -> Load:
        (counts,) = await self._run_long(
            """SELECT (SELECT COUNT(*) FROM watches WHERE closed_at IS NULL),
                      (SELECT COUNT(*) FROM jobs WHERE polled = 1),
                      (SELECT COUNT(*) FROM messages WHERE wanted > shown AND ts = ''),
                      (SELECT COUNT(*) FROM messages WHERE wanted > shown AND ts <> ''),
                      (SELECT COUNT(*) FROM messages WHERE copy_at IS NOT NULL)"""
        )
        return Load(*counts)

    async def summary(
        self, channel: str, only: Filter, start: float, end: float, zone: str
    ) -> Summary:
        """Sum up what the channel may see of a period."""
        narrowest = (end - start) / MOST_BARS
        # The width of a bar, in minutes.
        step = int(next((w for w in BAR_WIDTHS if w >= narrowest), narrowest) / MINUTE)
        view = (start, end, channel, only.backend, only.endpoint, only.label.lower())
        first_minute = int(start // 60)
        attempts = f"{IN_VIEW} {OF_EVENT[event]}" if (event := sole_ending(only)) else IN_VIEW
        last_attempts = f"{attempts} AND NOT {RETRIED}"
        every_group = await self._run_long(
            f"""SELECT (o.minute - ?7) / ?8, o.state, COUNT(*), COUNT(o.took), MAX(o.took),
                       COUNT(o.cost), SUM(o.cost), {RETRIED} {attempts} GROUP BY 1, 2, 8""",
            *view,
            first_minute,
            step,
        )
        groups = [group for group in every_group if not group[7]]
        counts, succeeded, failed = Counter[State](), Counter[int](), Counter[int]()
        bars = math.ceil(round((end - start) / 60) / step) or 1
        for bar, name, number, *_ in groups:
            state, bar = State(name), min(bar, bars - 1)
            counts[state] += number
            succeeded[bar] += number * (state is State.SUCCEEDED)
            failed[bar] += number * state.failure
        causes = await self._run_long(
            f"""SELECT o.state, MIN(o.error), COUNT(*) {last_attempts}
                AND o.state IN ('failed', 'timed_out')
                GROUP BY o.state, o.cause ORDER BY 3 DESC, 2 LIMIT {MOST_CAUSES}""",
            *view,
        )
        costed = sum(group[5] for group in every_group)
        return Summary(
            start,
            end,
            zone,
            only,
            counts=dict(counts),
            bars=tuple(Bar(start + n * step * 60, succeeded[n], failed[n]) for n in range(bars)),
            causes=tuple(Cause(State(state), error, number) for state, error, number in causes),
            median=await self._median(last_attempts, view, sum(group[3] for group in groups)),
            slowest=max((group[4] for group in groups if group[3]), default=None),
            cost=sum(group[6] or 0 for group in every_group) if costed else None,
            costed=costed,
            retried=sum(group[2] for group in every_group if group[7]),
        )

    async def _median(self, rows: str, view: tuple[object, ...], timed: int) -> float | None:
        middle = await self._run_long(
            f"SELECT o.took {rows} AND o.took IS NOT NULL ORDER BY o.took LIMIT ?7 OFFSET ?8",
            *view,
            2 - timed % 2,
            max(timed - 1, 0) // 2,
        )
        return sum(took for (took,) in middle) / len(middle) if middle else None
