"""The table of result files. Each is found, then fetched, then uploaded; or given up.

outputs: job_key, attempt, place (its position in the job's outputs, from 1), url
    to_fetch: it has yet to be downloaded, from `host`, and no sooner than `fetch_at`
    failures: how many tries in a row have failed
    failing_since: `fetch_at`, less the gaps that were planned after those tries
    problem: why the last try failed; without `to_fetch`, why it was given up
    held: its bytes are stored, as they are while they are needed
    file, size: their name in files.py's storage, and their length
    data: the bytes themselves, if they are few or came from format 3
    delivered: Slack has it, alone or in a bundle
    digest, slack_file: the hash of its bytes; a SlackFile, once uploaded alone
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jobbot.core.message import SlackFile
from jobbot.core.snapshot import JobKey, Output
from jobbot.store.drivers import Table, Topic, marks
from jobbot.store.records import SLACK_FILE

THIS_ONE = "job_key = ?1 AND attempt = ?2 AND place = ?3"
NEEDED = """EXISTS (
    SELECT 1 FROM members b JOIN watches w ON w.id = b.watch_id
    WHERE b.job_key = outputs.job_key AND w.channel <> '' AND (w.open = 1 OR EXISTS (
        SELECT 1 FROM messages m WHERE m.watch_id = w.id AND m.copy_at IS NOT NULL)))"""
NAMES_AT_ONCE = 500


class OutputKey(NamedTuple):
    """The primary key of an output."""

    job: str
    attempt: int
    place: int

    @property
    def backend(self) -> str:
        return JobKey.parse(self.job).backend


class Written(NamedTuple):
    """A file in storage."""

    name: str
    size: int
    digest: str


@dataclass(frozen=True)
class StoredOutput:
    """How far an output has come."""

    held: bool = False
    problem: str = ""
    digest: str = ""
    slack_file: SlackFile | None = None
    to_fetch: bool = False
    file: str = ""
    size: int = 0
    failures: int = 0
    failing_since: float = 0
    fetch_at: float = 0


def host_of(url: str) -> str:
    """The host and port of a link, which need not be valid."""
    found = re.search(r"//(?:[^/?#]*@)?([^/?#]*)", url)
    return found[1].lower() if found else ""


class Outputs(Table):
    """Reads and writes that table."""

    async def found(self, key: OutputKey, output: Output, kept: Written | str = "") -> None:
        """Store an output. Finding it again, for a later watch, retries a download that failed.

        If its bytes came in the reply, `kept` may be the file that holds them, or why none does.
        """
        problem = kept if isinstance(kept, str) and not output.url else ""
        await self._run_long(
            """INSERT INTO outputs (job_key, attempt, place, url, to_fetch, held, host, problem)
               VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7)
               ON CONFLICT (job_key, attempt, place) DO UPDATE SET url = ?4, host = ?6,
                   to_fetch = CASE WHEN outputs.held + outputs.delivered > 0 THEN 0 ELSE ?5 END,
                   problem = CASE WHEN ?4 = '' AND ?7 = '' THEN outputs.problem ELSE ?7 END,
                   failures = 0, failing_since = 0, fetch_at = 0""",
            *key,
            output.url,
            int(bool(output.url)),
            host_of(output.url),
            problem,
        )
        if isinstance(kept, Written):
            await self.fetched(key, output.url, kept)
        elif output.data is not None and not kept:
            await self._run_long(
                f"""UPDATE outputs SET to_fetch = 0, held = 1, file = '', data = ?4
                    WHERE {THIS_ONE} AND held = 0""",
                *key,
                output.data,
            )
        self._notify(Topic.COPY)

    async def forget(self, key: OutputKey) -> None:
        await self._run_long(f"DELETE FROM outputs WHERE {THIS_ONE}", *key)

    async def get(self, key: OutputKey) -> StoredOutput:
        rows = await self._run_long(
            f"""SELECT held, problem, digest, slack_file, to_fetch,
                    file, size, failures, failing_since, fetch_at
                FROM outputs WHERE {THIS_ONE}""",
            *key,
        )
        if not rows:
            return StoredOutput()
        held, problem, digest, uploaded, to_fetch, *rest = rows[0]
        slack_file = SLACK_FILE.load(uploaded) if uploaded else None
        return StoredOutput(bool(held), problem, digest, slack_file, bool(to_fetch), *rest)

    async def data(self, key: OutputKey) -> bytes | None:
        rows = await self._run_long(f"SELECT data FROM outputs WHERE {THIS_ONE}", *key)
        return rows[0][0] if rows else None

    async def to_fetch(self, now: float, per_host: int, most: int) -> list[tuple[OutputKey, str]]:
        """The downloads that are due, taking the hosts in turn. Only a needed one is retried."""
        rows = await self._run(
            f"""SELECT job_key, attempt, place, url FROM (
                    SELECT job_key, attempt, place, url,
                        ROW_NUMBER() OVER (PARTITION BY host ORDER BY fetch_at) AS turn
                    FROM outputs
                    WHERE to_fetch = 1 AND fetch_at <= ?1 AND (failures = 0 OR {NEEDED})) due
                WHERE turn <= ?2 ORDER BY turn LIMIT ?3""",
            now,
            per_host,
            most,
        )
        return [(OutputKey(job, attempt, place), url) for job, attempt, place, url in rows]

    async def fetched(self, key: OutputKey, url: str, file: Written) -> None:
        await self._run_long(
            """INSERT INTO outputs
                   (job_key, attempt, place, url, to_fetch, held, file, size, digest)
               VALUES (?1, ?2, ?3, ?4, 0, 1, ?5, ?6, ?7)
               ON CONFLICT (job_key, attempt, place) DO UPDATE
               SET to_fetch = 0, held = 1, file = ?5, size = ?6, digest = ?7,
                   problem = '', failures = 0, failing_since = 0, fetch_at = 0
               WHERE outputs.held = 0""",
            *key,
            url,
            *file,
        )

    async def not_fetched(self, key: OutputKey, url: str, after: StoredOutput) -> None:
        await self._run_long(
            """INSERT INTO outputs (job_key, attempt, place, url, host, held,
                   to_fetch, problem, failures, failing_since, fetch_at)
               VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7, ?8, ?9, ?10)
               ON CONFLICT (job_key, attempt, place) DO UPDATE
               SET to_fetch = ?6, problem = ?7, failures = ?8, failing_since = ?9, fetch_at = ?10
               WHERE outputs.held = 0""",
            *key,
            *(url, host_of(url), int(after.to_fetch), after.problem),
            *(after.failures, after.failing_since, after.fetch_at),
        )

    async def pull_back(self, latest: float) -> None:
        """Make the downloads that are due after `latest` due then: the clock has jumped back."""
        await self._run_long(
            """UPDATE outputs SET failing_since = failing_since - fetch_at + ?1, fetch_at = ?1
               WHERE to_fetch = 1 AND fetch_at > ?1""",
            latest,
        )

    async def missing(self, key: OutputKey, file: str) -> None:
        """Note that the bytes have gone, as when the database was moved without its folder."""
        await self._run_long(
            f"UPDATE outputs SET held = 0 WHERE {THIS_ONE} AND file = ?4 AND data IS NULL",
            *key,
            file,
        )

    async def holding(self, files: Sequence[str]) -> dict[str, bool]:
        """For each of the files that an output names, whether any still holds it."""
        held: dict[str, bool] = {}
        for start in range(0, len(files), NAMES_AT_ONCE):
            some = files[start : start + NAMES_AT_ONCE]
            sql = f"""SELECT file, MAX(held) FROM outputs
                      WHERE file IN ({marks(1, len(some))}) GROUP BY file"""
            held |= {file: bool(flag) for file, flag in await self._run_long(sql, *some)}
        return held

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
        """Give up the bytes that no thread needs, unless they exist nowhere else."""
        rows = await self._run_long(
            f"""UPDATE outputs SET held = 0, data = NULL
                WHERE held = 1 AND (delivered = 1 OR url <> '') AND NOT {NEEDED} RETURNING 1"""
        )
        return len(rows)
