"""The tables behind Run again.

reruns: key, watch_id (the watch whose button was pressed), backend, state, body (a Rerun)
inputs: job_key, body (what the job was submitted with, kept while its backend may lose it)
"""

from jobbot.core.rerun import Rerun, RerunState
from jobbot.core.snapshot import JobKey
from jobbot.store.drivers import Table, Topic
from jobbot.store.records import RERUN, readable


class Reruns(Table):
    """Reads and writes those two tables."""

    async def get(self, key: str) -> Rerun | None:
        body = await self._value("SELECT body FROM reruns WHERE key = ?1", key)
        return RERUN.load(body) if body else None

    async def save(self, rerun: Rerun) -> None:
        await self._run(
            """INSERT INTO reruns (key, watch_id, backend, state, body) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT (key) DO UPDATE SET state = ?4, body = ?5""",
            rerun.key,
            rerun.watch_id,
            rerun.job.backend,
            rerun.state.value,
            RERUN.dump(rerun),
        )
        self._notify(Topic.RERUN)

    async def unfinished(self) -> list[Rerun]:
        rows = await self._run("SELECT key, body FROM reruns WHERE state IN ('wanted', 'sending')")
        return readable(rows, lambda _, body: RERUN.load(body), lambda row: f"rerun {row[0]}")

    async def is_sending(self, backend: str) -> bool:
        """Whether the backend may have a job of ours whose watch is not stored yet."""
        return any(
            each.state is RerunState.SENDING and each.job.backend == backend
            for each in await self.unfinished()
        )

    async def input_of(self, key: JobKey) -> str:
        return await self._value("SELECT body FROM inputs WHERE job_key = ?1", str(key)) or ""

    async def keep_input(self, key: JobKey, text: str) -> None:
        await self._run("INSERT INTO inputs VALUES (?1, ?2) ON CONFLICT DO NOTHING", str(key), text)

    async def drop_input(self, key: JobKey) -> None:
        await self._run("DELETE FROM inputs WHERE job_key = ?1", str(key))
