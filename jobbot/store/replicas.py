"""The tables behind leases.py, used only where several processes share the database.

replicas: id (new for each session), heartbeats (a count that rises while it lives)
leases: name, holder (a replica's id). A lease is deleted with its holder
"""

from jobbot.store.drivers import Table, Topic


class Replicas(Table):
    """Reads and writes those two tables."""

    async def enrol(self, replica: str) -> None:
        await self._run("INSERT INTO replicas VALUES (?1, 0)", replica)

    async def beat(self, replica: str) -> dict[str, int]:
        """Count one more heartbeat, and return everyone's. It waits for no transaction."""
        sql = "UPDATE replicas SET heartbeats = (heartbeats + 1) % 1000000 WHERE id = ?1"
        await self._run(sql, replica)
        return await self.heartbeats()

    async def heartbeats(self) -> dict[str, int]:
        return dict(await self._pairs("SELECT id, heartbeats FROM replicas"))

    async def remove(self, replica: str, unless_past: int | None = None) -> None:
        """End a session: free its leases and refuse its writes from now on.

        With `unless_past`, do so only if its heartbeats still stand at that count.
        """
        sql = "DELETE FROM replicas WHERE id = ?1 AND heartbeats = COALESCE(?2, heartbeats)"
        await self._run(sql, replica, unless_past)
        self._notify(Topic.POLL)

    async def holder(self, lease: str) -> str | None:
        return await self._value("SELECT holder FROM leases WHERE name = ?1", lease)

    async def claim(self, lease: str, replica: str) -> bool:
        await self._run("INSERT INTO leases VALUES (?1, ?2) ON CONFLICT DO NOTHING", lease, replica)
        return await self.holder(lease) == replica

    async def release(self, lease: str, replica: str) -> None:
        await self._run("DELETE FROM leases WHERE name = ?1 AND holder = ?2", lease, replica)
        self._notify(Topic.POLL)
