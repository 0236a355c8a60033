"""Reads server-sent events, which vLLM's OpenAI route passes on as strings cut at any place."""

import re
from collections.abc import Iterable
from typing import Any

from jobbot.backends.extraction.values import unquoted

_START = re.compile(r"\s*(event: ?\S+\s+)?data: ?(\{|\[DONE\])")
_BEGUN = ": events\n"  # a comment, which tells the next read that this stream is one of events


def parse_events(output: Any) -> Any:
    """The events, if the output is a stream of them; otherwise the output as it is."""
    chunks = output if isinstance(output, list) else [output]
    if not (all(isinstance(each, str) for each in chunks) and _START.match("".join(chunks[:20]))):
        return output
    return _split("".join([*chunks, "\n"]))[0]


def whole_chunks(chunks: Iterable[Any], leftover: str, *, at_start: bool) -> tuple[list[Any], str]:
    """The chunks, with any events parsed, and the text that waits for the next read."""
    items = []
    for chunk in chunks:
        text = leftover + chunk if isinstance(chunk, str) else None
        if text is None:
            items.append(chunk)
        elif leftover.startswith(_BEGUN) or _START.match(text):
            events, rest = _split(text)
            items += events
            leftover = _BEGUN + rest
        elif at_start and not items and "data: ".startswith(text):
            leftover = text
        else:
            items.append(text)
            leftover = ""
    return items, leftover


def unfinished(leftover: str) -> str:
    return leftover.removeprefix(_BEGUN)


def _split(text: str) -> tuple[list[Any], str]:
    """The whole events in the text, and the start of one that is cut off."""
    *lines, last = text.split("\n")
    if last == "data: [DONE]" or isinstance(_event(last), dict):  # a worker may omit the newline
        lines, last = [*lines, last], ""
    events = (_event(line) for line in lines if not line.startswith(("event:", ":")))
    return [event for event in events if event not in ("", "[DONE]")], last


def _event(line: str) -> Any:
    return unquoted(line.removeprefix("data:").strip())
