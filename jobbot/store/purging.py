"""Delete old records a few at a time, so that no command waits long for the database."""

from jobbot.store.drivers import Table, marks

BATCH = 200
UNNEEDED = "polled = 0 AND NOT EXISTS (SELECT 1 FROM members m WHERE m.job_key = jobs.key)"


class Purging(Table):
    """The deletions. Those that return a bool say whether there may be more to delete."""

    async def old_watches(self, before: float) -> bool:
        """Delete closed watches with their messages, unless one is still to be posted."""
        rows = await self._run_long(
            f"""DELETE FROM watches WHERE id IN (
                    SELECT id FROM watches w WHERE closed_at < ?1 AND NOT EXISTS (
                        SELECT 1 FROM messages m WHERE m.watch_id = w.id
                        AND m.ts = '' AND m.wanted > m.shown)
                    LIMIT {BATCH})
                RETURNING id""",
            before,
        )
        if ids := [watch_id for (watch_id,) in rows]:
            await self._run_long(
                f"DELETE FROM messages WHERE watch_id IN ({marks(1, len(ids))})", *ids
            )
        return len(rows) == BATCH

    async def old_messages(self, before: float) -> bool:
        """Delete receipts, and the shown messages that belong to no watch, such as alerts."""
        await self._run_long("DELETE FROM receipts WHERE at < ?1", before)
        rows = await self._run_long(
            f"""DELETE FROM messages WHERE key IN (
                    SELECT key FROM messages WHERE watch_id = '' AND wanted = shown AND due_at < ?1
                    LIMIT {BATCH})
                RETURNING 1""",
            before,
        )
        return len(rows) == BATCH

    async def unneeded_jobs(self, after: str) -> list[str]:
        rows = await self._run_long(
            f"SELECT key FROM jobs WHERE key > ?1 AND {UNNEEDED} ORDER BY key LIMIT {BATCH}", after
        )
        return [key for (key,) in rows]

    async def delete_jobs(self, keys: list[str]) -> None:
        await self._run_long(
            f"DELETE FROM jobs WHERE key IN ({marks(1, len(keys))}) AND {UNNEEDED}", *keys
        )
