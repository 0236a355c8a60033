"""A job at a stand-in, and the plan that it follows."""

import base64
import math
import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jobbot.core.clock import Clock
from jobbot.core.snapshot import JobKey, State
from jobbot.testing.backends.file_host import FileHost
from jobbot.testing.backends.pictures import landscape
from jobbot.testing.backends.scripted import Scripted


@dataclass(frozen=True)
class Plan:
    """How long a job takes, how it ends and what it returns."""

    queued: float = 0  # seconds; math.inf for a job that never gets further
    running: float = 0
    ends: State = State.SUCCEEDED  # a backend with no word for this ending reports a failure
    images: int = 1
    inline: bool = False  # images come as base64 rather than URLs
    text: str = ""
    chunks: Sequence[Any] = ()  # streamed evenly over the run; one a second if it has no end
    error: str = ""
    traceback: str = ""
    prompt: str = ""
    input: Mapping[str, Any] | None = None  # or ComfyUI's graph; by default, made from `prompt`
    model: str = "black-forest-labs/flux-schnell"  # on Replicate; on fal, endpoint and subpath
    version: str = "hidden"  # as Replicate says of an official model
    client_id: str = ""  # ComfyUI tells onlookers the progress only of a job that has none
    output: Any = None  # JSON to send as the result, in place of the images and text
    retried: "Plan | None" = None  # by default, the same job succeeds


class StandInJob:
    """A job whose state is computed from its plan and the clock, with no background task."""

    def __init__(self, key: JobKey, words: str, plan: Plan, clock: Clock, files: FileHost) -> None:
        self.key, self.id, self.endpoint = key, key.id, key.endpoint
        self.words = words  # what a person would type to watch it
        self.seed = zlib.crc32(key.id.encode())
        self.polls: list[float] = []  # when its status was asked for
        self.actions: list[str] = []  # "cancel", "retry" and "stream", as they were asked
        self.forgotten = False
        self._clock, self._files = clock, files
        self._script: deque[Scripted] = deque()
        self._pinned: Scripted | None = None
        self._begin(plan)

    def _begin(self, plan: Plan) -> None:
        self._plan = plan
        self.created_at = self._earliest_end = self._clock()
        self._stopped_at = math.inf
        self._cancelled = False
        self._chunks_taken = 0

    # Controls, for a test or the demo.

    @property
    def plan(self) -> Plan:
        return self._plan

    @plan.setter
    def plan(self, plan: Plan) -> None:
        """Change the plan. Times count from submission, but the job cannot end in the past."""
        self._earliest_end = min(self._clock(), self.ended_at)
        self._plan = plan

    def finish(self) -> None:
        self._stopped_at = min(self._stopped_at, self._clock())

    def forget(self) -> None:
        self.forgotten = True

    def script(self, *replies: Scripted) -> None:
        """Queue replies, each of which answers one poll or stream read."""
        self._script.extend(replies)

    def pin(self, reply: Scripted | None) -> None:
        """Answer every poll with this reply, until `pin(None)`."""
        self._pinned = reply

    # Its state now.

    @property
    def state(self) -> State:
        now = self._clock()
        if now >= self.ended_at:
            return State.CANCELLED if self._cancelled else self.plan.ends
        return State.RUNNING if now >= self.started_at else State.QUEUED

    @property
    def started_at(self) -> float:
        return min(self.created_at + self.plan.queued, self.ended_at)

    @property
    def ended_at(self) -> float:
        planned = self.created_at + self.plan.queued + self.plan.running
        return min(max(planned, self._earliest_end), self._stopped_at)

    @property
    def progress(self) -> float | None:
        """From 0 to 1, while it runs towards a known end."""
        if self.state is not State.RUNNING or math.isinf(self.ended_at):
            return None
        return (self._clock() - self.started_at) / (self.ended_at - self.started_at)

    @property
    def error(self) -> str:
        return self.plan.error or "The worker stopped unexpectedly."

    @property
    def image_urls(self) -> list[str]:
        return [self._files.picture_url(seed) for seed in self._image_seeds]

    @property
    def images(self) -> list[bytes]:
        return [landscape(seed) for seed in self._image_seeds]

    @property
    def _image_seeds(self) -> range:
        return range(self.seed, self.seed + self.plan.images)

    # For the stand-ins.

    def images_as_sent(self) -> list[str]:
        if self.plan.inline:
            return [base64.b64encode(image).decode() for image in self.images]
        return self.image_urls

    def images_as_uris(self) -> list[str]:
        head = "data:image/jpeg;base64," if self.plan.inline else ""
        return [head + image for image in self.images_as_sent()]

    @property
    def is_scripted(self) -> bool:
        return bool(self._script or self._pinned)

    def next_scripted(self) -> Scripted | None:
        return self._script.popleft() if self._script else self._pinned

    def count_poll(self) -> None:
        self.polls.append(self._clock())

    def cancel(self) -> None:
        if not self.state.ended:
            self._cancelled = True
            self.finish()

    def retry(self) -> None:
        # The first run may have been an endless one that was stopped by hand.
        queued, running = self.started_at - self.created_at, self.ended_at - self.started_at
        succeeds = replace(
            self.plan, queued=queued, running=running, ends=State.SUCCEEDED, error="", traceback=""
        )
        self._begin(self.plan.retried or succeeds)

    def take_chunks(self) -> list[Any]:
        """The chunks written since the last call."""
        chunks = list(self.plan.chunks[self._chunks_taken : self._chunks_written()])
        self._chunks_taken += len(chunks)
        return chunks

    def _chunks_written(self) -> int:
        total, running = len(self.plan.chunks), self.plan.running
        if self.state.ended and not self._cancelled:
            return total
        ran_for = max(min(self._clock(), self.ended_at) - self.started_at, 0)
        return int(ran_for * (total + 1) / running if 0 < running < math.inf else ran_for)
