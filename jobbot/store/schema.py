"""Apply the numbered migrations. A released one never changes: add the next number instead.

migrations: number. One row for each that was applied; the highest is the database's format
"""

import re
from importlib.resources import files

from jobbot.core.errors import NeedsAdmin
from jobbot.store.drivers import Connection

MIGRATIONS = sorted((files(__package__) / "migrations").iterdir(), key=lambda file: file.name)


async def version(connection: Connection, name: str) -> int:
    """The database's format: 0 if it is new. Refuses one that is newer than this release."""
    if not await connection.has_table("migrations"):
        return 0
    found: int = (await connection.run("SELECT COALESCE(MAX(number), 0) FROM migrations"))[0][0]
    if found > len(MIGRATIONS):
        raise NeedsAdmin(
            f"{name} was written by a newer jobbot (format {found}; this one reads up to "
            f"{len(MIGRATIONS)}), and was left as it is. Upgrade jobbot, or change JOBBOT_DATABASE."
        )
    return found


async def migrate(connection: Connection, name: str) -> None:
    current = await version(connection, name)
    await connection.run("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
    for number, file in enumerate(MIGRATIONS[current:], current + 1):
        script = re.sub(r"--.*", "", file.read_text("utf-8"))
        for statement in filter(str.strip, script.split(";")):
            await connection.run(statement)
        await connection.run("INSERT INTO migrations VALUES (?1)", number)
