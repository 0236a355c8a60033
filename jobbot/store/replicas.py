from jobbot.store.drivers.base import Table, Topic


class Replicas(Table):
    async def enrol(self, replica: str) -> None:
        await self._run("INSERT INTO replicas VALUES (?1, 0)", replica)

    async def beat(self, replica: str) -> dict[str, int]:
        """Count one more beat, and give everyone's. It needs no transaction, so it never waits."""
        sql = "UPDATE replicas SET beats = (beats + 1) % 1000000 WHERE id = ?1"
        await self._run(sql, replica)
        return await self.beats()

    async def beats(self) -> dict[str, int]:
        return {row[0]: row[1] for row in await self._run("SELECT id, beats FROM replicas")}

    async def remove(self, replica: str, unless_past: int | None = None) -> None:
        """Its leases go with it, and from now on its writes are refused."""
        sql = "DELETE FROM replicas WHERE id = ?1 AND beats = COALESCE(?2, beats)"
        await self._run(sql, replica, unless_past)
        self._notify(Topic.POLL)

    async def holder(self, lease: str) -> str | None:
        holder: str | None = await self._value("SELECT holder FROM leases WHERE name = ?1", lease)
        return holder

    async def claim(self, lease: str, replica: str) -> bool:
        await self._run("INSERT INTO leases VALUES (?1, ?2) ON CONFLICT DO NOTHING", lease, replica)
        return await self.holder(lease) == replica

    async def release(self, lease: str, replica: str) -> None:
        await self._run("DELETE FROM leases WHERE name = ?1 AND holder = ?2", lease, replica)
        self._notify(Topic.POLL)
