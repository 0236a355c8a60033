"""A shell's arguments, as they would have been typed in Slack."""

import re
from collections.abc import Sequence


def as_typed(words: Sequence[str]) -> str:
    # The shell took the quotes from label="two words".
    return " ".join(re.sub(r'^label=([^"]* [^"]*)$', r'label="\1"', word) for word in words)
