"""Which of an endpoint's jobs to poll next."""

import heapq
import itertools
from enum import IntEnum

from jobbot.polling.poll_state import PollState

SHARED_TURN = 4  # under load, one request in this many goes to the lower ranks, in turn


class Rank(IntEnum):
    """Lowest first. A job is urgent if it was just requested, or a webhook named it."""

    THREAD_URGENT = 0
    THREAD = 1
    URGENT = 2
    BACKGROUND = 3


class Schedule:
    """A heap of due times for each rank. Only a job's latest entry counts."""

    def __init__(self) -> None:
        self._heaps: list[list[tuple[float, int, PollState]]] = [[] for _ in Rank]
        self._entries = itertools.count(1)
        self._turns = itertools.count(1)

    def put(self, job: PollState, due: float) -> None:
        self._push(Rank.THREAD if job.has_thread else Rank.BACKGROUND, due, job)

    def put_first(self, job: PollState) -> None:
        """Make the job due now. The newest goes first, so it never waits behind thousands."""
        self._push(Rank.THREAD_URGENT if job.has_thread else Rank.URGENT, -next(self._entries), job)

    def take(self, by: float) -> PollState | None:
        """Remove and return a job that is due by that time, if there is one."""
        heaps = [heap for heap in self._heaps if self._due(heap) <= by]
        if not heaps:
            return None
        round_, turn = divmod(next(self._turns), SHARED_TURN)
        heaps = heaps[:1] if turn else heaps[1:] or heaps
        _, _, job = heapq.heappop(heaps[round_ % len(heaps)])
        job.entry = 0
        return job

    def next_due(self) -> float:
        return min(map(self._due, self._heaps))

    def _push(self, rank: Rank, due: float, job: PollState) -> None:
        job.entry = next(self._entries)
        heapq.heappush(self._heaps[rank], (due, job.entry, job))

    @staticmethod
    def _due(heap: list[tuple[float, int, PollState]]) -> float:
        while heap and heap[0][1] != heap[0][2].entry:
            heapq.heappop(heap)
        return heap[0][0] if heap else float("inf")
