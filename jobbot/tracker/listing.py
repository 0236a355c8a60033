"""Look up the watches and jobs that a person may see."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from jobbot.core.commands import Action, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.job import Job
from jobbot.core.listing import Cursor, Entry, Page, Position, Storm
from jobbot.core.snapshot import State
from jobbot.core.text import SHORT_ID_LENGTH, clip, short_id
from jobbot.core.watch import Asker, Watch
from jobbot.store import Tables
from jobbot.store.change import Context
from jobbot.store.search import SEARCHED, Criteria, Latest

LISTED = 20
MOST_READ_AT_ONCE = 2000
TOP = Position(1e11, "")
FAILURES = Criteria(states=[state for state in State if state.failure])


@dataclass(frozen=True)
class Reader:
    """Who a list is for."""

    asker: Asker
    is_public: Callable[[str], Awaitable[bool]]  # of a channel

    async def first_visible(self, storms: Iterable[Storm]) -> Storm | None:
        """The storm in the reader's own channel, or else one in a public channel."""
        here = self.asker.channel
        for storm in sorted(storms, key=lambda s: (s.channel != here, not s.message_key, s)):
            if storm.channel == here or await self.is_public(storm.channel):
                return storm
        return None


class Listing:
    """Answers `list` and fills the Home tab."""

    def __init__(self, context: Context) -> None:
        self._db, self._admins = context.store.read, context.policy.admins

    async def page(
        self, reader: Reader, wanted: Criteria | Latest, cursor: Cursor | None = None
    ) -> Page:
        entries: list[Entry] = []
        # A storm's jobs lie among other lines, so only reading from the top tells which storms
        # the earlier pages showed.
        async for position in self._lines(reader, wanted, cursor.top if cursor else TOP):
            if cursor and position >= cursor.after:
                continue
            if len(entries) == LISTED:
                return Page(entries, more=True)
            if watch := await self._db.watches.get(position.watch_id):
                entries.append(await self._entry(reader, watch, wanted))
        return Page(entries, more=False)

    async def for_home(self, user: str, page: Page) -> Page:
        """Add each line's picture, and what the person may do to its jobs."""
        entries = [
            replace(
                entry,
                picture=None if entry.watch.open else await self._db.search.picture(entry.watch.id),
                actionable=await self._actionable(user, entry.watch),
            )
            for entry in page.entries
        ]
        return replace(page, entries=entries)

    async def _lines(
        self, reader: Reader, wanted: Criteria | Latest, start: Position
    ) -> AsyncIterator[Position]:
        """Each watch that gets a line.

        A storm's newest watch stands for all of its others, and a thread for the older watches of
        its jobs that have none.
        """
        search, shown, listed = self._db.search, set[Storm](), set[str]()
        most, read = 2 * LISTED, 0
        while read < SEARCHED:
            positions = await search.positions(reader.asker, wanted, start, most + 1)
            if not positions:
                return
            storms: dict[str, list[Storm]] = {each.watch_id: [] for each in positions[:most]}
            for watch_id, found in await search.storms_of_watches(list(storms)):
                storms[watch_id].append(found)
            threads = defaultdict[str, set[str]](set)
            for watch_id, thread in await search.threads_of_watches(list(storms)):
                threads[watch_id].add(thread)
            for position in positions[:most]:
                if threads[position.watch_id] & listed:
                    continue
                listed.add(position.watch_id)
                storm = await reader.first_visible(storms[position.watch_id])
                if storm not in shown:
                    yield position
                if storm:
                    shown.add(storm)
            if len(positions) <= most:
                return
            start, read, most = positions[most], read + most, min(4 * most, MOST_READ_AT_ONCE)

    async def _entry(self, reader: Reader, watch: Watch, wanted: Criteria | Latest) -> Entry:
        search, keys, matches = self._db.search, [watch.first], None
        if watch.size > 1:
            if isinstance(wanted, Criteria) and (wanted.words or wanted.states or wanted.stuck):
                keys = await search.matching_jobs(watch.id, wanted)
                matches = len(keys)
            else:
                has_failures = any(state.failure for state in watch.tally)
                keys = await search.matching_jobs(watch.id, FAILURES) if has_failures else []
        job = await self._db.jobs.get(keys[0]) if keys else None
        storms = await search.storms_of_job(job.key) if job and not watch.channel else []
        storm = await reader.first_visible(storms)
        if storm:
            return Entry(watch, job, matches, await search.alert(storm))
        return Entry(await self._with_thread(reader, watch), job, matches)

    async def _with_thread(self, reader: Reader, watch: Watch) -> Watch:
        """The watch as its line shows it: with its job's newest visible thread, if it has none."""
        if watch.channel:
            return watch
        for _, other_id in await self._db.search.threads_of_watches([watch.id]):
            other = await self._db.watches.get(other_id)
            if other and other.card_ts and other.visible_to(reader.asker):
                return replace(
                    watch, channel=other.channel, thread=other.thread, card_ts=other.card_ts
                )
        return watch

    async def _actionable(self, user: str, watch: Watch) -> tuple[Job, ...]:
        if not (watch.open or any(state.failure for state in watch.tally)):
            return ()  # spares reading its jobs
        jobs = tuple(each[0] for each in (await self._db.watches.candidates(watch.id)).values())
        action = Action.CANCEL if watch.open else Action.RETRY
        may = any(job.allows(action) and user in {job.owner, *self._admins} for job in jobs)
        return jobs if may else ()


async def find_job(db: Tables, asker: Asker, typed_id: str) -> tuple[Job, list[Watch]]:
    """The one job that a whole or shortened id means, and its watches that the person may see."""
    found = await db.search.by_id(asker, typed_id, 200)
    # A job that was dropped from its batch is in no watch, but its owner may still cancel it.
    jobs = [job for _, job in found] + await db.search.owned(asker.user, typed_id, 200)
    exact = [job for job in jobs if job.key.id == typed_id]
    jobs = exact or (jobs if len(typed_id) >= SHORT_ID_LENGTH // 2 else [])
    ids = sorted({job.key.id for job in jobs})
    if not ids:
        raise Mistake(
            f'No job that you can see has the id "{clip(typed_id, 60)}".',
            example="list",
            hint=f"The first {SHORT_ID_LENGTH} characters of an id are enough.",
        )
    if len(ids) > 1:
        raise _shared_prefix(typed_id, ids)
    job = max(jobs, key=lambda job: job.found)
    return job, [watch for watch, other in found if other.key == job.key]


async def expand_short_ids(db: Tables, asker: Asker, command: WatchJobs) -> WatchJobs:
    """Replace each id that we shortened for display with the whole id."""
    jobs = []
    for job in command.jobs:
        if len(job.id) == SHORT_ID_LENGTH:
            places = {key[:2] for key in job.keys}
            keys = {
                known.key
                for _, known in await db.search.by_id(asker, job.id, 200)
                if known.found and short_id(known.key.id) == job.id
                if known.key[:2] in places or not job.named
            }
            ids = sorted({key.id for key in keys})
            if len(ids) > 1 and job.id not in ids:
                raise _shared_prefix(job.id, ids)
            if len(ids) == 1:
                job = replace(job, keys=tuple(sorted(keys)))
        jobs.append(job)
    return replace(command, jobs=tuple(dict.fromkeys(jobs)))


def _shared_prefix(typed_id: str, ids: Sequence[str]) -> Mistake:
    return Mistake(
        f'More than one id starts with "{clip(typed_id, 60)}". Give the whole id.',
        hint="It could be " + ", ".join(ids[:5]),
    )
