"""Tells English from ids, and finds the word that a slip of the fingers was aiming for."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

UUID = re.compile(
    r"(?:sync-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:-[a-z][0-9]{1,3}(?![a-z0-9]))?",
    re.IGNORECASE,
)
JOB_COMMANDS = ("unwatch", "cancel", "retry")
COMMANDS = (
    *("help", "list", *JOB_COMMANDS, "subscribe", "subscriptions", "unsubscribe"),
    *("mute", "unmute", "digest", "stats"),
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that introduce an id, and so say that what follows is one.
NOUNS = _words("job jobs task tasks request prediction id ids jobid taskid requestid promptid")
# Words found in a plain list of ids.
ASIDES = NOUNS | _words("and or please pls plz thanks thx watch status check follow track endpoint")
# Words found only in a sentence.
FILLER = ASIDES | _words(
    """about again all also an any are at back be but by can could did do does done finished for
    from get going has have hello here hey hi how hows if in is it its just know let me my new no
    not now of ok okay on one our ready running see show so soon started still submitted tell thank
    that the then there these this those to today too up us via was watching we what whats when
    where which why will with would yet you your"""
)

_LETTERS = r"[^\W\d_]{1,15}"
_WORD = re.compile(rf"{_LETTERS}(?:[-'’.]{_LETTERS}){{0,3}}|[A-Z]{{1,15}}(?:_[A-Z]{{1,15}}){{1,3}}")
_OTHER_PROSE = re.compile(
    r"[0-9]{1,5}(?:[.:x][0-9]{1,5})?(?:st|nd|rd|th|[ap]m|[smhdkx%]|ms|min|px)?"
    r"|v[0-9](?:\.[0-9])?|-[A-Za-z]|--[a-z-]{2,20}"
    r"|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.+Z-]+)?"
)
_SITE = re.compile(r"(?:www\.)?([\w-]+)\.(?:ai|com|io|cloud|run)", re.IGNORECASE)
_IGNORED_IN_NAMES = str.maketrans("", "", "-_ '’")


def fold(word: str) -> str:
    """One form for `Nano-Banana`, `nano_banana` and `nanobanana`."""
    return word.lower().translate(_IGNORED_IN_NAMES)


def site_name(word: str) -> str:
    """`fal` for `fal.ai`. Empty for what is not a bare domain."""
    return match[1].lower() if (match := _SITE.fullmatch(word)) else ""


def is_filler(word: str) -> bool:
    return fold(word) in FILLER


def is_english(word: str) -> bool:
    """Whether it would pass unnoticed in a sentence: `deck`, `follow-up`, `3`, `5pm`."""
    return is_filler(word) or bool(_WORD.fullmatch(word) or _OTHER_PROSE.fullmatch(word))


def is_plainly_id(word: str) -> bool:
    return len(word) >= 8 and not is_english(word)


def is_uuid(word: str) -> bool:
    return bool(UUID.fullmatch(word))


def nearest(word: str, known: Iterable[str]) -> str | None:
    if len(word) > 40:
        return None
    matches = get_close_matches(word.lower(), list(known), n=1, cutoff=0.72)
    return matches[0] if matches else None
