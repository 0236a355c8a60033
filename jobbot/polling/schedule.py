"""Which of an endpoint's jobs to poll next."""

import heapq
import itertools
from enum import IntEnum

from jobbot.polling.poll_state import PollState

SHARED_TURN = 4  # under load, one request in this many goes round the lower ranks


class Rank(IntEnum):
    """A job is attended if it has a thread, and asked if just requested or hinted at."""

    ATTENDED_ASKED = 0
    ATTENDED = 1
    ASKED = 2
    BACKGROUND = 3


class Schedule:
    """One heap for each rank. An entry whose job has been given another ticket is void."""

    def __init__(self) -> None:
        self._heaps: list[list[tuple[float, int, PollState]]] = [[] for _ in Rank]
        self._tickets = itertools.count(1)
        self._turns = itertools.count(1)

    def put(self, job: PollState, due: float) -> None:
        self._push(Rank.ATTENDED if job.has_thread else Rank.BACKGROUND, due, job)

    def put_first(self, job: PollState) -> None:
        """The latest goes first, so that one job never waits behind a script's thousands."""
        self._push(Rank.ATTENDED_ASKED if job.has_thread else Rank.ASKED, -next(self._tickets), job)

    def take(self, by: float) -> PollState | None:
        heaps = [heap for heap in self._heaps if self._due(heap) <= by]
        if not heaps:
            return None
        round_, turn = divmod(next(self._turns), SHARED_TURN)
        heaps = heaps[:1] if turn else heaps[1:] or heaps
        _, _, job = heapq.heappop(heaps[round_ % len(heaps)])
        job.ticket = 0
        return job

    def next_due(self) -> float:
        return min(map(self._due, self._heaps))

    def _push(self, rank: Rank, due: float, job: PollState) -> None:
        job.ticket = next(self._tickets)
        heapq.heappush(self._heaps[rank], (due, job.ticket, job))

    @staticmethod
    def _due(heap: list[tuple[float, int, PollState]]) -> float:
        while heap and heap[0][1] != heap[0][2].ticket:
            heapq.heappop(heap)
        return heap[0][0] if heap else float("inf")
