"""Compares names as people type them."""

from collections.abc import Iterable
from difflib import get_close_matches

_IGNORED_IN_NAMES = str.maketrans("", "", "-_ '’")


def normalize(word: str) -> str:
    """Give `Nano-Banana`, `nano_banana` and `nanobanana` one form, for comparing names."""
    return word.lower().translate(_IGNORED_IN_NAMES)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one is likely a typo of."""
    if len(word) > 40:
        return None
    matches = get_close_matches(word.lower(), list(known), n=1, cutoff=0.72)
    return matches[0] if matches else None
