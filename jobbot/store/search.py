"""Find watches and jobs, among those that a person could already see."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from jobbot.core.job import Job
from jobbot.core.listing import AlertLink, Position, Storm
from jobbot.core.message import SlackFile
from jobbot.core.snapshot import JobKey, State
from jobbot.core.text import SHORT_ID_LENGTH
from jobbot.core.watch import Asker, Watch
from jobbot.store.drivers import Row, marks
from jobbot.store.rebuilding import RebuildingTable
from jobbot.store.records import COPY_PROGRESS

SEARCHED = 50_000  # the latest jobs whose words are searched; an id is found at any age
RECENT = f"""w.created_at >= COALESCE((SELECT joined_at FROM members
    ORDER BY joined_at DESC LIMIT 1 OFFSET {SEARCHED}), 0)"""
LAST_CHARACTER = "\U0010ffff"
ENDED = ", ".join(f"'{state}'" for state in State if state.ended)
JOBS = "members m CROSS JOIN jobs j WHERE m.watch_id = w.id AND j.key = m.job_key"
TEXT = " || ' ' || ".join(["j.id", "j.backend", "j.endpoint", "w.label", "j.prompt", "j.error"])
# The watch has one job and no thread.
ALONE = """w.channel = '' AND m.watch_id = w.id AND j.key = m.job_key AND NOT EXISTS (
    SELECT 1 FROM members other WHERE other.watch_id = w.id AND other.number <> m.number)"""
# The alert is about where the job stands now, and not about an earlier attempt.
CURRENT_ALERT = """a.job_key = j.key AND (
    a.ended = 1 AND a.state = j.state
        AND a.attempt = (SELECT MAX(o.attempt) FROM outcomes o WHERE o.job_key = j.key)
    OR a.ended = 0 AND j.stuck = 1
        AND a.attempt > (SELECT COALESCE(MAX(o.attempt), 0) FROM outcomes o
                         WHERE o.job_key = j.key))"""


@dataclass(frozen=True)
class Criteria:
    """What a search asks for. An empty field matches anything."""

    words: Sequence[str] = ()
    states: Collection[State] = ()
    stuck: bool = False
    people: Collection[str] = ()  # any of them owns or follows the watch
    since: float | None = None  # the watch was open at some time after this
    # For a word, the ids of the endpoints whose names contain it.
    endpoints: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Latest:
    """The person's own watches, those they follow, and their channel's if it is given."""

    is_open: bool


class _Arguments(list[object]):
    """A statement's arguments. Calling it adds one, and gives its parameter."""

    def __call__(self, value: object) -> str:
        self.append(value)
        return f"?{len(self)}"


class Search(RebuildingTable):
    """The queries behind `list`, the Home tab and shortened ids."""

    async def positions(
        self, asker: Asker, wanted: Criteria | Latest, start: Position, most: int
    ) -> list[Position]:
        """The watches that belong in a list, from `start` downwards."""
        arg = _Arguments([*start, most])
        sources = (
            _latest(arg, asker, wanted)
            if isinstance(wanted, Latest)
            else _matching(arg, asker, wanted)
        )
        selects = (
            f"""SELECT * FROM (SELECT w.created_at, w.id FROM {source}
                AND w.created_at <= ?1 AND (w.created_at < ?1 OR w.id <= ?2)
                ORDER BY w.created_at DESC, w.id DESC LIMIT ?3) AS found"""
            for source in sources
        )
        rows = await self._run_long(" UNION ".join(selects), *arg)
        return sorted((Position(*row) for row in rows), reverse=True)[:most]

    async def matching_jobs(self, watch_id: str, criteria: Criteria) -> list[JobKey]:
        """A watch's jobs that match. Of the candidates for one id, it gives the likeliest."""
        arg = _Arguments([watch_id])
        rows = await self._run_long(
            f"""SELECT m.number, j.key FROM watches w CROSS JOIN {JOBS} AND w.id = ?1
                AND {_job_tests(arg, criteria)}
                ORDER BY m.number, j.state = 'unseen', m.preference""",
            *arg,
        )
        keys: dict[int, JobKey] = {}
        for number, key in rows:
            keys.setdefault(number, JobKey.parse(key))
        return list(keys.values())

    async def storms_of_watches(self, watch_ids: Sequence[str]) -> list[tuple[str, Storm]]:
        """For each watch of one job and no thread, the storms that the job is in."""
        rows = await self._run_long(
            f"""SELECT w.id, a.channel, a.message_key, a.cause
                FROM watches w CROSS JOIN members m CROSS JOIN jobs j CROSS JOIN alerts a
                WHERE w.id IN ({marks(1, len(watch_ids))}) AND {ALONE} AND {CURRENT_ALERT}""",
            *watch_ids,
        )
        return [(watch_id, Storm(*rest)) for watch_id, *rest in rows]

    async def threads_of_watches(self, watch_ids: Sequence[str]) -> list[tuple[str, str]]:
        """For each watch of one job and no thread, the watches that tell of the job in one."""
        rows = await self._run_long(
            f"""SELECT w.id, t.id FROM watches w CROSS JOIN members m CROSS JOIN jobs j
                CROSS JOIN members n CROSS JOIN watches t
                WHERE w.id IN ({marks(1, len(watch_ids))}) AND {ALONE}
                AND n.job_key = j.key AND t.id = n.watch_id AND t.channel <> ''
                AND (t.open = 1 OR j.state IN ({ENDED})) ORDER BY t.created_at DESC""",
            *watch_ids,
        )
        return [(watch_id, other) for watch_id, other in rows]

    async def storms_of_job(self, key: JobKey) -> list[Storm]:
        rows = await self._run(
            f"""SELECT a.channel, a.message_key, a.cause FROM jobs j CROSS JOIN alerts a
                WHERE j.key = ?1 AND {CURRENT_ALERT}""",
            str(key),
        )
        return [Storm(*row) for row in rows]

    async def alert(self, storm: Storm) -> AlertLink:
        ((ts, jobs),) = await self._run_long(
            """SELECT (SELECT ts FROM messages WHERE key = ?2), COUNT(DISTINCT job_key) FROM alerts
               WHERE channel = ?1 AND message_key = ?2 AND cause = ?3""",
            *storm,
        )
        return AlertLink(storm.channel, ts or "", jobs)

    async def picture(self, watch_id: str) -> SlackFile | None:
        """The first picture, or contact sheet, of the watch's latest ending that has one."""
        for progress in await self._column(
            """SELECT copy_progress FROM messages
               WHERE watch_id = ?1 AND copy_progress IS NOT NULL ORDER BY created_at DESC""",
            watch_id,
        ):
            with contextlib.suppress(ValueError):  # the line does without a picture
                if pictures := COPY_PROGRESS.load(progress).pictures:
                    return pictures[0]
        return None

    async def by_id(self, asker: Asker, start: str, most: int) -> list[tuple[Watch, Job]]:
        """Jobs whose id begins with `start`, with each of their watches, the newest first."""
        arg = _Arguments()
        rows = await self._run_long(
            f"""SELECT w.id, w.body, j.key, j.body FROM {_with_id(arg, start)}
                AND {_visible(arg, asker)} ORDER BY m.joined_at DESC LIMIT {arg(most)}""",
            *arg,
        )
        return [await self._pair(row) for row in rows]

    async def owned(self, user: str, start: str, most: int) -> list[Job]:
        """The person's jobs whose id begins with `start`, even those that no watch holds."""
        rows = await self._run_long(
            "SELECT key, body FROM jobs WHERE id >= ?1 AND id < ?2 LIMIT ?3",
            start.lower(),
            start.lower() + LAST_CHARACTER,
            most,
        )
        jobs = [await self._job(*row) for row in rows]
        return [job for job in jobs if user and job.owner == user]

    async def _pair(self, row: Row) -> tuple[Watch, Job]:
        return await self._watch(*row[:2]), await self._job(*row[2:])


def _latest(arg: _Arguments, asker: Asker, latest: Latest) -> list[str]:
    user, is_open = arg(asker.user), f"w.open = {arg(int(latest.is_open))}"
    sources = [
        f"watches w WHERE w.owner = {user}",
        f"followers f CROSS JOIN watches w WHERE w.id = f.watch_id AND f.user_id = {user}",
    ]
    if asker.channel:
        sources.append(f"watches w WHERE w.channel = {arg(asker.channel)}")
    return [f"{source} AND {is_open}" for source in sources]


def _matching(arg: _Arguments, asker: Asker, criteria: Criteria) -> list[str]:
    tests = [_visible(arg, asker)]
    if criteria.people:
        tests.append(f"({' OR '.join(_belongs_to(arg(user)) for user in criteria.people)})")
    if criteria.since is not None:
        tests.append(f"(w.open = 1 OR w.closed_at >= {arg(criteria.since)})")
    tests.append(f"EXISTS (SELECT 1 FROM {JOBS} AND {_job_tests(arg, criteria)})")
    sources = [f"watches w WHERE {RECENT}"]
    if len(criteria.words) == 1 and len(word := criteria.words[0]) >= SHORT_ID_LENGTH:
        sources.append(f"watches w WHERE w.id IN (SELECT w.id FROM {_with_id(arg, word)})")
    return [" AND ".join([source, *tests]) for source in sources]


def _job_tests(arg: _Arguments, criteria: Criteria) -> str:
    tests = [_word_test(arg, word, criteria.endpoints.get(word, ())) for word in criteria.words]
    if criteria.stuck:
        tests.append("j.stuck = 1")
    if criteria.states:
        tests.append(f"j.state IN ({', '.join(arg(state.value) for state in criteria.states)})")
    # A watch that was stopped no longer knows the state of a job that had not ended.
    return " AND ".join([*tests, f"(w.open = 1 OR j.state IN ({ENDED}))"])


def _word_test(arg: _Arguments, word: str, endpoints: Sequence[str]) -> str:
    test = f"{TEXT} LIKE {arg(_containing(word))} ESCAPE '!'"
    return f"({test} OR j.endpoint IN ({', '.join(map(arg, endpoints))}))" if endpoints else test


def _with_id(arg: _Arguments, start: str) -> str:
    first, last = arg(start.lower()), arg(start.lower() + LAST_CHARACTER)
    return f"""jobs j CROSS JOIN members m CROSS JOIN watches w
        WHERE j.id >= {first} AND j.id < {last} AND m.job_key = j.key AND w.id = m.watch_id"""


def _visible(arg: _Arguments, asker: Asker) -> str:
    # An empty name would match the watches that have no owner, or no channel.
    user, channel = arg(asker.user or "nobody"), arg(asker.channel or "nowhere")
    return f"(w.public = 1 OR w.channel = {channel} OR {_belongs_to(user)})"


def _belongs_to(user: str) -> str:
    follows = f"SELECT 1 FROM followers f WHERE f.user_id = {user} AND f.watch_id = w.id"
    return f"w.owner = {user} OR EXISTS ({follows})"


def _containing(word: str) -> str:
    return "%" + "".join(f"!{c}" if c in "!%_" else c for c in word.lower()) + "%"
