"""Search megabytes of text a window at a time, since a running pattern stops every other thread."""

import re
from collections.abc import Callable

WINDOW = 32_000
_OVERLAP = 200


def substitute(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str) -> str:
    """As `pattern.sub`, if no match is empty and each shows itself within 200 characters."""
    if len(text) <= WINDOW:
        return pattern.sub(replace, text)
    pieces: list[str] = []
    copied = position = 0
    while position < len(text):
        stop = position + WINDOW
        found = pattern.search(text, position, stop + _OVERLAP)
        if found and found.start() < stop and (whole := pattern.match(text, found.start())):
            pieces += text[copied : whole.start()], replace(whole)
            copied = position = whole.end()
        else:
            position = stop
    return "".join([*pieces, text[copied:]])
