"""How a stand-in's job will go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jobbot.core.snapshot import State


@dataclass(frozen=True)
class Plan:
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
    output: Any = None  # JSON to send as the result, in place of the images and text
    retried: Plan | None = None  # by default, the same job succeeds
