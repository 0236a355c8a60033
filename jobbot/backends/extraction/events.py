"""Reads server-sent events, which vLLM's OpenAI route passes on as strings cut at any place."""

import re
from typing import Any

from jobbot.backends.extraction.values import unquoted

_START = re.compile(r"\s*(event: ?\S+\s+)?data: ?(\{|\[DONE\])")


def parse_events(output: Any) -> Any:
    """The events, if the output is a stream of them; otherwise the output as it is."""
    chunks = output if isinstance(output, list) else [output]
    if not (all(isinstance(each, str) for each in chunks) and _START.match("".join(chunks[:20]))):
        return output
    events, rest = split_events("".join(chunks))
    return [*events, rest] if rest else events


def starts_events(chunk: Any) -> bool:
    return isinstance(chunk, str) and bool(_START.match(chunk))


def split_events(text: str) -> tuple[list[Any], str]:
    """The whole events in the text, and the start of one that is cut off."""
    *lines, last = text.split("\n")
    if last.strip() == "data: [DONE]" or isinstance(_event(last), dict):
        lines, last = [*lines, last], ""
    events = (_event(line) for line in lines if not line.startswith(("event:", ":")))
    return [event for event in events if event not in ("", "[DONE]")], last


def _event(line: str) -> Any:
    return unquoted(line.removeprefix("data:").strip())
