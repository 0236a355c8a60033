"""The tables of watches, their jobs and their followers.

watches: id, owner, channel, label (in lower case), open, created_at, closed_at, body (a Watch)
    public: NULL until Slack has said
    accepts_jobs_in: the channel that was asked for, while the API may add jobs
    reconcile_at: when to apply the watch rules again, if ever
members: watch_id, job_key, joined_at
    number: the job's number in the watch. Rows that share one are candidates for one id
    preference: the order of those candidates, from 0
followers: user_id, watch_id. Those who joined a watch after its owner
"""

from collections import defaultdict

from jobbot.core.job import Job
from jobbot.core.snapshot import JobKey
from jobbot.core.watch import Watch
from jobbot.store.drivers import Topic
from jobbot.store.rebuilding import RebuildingTable
from jobbot.store.records import WATCH


class Watches(RebuildingTable):
    """Reads and writes those three tables."""

    async def get(self, watch_id: str) -> Watch | None:
        rows = await self._run("SELECT id, body FROM watches WHERE id = ?1", watch_id)
        return await self._watch(*rows[0]) if rows else None

    async def save(self, watch: Watch) -> None:
        await self._run(
            """INSERT INTO watches
                 (id, owner, channel, label, public, open, accepts_jobs_in, created_at, closed_at,
                  body)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
               ON CONFLICT (id) DO UPDATE SET channel = ?3, label = ?4, public = ?5, open = ?6,
                   accepts_jobs_in = ?7, closed_at = ?9, body = ?10""",
            watch.id,
            watch.owner,
            watch.channel,
            watch.label.lower(),
            None if watch.public is None else int(watch.public),
            int(watch.open),
            watch.asked_in if watch.open and watch.accepts_jobs_until else None,
            watch.created_at,
            watch.ended_at,
            WATCH.dump(watch),
        )
        if watch.public is None:
            self._notify(Topic.VISIBILITY)

    async def of_job(self, key: JobKey) -> list[Watch]:
        return await self._watches(
            """SELECT w.id, w.body FROM members m JOIN watches w ON w.id = m.watch_id
               WHERE m.job_key = ?1 ORDER BY w.created_at""",
            str(key),
        )

    async def accepting_jobs(self, channel: str, label: str) -> list[Watch]:
        """The newest batches that the API may add jobs to."""
        return await self._watches(
            """SELECT id, body FROM watches WHERE accepts_jobs_in = ?1 AND label = ?2
               ORDER BY created_at DESC LIMIT 5""",
            channel,
            label.lower(),
        )

    async def exist(self) -> bool:
        return bool(await self._run("SELECT 1 FROM watches LIMIT 1"))

    async def channels_of_unknown_visibility(self) -> list[str]:
        sql = "SELECT DISTINCT channel FROM watches WHERE public IS NULL AND channel <> ''"
        return await self._column(sql)

    async def unrouted(self) -> list[Watch]:
        """The watches that wait for their channel or owner to be looked up, the oldest first."""
        return await self._watches(
            "SELECT id, body FROM watches WHERE public IS NULL AND channel = '' ORDER BY created_at"
        )

    async def of_unknown_visibility(self, channel: str) -> list[Watch]:
        sql = "SELECT id, body FROM watches WHERE public IS NULL AND channel = ?1 LIMIT 50"
        return await self._watches(sql, channel)

    async def count_open(self, owner: str) -> int:
        sql = "SELECT COUNT(*) FROM watches WHERE owner = ?1 AND open = 1"
        return await self._value(sql, owner) or 0

    async def _watches(self, sql: str, *args: object) -> list[Watch]:
        return [await self._watch(*row) for row in await self._run(sql, *args)]

    # Members

    async def candidates(self, watch_id: str) -> dict[int, list[Job]]:
        """For each number, the jobs that it may stand for, the preferred one first."""
        rows = await self._run(
            """SELECT m.number, j.key, j.body FROM members m JOIN jobs j ON j.key = m.job_key
               WHERE m.watch_id = ?1 ORDER BY m.number, m.preference""",
            watch_id,
        )
        numbered = defaultdict(list)
        for number, key, body in rows:
            numbered[number].append(await self._job(key, body))
        return dict(numbered)

    async def keys(self, watch_id: str) -> dict[JobKey, int]:
        rows = await self._run("SELECT job_key, number FROM members WHERE watch_id = ?1", watch_id)
        return {JobKey.parse(key): number for key, number in rows}

    async def add_member(
        self, watch_id: str, key: JobKey, number: int, preference: int, now: float
    ) -> None:
        await self._run(
            "INSERT INTO members VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
            watch_id,
            str(key),
            number,
            preference,
            now,
        )

    async def remove_member(self, watch_id: str, key: JobKey) -> None:
        sql = "DELETE FROM members WHERE watch_id = ?1 AND job_key = ?2"
        await self._run(sql, watch_id, str(key))

    async def add_follower(self, watch_id: str, user: str) -> None:
        sql = "INSERT INTO followers VALUES (?1, ?2) ON CONFLICT DO NOTHING"
        await self._run(sql, user, watch_id)

    async def remove_follower(self, watch_id: str, user: str) -> None:
        sql = "DELETE FROM followers WHERE user_id = ?1 AND watch_id = ?2"
        await self._run(sql, user, watch_id)

    # When to reconcile

    async def reconcile_by(self, watch_id: str, at: float) -> None:
        """Have the watch reconciled at that time, unless it is due sooner."""
        if await self._run(
            """UPDATE watches SET reconcile_at = ?2
               WHERE id = ?1 AND (reconcile_at IS NULL OR reconcile_at > ?2) RETURNING 1""",
            watch_id,
            at,
        ):
            self._notify(Topic.RECONCILE)

    async def pull_back(self, latest: float) -> None:
        """Make every watch that is due after `latest` due now. For a clock that has jumped back."""
        await self._run_long("UPDATE watches SET reconcile_at = 0 WHERE reconcile_at > ?1", latest)
        self._notify(Topic.RECONCILE)

    async def next_reconcile(self) -> float | None:
        return await self._value(
            "SELECT MIN(reconcile_at) FROM watches WHERE reconcile_at IS NOT NULL"
        )

    async def take_due_to_reconcile(self, now: float) -> Watch | None:
        rows = await self._run(
            """UPDATE watches SET reconcile_at = NULL WHERE id = (
                   SELECT id FROM watches WHERE reconcile_at <= ?1 ORDER BY reconcile_at LIMIT 1)
               RETURNING id, body""",
            now,
        )
        return await self._watch(*rows[0]) if rows else None
