"""Tells ids from ordinary words."""

import re

from jobbot.core.names import normalize

UUID = re.compile(
    r"(?:sync-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:-[a-z][0-9]{1,3}(?![a-z0-9]))?",
    re.IGNORECASE,
)
# Words that may come before any command.
PREAMBLE = ("/jobstatus", "jobstatus", "jobbot", "watch", "status", "please")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names of a field or column that say it holds job ids, normalized.
JOB_ID_NAMES = ("jobid", "taskid", "promptid", "predictionid")
# Words that introduce an id.
NOUNS = _words("job jobs task tasks request prediction id ids requestid") | {*JOB_ID_NAMES}
# Words found in a plain list of ids.
ASIDES = NOUNS | _words("and or please pls plz thanks thx watch status check follow track endpoint")
# Words that are never ids. Those that are not asides show that a text is a sentence.
_FILLER = ASIDES | _words(
    """about again all also an any are at back be but by can could did do does done finished for
    from get going has have hello here hey hi how hows if in is it its just know let me my new no
    not now of ok okay on one our ready running see show so soon started still submitted tell thank
    that the then there these this those to today too up us via was watching we what whats when
    where which why will with would yet you your"""
)

_LETTERS = r"[^\W\d_]{1,15}"
_TIMESTAMP = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.+Z-]+)?|[0-9]{2}:[0-9]{2}(?::[0-9.]+)?"
_PLAIN_WORD = re.compile(rf"{_LETTERS}(?:[-_'’.]{_LETTERS}){{0,3}}|{_TIMESTAMP}")
_LONG_ID = re.compile(r"(?=.*[A-Za-z0-9]{12})[-\w]{16,200}", re.ASCII)


def is_filler(word: str) -> bool:
    """Whether it is never an id: a common word, or a shell flag such as `--wait`."""
    return normalize(word) in _FILLER or bool(re.fullmatch("-[A-Za-z]|--[a-z-]{2,20}", word))


def is_plain_word(word: str) -> bool:
    """Whether it is a word of letters (`deck`, `follow-up`, `IN_QUEUE`), a date or a time."""
    return bool(_PLAIN_WORD.fullmatch(word))


def is_long_id(word: str) -> bool:
    """Whether it can only be an id, as a UUID can. `48211` could as well be a count or a SKU."""
    return len(word) <= 200 and bool(_LONG_ID.fullmatch(word)) and not is_plain_word(word)


def is_uuid(word: str) -> bool:
    return bool(UUID.fullmatch(word))
