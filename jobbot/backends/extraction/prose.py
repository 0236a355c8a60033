"""Read the text in a language model's output, whole or in streamed pieces."""

from typing import Any

from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import record, unquoted

TEXT_NAMES = (
    *("text", "tokens", "token", "generated_text", "output_text", "completion", "delta"),
    *("content", "response", "answer", "transcription", "transcript", "caption", "markdown"),
)

_DEEPEST = 8


def prose_in(value: Any, depth: int = 0) -> str | None:
    """The text of a model's reply or of a list of its pieces. None for any other data."""
    if depth > _DEEPEST:
        return None
    if isinstance(value, str):
        return None if is_link(value) else _text_of_events(value, depth)
    if isinstance(value, list):
        return _joined(value, "", depth)
    said = record(value)
    if isinstance(choices := said.get("choices"), list) and all(map(record, choices)):
        return _joined(choices, "\n\n", depth) or (None if _calls_tools(choices) else "")
    if isinstance(said.get("message"), dict):
        return prose_in(said["message"], depth + 1)
    texts = (prose_in(said[name], depth + 1) for name in TEXT_NAMES if name in said)
    return max((text for text in texts if text is not None), key=bool, default=None)


def _joined(pieces: list[Any], separator: str, depth: int) -> str | None:
    texts = [text for piece in pieces if (text := prose_in(piece, depth + 1)) is not None]
    return separator.join(texts) if texts else None


def _calls_tools(choices: list[Any]) -> bool:
    return any(record(choice.get("message")).get("tool_calls") for choice in choices)


def _text_of_events(text: str, depth: int) -> str:
    """vLLM's OpenAI route passes server-sent events through as strings."""
    if not text.startswith(("data: {", "data:{", "data: [DONE]")):
        return text
    lines = (line for line in text.split("\n") if line.startswith("data:"))
    events = [unquoted(line.removeprefix("data:")) for line in lines]
    return _joined([event for event in events if isinstance(event, dict)], "", depth) or ""
