"""Look up the watches and jobs that a person may see."""

from collections.abc import Sequence
from dataclasses import replace

from jobbot.core.commands import ListJobs, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.job import Job
from jobbot.core.listing import Entry, Page
from jobbot.core.text import SHORT_ID_LENGTH, clip, short_id
from jobbot.core.watch import Asker, Watch
from jobbot.store import Tables
from jobbot.store.change import Context

LISTED = 20


class Listing:
    """Answers `list` and fills the Home tab."""

    def __init__(self, context: Context) -> None:
        self._db = context.store.read

    async def latest(self, asker: Asker) -> tuple[Page, Page]:
        """The open watches, and those that have ended."""
        return await self._latest(asker, is_open=True), await self._latest(asker, is_open=False)

    async def _latest(self, asker: Asker, *, is_open: bool) -> Page:
        watches = await self._db.search.latest(asker, is_open=is_open, most=LISTED + 1)
        entries = [
            Entry(watch, await self._db.jobs.get(watch.first) if watch.size == 1 else None)
            for watch in watches[:LISTED]
        ]
        return Page(entries, more=len(watches) > LISTED)

    async def search(self, asker: Asker, command: ListJobs) -> Page:
        words = command.search.split()[:10]
        found = await self._db.search.by_words(
            asker, words, command.states, 2 * LISTED, stuck=command.stuck
        )
        if len(words) == 1 and len(words[0]) >= SHORT_ID_LENGTH:
            found += await self._db.search.by_id(asker, words[0], 2 * LISTED)
        entries = {
            (watch.id, job.key): Entry(watch, job)
            for watch, job in found
            if (job.found or job.key == watch.first or watch.size > 1)
            and (job.state in command.states or not command.states)
            and (not command.stuck or (job.stuck and not job.state.ended))
            and (job.state.ended or not watch.stopped)
        }
        return Page(list(entries.values())[:LISTED], more=len(entries) > LISTED)


async def find_job(db: Tables, asker: Asker, typed_id: str) -> tuple[Job, list[Watch]]:
    """The one job that a whole or shortened id means, and its watches that the person may see."""
    found = await db.search.by_id(asker, typed_id, 200)
    exact = [(watch, job) for watch, job in found if job.key.id == typed_id]
    found = exact or (found if len(typed_id) >= SHORT_ID_LENGTH // 2 else [])
    ids = sorted({job.key.id for _, job in found})
    if not ids:
        raise Mistake(
            f'No job that you can see has the id "{clip(typed_id, 60)}".',
            example="list",
            hint=f"The first {SHORT_ID_LENGTH} characters of an id are enough.",
        )
    if len(ids) > 1:
        raise _shared_prefix(typed_id, ids)
    job = max((job for _, job in found), key=lambda job: job.found)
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
