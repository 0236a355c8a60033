"""Find watches and jobs, among those that a person could already see."""

from collections.abc import Collection

from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.watch import Asker, Watch
from jobbot.store.drivers import Row, marks
from jobbot.store.rebuilding import RebuildingTable

SEARCHED = 50_000  # the latest jobs whose words are searched; an id is found at any age
# ?1 is the person and ?2 the channel that they are asking in.
VISIBLE = """(w.public = 1 OR w.owner = ?1 OR w.channel = ?2 OR EXISTS (
    SELECT 1 FROM followers f WHERE f.user_id = ?1 AND f.watch_id = w.id))"""


class Search(RebuildingTable):
    """The queries behind `list` and shortened ids."""

    async def latest(self, asker: Asker, *, is_open: bool, most: int) -> list[Watch]:
        """The person's own watches, those they follow, and their channel's if it is given."""
        newest = "AND w.open = ?2 ORDER BY w.created_at DESC LIMIT ?3"
        followed = "followers f CROSS JOIN watches w WHERE w.id = f.watch_id AND f.user_id = ?1"
        sources = [("watches w WHERE w.owner = ?1", asker.user), (followed, asker.user)]
        if asker.channel:
            sources.append(("watches w WHERE w.channel = ?1", asker.channel))
        found: dict[str, Watch] = {}
        for source, whose in sources:
            sql = f"SELECT w.id, w.body FROM {source} {newest}"
            rows = await self._run_long(sql, whose, int(is_open), most)
            found |= {row[0]: await self._watch(*row) for row in rows}
        return sorted(found.values(), key=lambda watch: -watch.created_at)[:most]

    async def by_id(self, asker: Asker, start: str, most: int) -> list[tuple[Watch, Job]]:
        """Jobs whose id begins with `start`, with each of their watches, the newest first."""
        rows = await self._run_long(
            f"""SELECT w.id, w.body, j.key, j.body
                FROM jobs j CROSS JOIN members m CROSS JOIN watches w
                WHERE j.id >= ?3 AND j.id < ?4 AND m.job_key = j.key AND w.id = m.watch_id
                AND {VISIBLE} ORDER BY m.joined_at DESC LIMIT ?5""",
            *_viewer(asker),
            start.lower(),
            start.lower() + "\U0010ffff",
            most,
        )
        return [await self._pair(row) for row in rows]

    async def by_words(
        self,
        asker: Asker,
        words: Collection[str],
        states: Collection[State],
        most: int,
        *,
        stuck: bool = False,
    ) -> list[tuple[Watch, Job]]:
        """Jobs in one of the states, with every word in their id, label or prompt."""
        haystack = (
            "j.id || ' ' || j.backend || ' ' || j.endpoint || ' ' || w.label || ' ' || j.prompt"
        )
        tests = [f"{haystack} LIKE ?{4 + index} ESCAPE '!'" for index in range(len(words))]
        if stuck:  # no prompt can match this, since JSON escapes the quotes in a string
            tests.append("""j.polled = 1 AND j.body LIKE '%"stuck":true%'""")
        if states:
            tests.append(f"j.state IN ({marks(4 + len(words), len(states))})")
        rows = await self._run_long(
            f"""SELECT w.id, w.body, j.key, j.body
                FROM members m CROSS JOIN watches w CROSS JOIN jobs j
                WHERE m.joined_at >= COALESCE((SELECT joined_at FROM members
                    ORDER BY joined_at DESC LIMIT 1 OFFSET {SEARCHED}), 0)
                AND w.id = m.watch_id AND j.key = m.job_key AND {" AND ".join([VISIBLE, *tests])}
                ORDER BY m.joined_at DESC LIMIT ?3""",
            *_viewer(asker),
            most,
            *map(_containing, words),
            *(state.value for state in states),
        )
        return [await self._pair(row) for row in rows]

    async def _pair(self, row: Row) -> tuple[Watch, Job]:
        return await self._watch(*row[:2]), await self._job(*row[2:])


def _viewer(asker: Asker) -> tuple[str, str]:
    # An empty name would match the watches that have no owner, or no channel.
    return asker.user or "nobody", asker.channel or "nowhere"


def _containing(word: str) -> str:
    return "%" + "".join(f"!{c}" if c in "!%_" else c for c in word.lower()) + "%"
