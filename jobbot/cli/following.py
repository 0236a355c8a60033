"""Polls a job for the terminal, once or until it ends. Nothing is stored."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

from jobbot.backends.base import Backend, Streams
from jobbot.backends.registry import Backends
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.pacing import back_off, is_gone
from jobbot.core.snapshot import JobKey, Snapshot, State
from jobbot.net.client import BackendClient

STREAM_GAP = 0.5  # seconds between reads of a running stream

Trouble = TryLater | NeedsAdmin | GiveUp


@dataclass(frozen=True)
class Sighting:
    """One poll. With neither snapshot nor trouble, no backend knows the job."""

    key: JobKey
    snapshot: Snapshot | None = None
    trouble: Trouble | None = None
    streamed: str = ""

    @property
    def state(self) -> State:
        if self.snapshot:
            return self.snapshot.state
        return State.UNSEEN if self.trouble else State.NOT_FOUND

    @property
    def final(self) -> bool:
        """Asking again would change nothing."""
        ended = self.snapshot is not None and self.state.ended
        return ended or isinstance(self.trouble, NeedsAdmin | GiveUp)


class Follower:
    def __init__(self, backends: Backends, client: BackendClient, *, streaming: bool) -> None:
        self._backends = {backend.name: backend for backend in backends.on}
        self._client, self._streaming = client, streaming
        self._now = asyncio.get_running_loop().time
        self._slots = {each.name: asyncio.Semaphore(each.limits.at_once) for each in backends.on}
        self._next_turn: defaultdict[str, float] = defaultdict(self._now)

    async def sightings(self, keys: tuple[JobKey, ...], *, wait: bool) -> AsyncIterator[Sighting]:
        """Every poll's outcome. The last is the answer."""
        started, misses = self._now(), list[float]()
        while True:
            asked_at = self._now()
            sighting = await self._look_for(keys)
            yield sighting
            if not wait or sighting.final:
                return
            if sighting.snapshot:
                keys, misses = (sighting.key,), []
            elif not sighting.trouble:
                misses.append(self._now())
                if is_gone(len(misses), misses[0], asked_at):
                    return
            await asyncio.sleep(self._gap_after(sighting, age=self._now() - started))

    def _gap_after(self, sighting: Sighting, age: float) -> float:
        if self._streaming and sighting.state is State.RUNNING:
            return STREAM_GAP
        asked = sighting.trouble.after if isinstance(sighting.trouble, TryLater) else None
        return max(back_off(age), asked or 0)

    async def _look_for(self, keys: tuple[JobKey, ...]) -> Sighting:
        """A backend that gave no answer may yet know the job, so trouble outranks "not found"."""
        misses = []
        for key in keys:
            sighting = await self._poll(key)
            if sighting.snapshot or sighting.streamed:
                return sighting
            misses.append(sighting)
        return max(
            misses, key=lambda miss: (isinstance(miss.trouble, TryLater), bool(miss.trouble))
        )

    async def _poll(self, key: JobKey) -> Sighting:
        backend = self._backends[key.backend]
        wait_turn = partial(self._wait_turn, backend)
        try:
            async with self._slots[key.backend]:
                if self._streaming and isinstance(backend, Streams):
                    read = await self._client.run(backend.read_stream(key), wait_turn)
                    return Sighting(key, read.snapshot, streamed=read.text)
                return Sighting(key, await self._client.run(backend.poll(key), wait_turn))
        except (TryLater, NeedsAdmin, GiveUp) as trouble:
            return Sighting(key, trouble=trouble)

    async def _wait_turn(self, backend: Backend) -> None:
        turn = max(self._next_turn[backend.name], self._now())
        self._next_turn[backend.name] = turn + 1 / backend.limits.per_second
        await asyncio.sleep(turn - self._now())
