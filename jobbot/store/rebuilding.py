"""Read a job or a watch, even one whose stored JSON cannot be read.

Such a record is rebuilt from its other columns and from the rows that refer to it, so that it can
go on to its ending. It carries the unreadable text as `original`, so saving it destroys nothing.
"""

import contextlib
from collections import Counter

from jobbot.core.job import NO_SNAPSHOT, Job
from jobbot.core.snapshot import JobKey, Snapshot, State, Stream
from jobbot.core.watch import Watch
from jobbot.store.drivers import Table
from jobbot.store.records import JOB, WATCH, report_unreadable

REBUILT = "rebuilt from its other columns"
DETAILS_LOST = "jobbot could not read the details that it had stored for this job."


class RebuildingTable(Table):
    """The base of the tables that read jobs or watches."""

    async def _job(self, key: str, body: str) -> Job:
        with contextlib.suppress(ValueError):
            if str((job := JOB.load(body)).key) == key:
                return job
        report_unreadable(f"job {key}", REBUILT)
        return await self.rebuilt_job(key, str(body))

    async def _watch(self, watch_id: str, body: str) -> Watch:
        with contextlib.suppress(ValueError):
            if (watch := WATCH.load(body)).id == watch_id:
                return watch
        report_unreadable(f"watch {watch_id}", REBUILT)
        return await self._rebuilt_watch(watch_id, str(body))

    async def rebuilt_job(self, key: str, original: str) -> Job:
        """Rebuild a job with only its ending, if any. The backend is asked for the rest again."""
        ((column, polled),) = await self._run("SELECT state, polled FROM jobs WHERE key = ?1", key)
        state = _state(column) if _state(column).ended else State.UNSEEN
        watches = await self._run(
            """SELECT m.joined_at, w.owner, w.channel, w.public FROM members m
               JOIN watches w ON w.id = m.watch_id WHERE m.job_key = ?1 ORDER BY m.joined_at""",
            key,
        )
        outcomes = await self._run(
            """SELECT attempt, state, ended_at, error FROM outcomes WHERE job_key = ?1
               ORDER BY attempt DESC LIMIT 1""",
            key,
        )
        attempt, outcome, ended_at, error = outcomes[0] if outcomes else (1, "", 0, "")
        is_retry = not state.ended and _state(outcome).ended and not _state(outcome).lost
        attempt += is_retry
        streamed = await self._value(
            "SELECT MAX(start + LENGTH(text)) FROM chunks WHERE job_key = ?1 AND attempt = ?2",
            key,
            attempt,
        )
        times = [joined_at for joined_at, *_ in watches] or [0]
        has_result = state.ended and not state.lost
        result = Snapshot(state=state, error=error, note=DETAILS_LOST)
        return Job(
            JobKey.parse(key),
            created_at=ended_at if is_retry else times[0],
            asked_at=max(times[-1], ended_at),
            attempt=attempt,
            owner=next((owner for _, owner, *_ in watches if owner), ""),
            state=state,
            snapshot=result if has_result else NO_SNAPSHOT,
            ended_at=(ended_at or times[-1]) if state.ended else None,
            stream=Stream(streamed or 0, gap=bool(streamed)),
            rechecking=has_result,
            watched=bool(polled),
            has_thread=any(channel for *_, channel, _ in watches),
            streaming=bool(streamed),
            public=any(public for *_, public in watches),
            original=original,
        )

    async def _rebuilt_watch(self, watch_id: str, original: str) -> Watch:
        ((owner, channel, label, public, created_at, closed_at),) = await self._run(
            """SELECT owner, channel, label, public, created_at, closed_at FROM watches
               WHERE id = ?1""",
            watch_id,
        )
        followers = await self._column(
            "SELECT user_id FROM followers WHERE watch_id = ?1", watch_id
        )
        messages = await self._run(
            "SELECT key, ts, thread_ts, created_at FROM messages WHERE watch_id = ?1", watch_id
        )
        card_ts, thread = next((m[1:3] for m in messages if m[0].endswith(":card")), ("", ""))
        endings = [at for key, *_, at in messages if key.endswith(":ending")]
        members = await self._run(
            """SELECT m.number, m.job_key, j.state, (
                   SELECT MAX(attempt) FROM outcomes o
                   WHERE o.job_key = m.job_key AND o.ended_at <= ?2)
               FROM members m JOIN jobs j ON j.key = m.job_key WHERE m.watch_id = ?1
               ORDER BY m.number, m.preference""",
            watch_id,
            max(endings, default=closed_at or 0.0),
        )
        keys = [JobKey.parse(key) for _, key, *_ in members] or [JobKey("", "", "unknown")]
        states = {number: _state(state) for number, _, state, _ in reversed(members)}
        # An ending is written at the very moment that its watch closes. A stop writes none.
        has_ended = closed_at in endings if channel else all(s.ended for s in states.values())
        return Watch(
            watch_id,
            created_at,
            first=keys[0],
            owner=owner,
            mentions=tuple(dict.fromkeys(filter(None, [owner, *followers]))),
            label=label,
            streaming=any(key.endswith(":stream") for key, *_ in messages),
            asked_in=channel,
            channel=channel,
            thread=thread,
            card_ts=card_ts,
            public=None if public is None else bool(public),
            bare=len(members) > len(states),
            round=len(endings) + (closed_at not in endings),
            mixed=len({key.backend for key in keys}) > 1,
            tally=dict(Counter(states.values())) or {State.UNSEEN: 1},
            reported={number: attempt for number, *_, attempt in members if attempt},
            ended_at=closed_at,
            stopped=closed_at is not None and not has_ended,
            original=original,
        )


def _state(column: str) -> State:
    return State(column) if column in list(State) else State.UNSEEN
