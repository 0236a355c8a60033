"""What we know of well-known workers' outputs. Each row has its source and a saved reply.

A path is the names that lead to a value, without list positions or wrappers such as `output`. It
also stands for all that is under it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from jobbot.backends.extraction.names import WRAPPERS
from jobbot.backends.extraction.values import clean
from jobbot.backends.extraction.walk import Contents


class Shape(NamedTuple):
    source: str
    reply: str  # in tests/replies/runpod
    known_by: str  # a path that it always has
    failure: tuple[str, str] | None = None  # a path, and how a value there starts if the job failed
    warnings: tuple[tuple[str, str, str], ...] = ()  # a path, its value, and what that means
    text: tuple[str, ...] = ()  # the first of these paths that is there holds the result
    pieces: tuple[str, ...] = ()  # the values at each of these are parts of one text
    routine: tuple[str, ...] = ()  # left to output.json
    echoed: tuple[str, ...] = ()  # the job's input
    encodings: tuple[str, ...] = ()  # values that only say how a file was sent


_COMFYUI = "runpod-workers/worker-comfyui, handler.py"
_A1111 = "runpod-workers/worker-a1111"
_FASTAPI = "FastAPI's validation errors, as in davefojtik/RunPod-Fooocus-API#40"
_ANSWER = ("choices.delta.content", "choices.text", "choices.tokens")
_REASONING = ("choices.delta.reasoning_content", "choices.delta.reasoning")

SHAPES = (
    Shape(_COMFYUI, "comfyui_crash", "errors", failure=("errors", "Workflow execution error")),
    Shape(_COMFYUI, "comfyui_base64", "images.type", encodings=("base64", "s3_url")),
    Shape(_A1111, "a1111", "info.seed", routine=("info",), echoed=("parameters",)),
    Shape(_FASTAPI, "proxied_422", "detail.loc", echoed=("detail.input",)),
    Shape(
        "runpod-workers/worker-vllm, which sends OpenAI's completions and events",
        "llm_events",
        "choices",
        warnings=(
            ("choices.finish_reason", "length", "the text stops at the token limit"),
            ("choices.finish_reason", "content_filter", "a content filter stopped the text"),
        ),
        text=("choices.message.content", *_ANSWER, *_REASONING),
        pieces=(*_ANSWER, *_REASONING, "choices.delta.tool_calls.function.arguments"),
        routine=(
            *("id", "object", "created", "system_fingerprint", "choices.index"),
            *("choices.finish_reason", "choices.delta.role", "choices.message.role"),
            *(f"choices.delta.tool_calls.{name}" for name in ("index", "id", "type")),
        ),
    ),
)


class Shapes:
    """The rows that fit an output. Making this joins their pieces and notes their warnings."""

    def __init__(self, contents: Contents) -> None:
        self._contents, values = contents, contents.values
        self._rows = [] if contents.is_plain else [s for s in SHAPES if self._paths([s.known_by])]
        self.has_pieces = any(self._paths(row.pieces) for row in self._rows)
        self.text = [own for row in self._rows for path in row.text for own in self._paths([path])]
        self.encodings = [each for row in self._rows for each in row.encodings]
        self.failed = False
        for row in self._rows:
            for path in self._paths(row.pieces):
                values[path] = [clean("".join(map(str, values[path])))]
            contents.warnings += [why for *sign, why in row.warnings if self._has(*sign)]
            self.failed |= row.failure is not None and self._has(*row.failure)

    def set_aside(self) -> None:
        """Take what is routine or echoed out of the values that the message may show."""
        for row in self._rows:
            self._contents.has_more |= bool(self._paths(row.routine))
            for path in self._paths((*row.routine, *row.echoed)):
                del self._contents.values[path]

    def _has(self, path: str, start: str) -> bool:
        found = (self._contents.values[own] for own in self._paths([path]))
        return any(str(value).startswith(start) for values in found for value in values)

    def _paths(self, patterns: Iterable[str]) -> list[str]:
        starts = tuple(f"{pattern}." for pattern in patterns)
        return [p for p in self._contents.values if f"{WRAPPERS.sub('', p)}.".startswith(starts)]
