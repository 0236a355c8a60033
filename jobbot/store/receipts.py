"""The table of deliveries from Slack that were handled.

receipts: key (a hash of the delivery), at (when it was handled)
"""

from hashlib import sha256

from jobbot.store.drivers import Table


class Receipts(Table):
    """Reads and writes that table."""

    async def has(self, delivery: str) -> bool:
        return bool(await self._run("SELECT 1 FROM receipts WHERE key = ?1", _key(delivery)))

    async def add(self, delivery: str, now: float) -> None:
        sql = "INSERT INTO receipts VALUES (?1, ?2) ON CONFLICT DO NOTHING"
        await self._run(sql, _key(delivery), now)


def _key(delivery: str) -> str:
    """Hash the delivery, since its text may hold a pasted key."""
    return sha256(delivery.encode(errors="replace")).hexdigest()[:32]
