"""The table of Slack events that were handled.

receipts: key (a hash of the event), at (when it was handled)
"""

from jobbot.store.drivers import Table


class Receipts(Table):
    """Reads and writes that table."""

    async def has(self, key: str) -> bool:
        return bool(await self._run("SELECT 1 FROM receipts WHERE key = ?1", key))

    async def add(self, key: str, now: float) -> None:
        await self._run("INSERT INTO receipts VALUES (?1, ?2) ON CONFLICT DO NOTHING", key, now)
