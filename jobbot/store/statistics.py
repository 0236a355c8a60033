"""Count the work in hand, and sum up a period's outcomes without reading those outside it."""

import math
from collections import Counter
from typing import NamedTuple

from jobbot.core.alert import Bar, Cause, Summary
from jobbot.core.commands import Filter
from jobbot.core.snapshot import State
from jobbot.store.drivers.base import Table
from jobbot.store.outcomes import LONGEST

MOST_CAUSES = 5
WATCHES = """SELECT 1 FROM members m JOIN watches w ON w.id = m.watch_id
    WHERE m.job_key = o.job_key"""
STATES = ", ".join(f"'{state}'" for state in State)
READABLE = f"o.state IN ({STATES}) AND COALESCE(o.took, 0) < {LONGEST}"
# A channel is shown the public jobs and its own.
IN_VIEW = f"""FROM outcomes o WHERE o.ended_at >= ?1 AND o.ended_at < ?2 AND {READABLE}
    AND ?4 IN ('', o.backend) AND ?5 IN ('', o.endpoint)
    AND (o.public = 1 OR EXISTS ({WATCHES} AND w.channel = ?3))
    AND (?6 = '' OR EXISTS ({WATCHES} AND w.label = ?6 AND (w.public = 1 OR w.channel = ?3)))"""


class Load(NamedTuple):
    """How much work is open or waiting."""

    watches: int
    jobs: int
    posts: int
    edits: int
    copies: int


class Statistics(Table):
    """The queries behind the metrics, `stats` and digests."""

    async def load(self) -> Load:
        (counts,) = await self._run_long(
            """SELECT (SELECT COUNT(*) FROM watches WHERE closed_at IS NULL),
                      (SELECT COUNT(*) FROM jobs WHERE polled = 1),
                      (SELECT COUNT(*) FROM messages WHERE wanted > shown AND ts = ''),
                      (SELECT COUNT(*) FROM messages WHERE wanted > shown AND ts <> ''),
                      (SELECT COUNT(*) FROM messages WHERE copy_at IS NOT NULL)"""
        )
        return Load(*counts)

    async def summary(
        self, channel: str, only: Filter, start: float, end: float, step: int, zone: str
    ) -> Summary:
        """Sum up what the channel may see. `step` is the width of a bar, in minutes."""
        view = (start, end, channel, only.backend, only.endpoint, only.label.lower())
        first_minute = int(start // 60)
        groups = await self._run_long(
            f"""SELECT (o.minute - ?7) / ?8, o.state, COUNT(*), COUNT(o.took), MAX(o.took),
                       COUNT(o.cost), SUM(o.cost) {IN_VIEW} GROUP BY 1, 2""",
            *view,
            first_minute,
            step,
        )
        counts, succeeded, failed = Counter[State](), Counter[int](), Counter[int]()
        bars = math.ceil(round((end - start) / 60) / step) or 1
        for bar, name, number, *_ in groups:
            state, bar = State(name), min(bar, bars - 1)
            counts[state] += number
            succeeded[bar] += number * (state is State.SUCCEEDED)
            failed[bar] += number * state.failure
        causes = await self._run_long(
            f"""SELECT o.state, MIN(o.error), COUNT(*) {IN_VIEW}
                AND o.state IN ('failed', 'timed_out')
                GROUP BY o.state, o.cause ORDER BY 3 DESC, 2 LIMIT {MOST_CAUSES}""",
            *view,
        )
        costed = sum(group[5] for group in groups)
        return Summary(
            start,
            end,
            zone,
            only,
            counts=dict(counts),
            bars=tuple(Bar(start + n * step * 60, succeeded[n], failed[n]) for n in range(bars)),
            causes=tuple(Cause(State(state), error, number) for state, error, number in causes),
            median=await self._median(view, sum(group[3] for group in groups)),
            slowest=max((group[4] for group in groups if group[3]), default=None),
            cost=sum(group[6] or 0 for group in groups) if costed else None,
            costed=costed,
        )

    async def _median(self, view: tuple[object, ...], timed: int) -> float | None:
        middle = await self._run_long(
            f"SELECT o.took {IN_VIEW} AND o.took IS NOT NULL ORDER BY o.took LIMIT ?7 OFFSET ?8",
            *view,
            2 - timed % 2,
            max(timed - 1, 0) // 2,
        )
        return sum(took for (took,) in middle) / len(middle) if middle else None
