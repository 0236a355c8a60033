"""The table of result files. Each is found, then fetched, then uploaded; or given up.

outputs: job_key, attempt, place (its position in the job's outputs, from 1), url
    to_fetch: it has yet to be downloaded
    problem: why the download was given up
    data: its bytes, while they are needed; held: `data` is there
    delivered: Slack has it, alone or in a bundle
    digest, slack_file: the hash of its bytes and a SlackFile, once uploaded alone
"""

from dataclasses import dataclass
from typing import NamedTuple

from jobbot.core.message import SlackFile
from jobbot.core.snapshot import JobKey, Output
from jobbot.store.drivers import Table, Topic
from jobbot.store.records import SLACK_FILE

THIS_ONE = "job_key = ?1 AND attempt = ?2 AND place = ?3"


class OutputKey(NamedTuple):
    """The primary key of an output."""

    job: str
    attempt: int
    place: int

    @property
    def backend(self) -> str:
        return JobKey.parse(self.job).backend


@dataclass(frozen=True)
class StoredOutput:
    """How far an output has come."""

    held: bool = False
    problem: str = ""
    digest: str = ""
    slack_file: SlackFile | None = None


class Outputs(Table):
    """Reads and writes that table."""

    async def found(self, key: OutputKey, output: Output) -> None:
        """Store an output. Finding it again, for a later watch, retries a download that failed."""
        await self._run_long(
            """INSERT INTO outputs (job_key, attempt, place, url, to_fetch, held, data)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
               ON CONFLICT (job_key, attempt, place) DO UPDATE SET url = ?4, problem = '',
                   to_fetch = CASE WHEN outputs.held + outputs.delivered > 0 THEN 0 ELSE ?5 END,
                   held = outputs.held | ?6, data = COALESCE(outputs.data, ?7)""",
            *key,
            output.url,
            int(output.data is None),
            int(output.data is not None),
            output.data,
        )
        self._notify(Topic.COPY)

    async def forget(self, key: OutputKey) -> None:
        await self._run_long(f"DELETE FROM outputs WHERE {THIS_ONE}", *key)

    async def get(self, key: OutputKey) -> StoredOutput:
        rows = await self._run_long(
            f"SELECT held, problem, digest, slack_file FROM outputs WHERE {THIS_ONE}", *key
        )
        if not rows:
            return StoredOutput()
        held, problem, digest, file = rows[0]
        return StoredOutput(bool(held), problem, digest, SLACK_FILE.load(file) if file else None)

    async def data(self, key: OutputKey) -> bytes | None:
        rows = await self._run_long(f"SELECT data FROM outputs WHERE {THIS_ONE}", *key)
        return rows[0][0] if rows else None

    async def to_fetch(self, most: int) -> list[tuple[OutputKey, str]]:
        rows = await self._run(
            "SELECT job_key, attempt, place, url FROM outputs WHERE to_fetch = 1 LIMIT ?1", most
        )
        return [(OutputKey(job, attempt, place), url) for job, attempt, place, url in rows]

    async def fetched(self, key: OutputKey, url: str, data: bytes | None, problem: str) -> None:
        await self._run_long(
            """INSERT INTO outputs (job_key, attempt, place, url, to_fetch, held, data, problem)
               VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6, ?7)
               ON CONFLICT (job_key, attempt, place) DO UPDATE
               SET to_fetch = 0, held = ?5, data = ?6, problem = ?7""",
            *key,
            url,
            int(data is not None),
            data,
            problem,
        )

    async def uploaded(self, key: OutputKey, digest: str, file: SlackFile) -> None:
        await self._run_long(
            f"UPDATE outputs SET digest = ?4, slack_file = ?5, delivered = 1 WHERE {THIS_ONE}",
            *key,
            digest,
            SLACK_FILE.dump(file),
        )

    async def delivered(self, key: OutputKey) -> None:
        await self._run_long(f"UPDATE outputs SET delivered = 1 WHERE {THIS_ONE}", *key)

    async def any_held(self) -> bool:
        return bool(await self._run("SELECT 1 FROM outputs WHERE held = 1 LIMIT 1"))

    async def release(self) -> int:
        """Drop the bytes that no thread still needs, unless they exist nowhere else."""
        rows = await self._run_long(
            """UPDATE outputs SET held = 0, data = NULL
               WHERE held = 1 AND (delivered = 1 OR url <> '') AND NOT EXISTS (
                   SELECT 1 FROM members b JOIN watches w ON w.id = b.watch_id
                   WHERE b.job_key = outputs.job_key AND w.channel <> '' AND (w.open = 1 OR EXISTS (
                       SELECT 1 FROM messages m WHERE m.watch_id = w.id AND m.copy_at IS NOT NULL)))
               RETURNING 1"""
        )
        return len(rows)
