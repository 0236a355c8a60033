"""Start a watch, or join the one that is already there."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from jobbot.backends.registry import Backends
from jobbot.core.commands import Candidates, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.snapshot import JobKey, State
from jobbot.core.watch import MOST_MENTIONS, Asker, Watch
from jobbot.store.change import Change, Context
from jobbot.tracker import reconcile
from jobbot.tracker.listing import expand_short_ids

ENDPOINTS_TRIED = 5  # for a bare id, besides those that have an alias
FEW_IDS = 20  # each guess is a stored job and a poll, so more ids get only the last endpoint
MOST_WATCHES = 20_000  # open at once, for a person typing; scripts have no such limit


@dataclass(frozen=True)
class Watched:
    """The watch that a request started or joined."""

    watch: Watch
    is_new: bool


class Watching:
    """Answers a person's command to watch jobs, and the Follow button."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def watch(self, asker: Asker, command: WatchJobs) -> Watched:
        async with self._context.change() as change:
            command = await resolve_ids(change, asker, command)
            await _mark_claimed(change, command)
            existing = await covering(change, asker, command)
            if existing and not (existing.lost or await _would_hold_up(change, existing, command)):
                return Watched(await join(change, existing, asker, command), is_new=False)
            if await change.db.watches.count_open(asker.user) >= MOST_WATCHES:
                raise Mistake(
                    f"One person may have {MOST_WATCHES:,} open watches. Stop some first.",
                    example="list",
                )
            return Watched(await begin(change, asker, command), is_new=True)

    async def follow(self, user: str, watch_id: str) -> Watch:
        async with self._context.change() as change:
            watch = await change.watch(watch_id)
            if not watch.open:
                raise Mistake("That watch has ended, so there is nothing left to follow.")
            watch = await mention(change, watch, user)
            await change.db.watches.save(watch)
            return watch


async def _mark_claimed(change: Change, command: WatchJobs) -> None:
    """Note the ownerless jobs that a feed has shown, since knowing such an id proves nothing."""
    for key in (key for job in command.jobs for key in job.keys):
        job = await change.db.jobs.get(key) if change.backends.runs_again(key.backend) else None
        if job and not job.owner and any(w.from_feed for w in await change.db.watches.of_job(key)):
            await change.db.jobs.save(replace(job, claimed=True))


async def resolve_ids(change: Change, asker: Asker, command: WatchJobs) -> WatchJobs:
    """Expand short ids, and give each bare id its known key or else the recent endpoints to try."""
    command = await expand_short_ids(change.db, asker, command)
    if all(job.named for job in command.jobs):
        return command
    few = len(command.jobs) <= FEW_IDS
    used = await change.db.outcomes.recent_endpoints(ENDPOINTS_TRIED if few else 1)
    jobs = []
    for job in command.jobs:
        if not job.named:
            known = [each.key for each in await change.db.jobs.with_id(job.id) if each.found]
            keys = known or [*job.keys, *keys_on(used, job.id, change.backends)]
            job = replace(job, keys=tuple(dict.fromkeys(keys)))
        jobs.append(job)
    return replace(command, jobs=tuple(jobs))


def keys_on(places: Iterable[tuple[str, str]], job_id: str, backends: Backends) -> list[JobKey]:
    """The id's key at each backend and endpoint that is configured and accepts such an id."""
    keys = []
    for backend, endpoint in places:
        if backends.get(backend):
            with suppress(Mistake):
                keys.append(backends.key(backend, endpoint, job_id))
    return keys


async def covering(change: Change, asker: Asker, command: WatchJobs) -> Watch | None:
    """The newest watch that already shows all these jobs where this person is asking."""
    watches = [w for key in command.jobs[0].keys for w in await change.db.watches.of_job(key)]
    for watch in sorted(watches, key=lambda watch: -watch.created_at):
        moved_for_them = watch.asked_in == asker.channel and watch.owner == asker.user
        if watch.stopped or not (watch.channel == asker.channel or moved_for_them):
            continue
        if command.streaming and not watch.streaming and (watch.size > 1 or not watch.open):
            continue
        if watch.addressed_to:  # unrouted, so it shows nothing
            continue
        if not asker.channel and watch.label.lower() != command.label.lower():
            continue
        keys = await change.db.watches.keys(watch.id)
        if all(any(key in keys for key in job.keys) for job in command.jobs):
            return watch
    return None


async def _would_hold_up(change: Change, watch: Watch, command: WatchJobs) -> bool:
    """Whether the jobs asked for have ended, and joining would wait for the rest of a batch."""
    if not watch.open or len(command.jobs) >= watch.size:
        return False
    jobs = [await change.db.jobs.get(key) for job in command.jobs for key in job.keys]
    return sum(job.found and job.state.ended for job in jobs if job) >= len(command.jobs)


async def begin(
    change: Change, asker: Asker, command: WatchJobs, accepts_jobs_until: float | None = None
) -> Watch:
    watch = new_watch(change, asker, command)
    return await start(change, replace(watch, accepts_jobs_until=accepts_jobs_until), command.jobs)


def new_watch(change: Change, asker: Asker, command: WatchJobs) -> Watch:
    return Watch(
        id=f"w{secrets.token_hex(8)}",
        created_at=change.now,
        first=command.jobs[0].keys[0],
        owner=asker.user,
        mentions=(asker.user,) if asker.user else (),
        label=command.label,
        streaming=command.streaming,
        warning=command.warning,
        asked_in=asker.channel,
        channel=asker.channel,
        thread=asker.thread,
        public=None if asker.channel else True,
        response_url=asker.response_url,
    )


async def start(change: Change, watch: Watch, jobs: Sequence[Candidates]) -> Watch:
    """Store a new watch with its jobs, and have its card posted."""
    await change.db.watches.save(watch)
    return await reconcile.reconcile(change, await add_jobs(change, watch, jobs, 1))


async def add_jobs(change: Change, watch: Watch, jobs: Sequence[Candidates], first: int) -> Watch:
    """Add jobs to the watch, numbered from `first`."""
    fallbacks = dict(watch.fallbacks)
    for number, job in enumerate(jobs, first):
        # A named backend is asked first, and its fallback only if it does not know the id.
        for preference, key in enumerate(job.keys[:1] if job.named else job.keys):
            await reconcile.add_member(change, watch, key, number, preference)
        if job.named and job.keys[1:]:
            fallbacks[number] = job.keys[1]
    unseen = watch.tally.get(State.UNSEEN, 0) + len(jobs)
    watch = replace(
        watch,
        fallbacks=fallbacks,
        bare=watch.bare or not all(job.named for job in jobs),
        tally={**watch.tally, State.UNSEEN: unseen},
    )
    await change.db.watches.save(watch)
    return watch


async def join(change: Change, watch: Watch, asker: Asker, command: WatchJobs) -> Watch:
    keys = await change.db.watches.keys(watch.id)
    asked = [key for job in command.jobs for key in job.keys if key in keys]
    watch = replace(
        await mention(change, watch, asker.user, [keys[key] for key in asked]),
        streaming=watch.streaming or command.streaming,
        label=watch.label or command.label,
        warning=watch.warning or command.warning,
    )
    await change.db.watches.save(watch)
    for key in asked:
        job = await change.db.jobs.get(key)
        if job and not job.state.lost:
            await reconcile.ask_for(change, watch, key, watch.owner or asker.user)
    return await reconcile.reconcile(change, watch)


async def mention(
    change: Change, watch: Watch, user: str, numbers: Collection[int] | None = None
) -> Watch:
    """Have the person hear of these jobs too, or of all. The caller saves the watch."""
    if not user or (user in watch.mentions and user not in watch.wants_only):
        return watch
    if not has_room_for(watch, user):
        raise Mistake(
            f"That watch already mentions {MOST_MENTIONS} people, which is the limit.",
            hint="To hear of it, follow its thread in Slack, or ask in another channel.",
        )
    await change.db.watches.add_follower(watch.id, user)
    wants_only = dict(watch.wants_only)
    before = wants_only.pop(user, ())
    if numbers is not None:
        wants_only[user] = tuple(sorted({*before, *numbers}))
    mentions = tuple(dict.fromkeys((*watch.mentions, user)))
    return replace(watch, mentions=mentions, wants_only=wants_only)


def has_room_for(watch: Watch, user: str) -> bool:
    return user in watch.mentions or len(watch.mentions) < MOST_MENTIONS
