"""Lengths of time and times of day."""

import re
from datetime import time

_UNITS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86_400: "d day days",
    7 * 86_400: "w wk week weeks",
    30 * 86_400: "month",
}
_SECONDS = {word: seconds for seconds, words in _UNITS.items() for word in words.split()}
_AMOUNT = re.compile(r"(?:([0-9]{1,12}(?:\.[0-9]{1,6})?|\.[0-9]{1,6}) ?|(?:an?|one) )?([a-z]+) ?")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2})(?:[:.h]?([0-9]{2}))?(?::00)? ?(?:([ap])\.?m?\.?)?")
_NAMED_TIMES = {"noon": time(12), "midday": time(12), "midnight": time(0)}


def seconds_in(text: str) -> float | None:
    """`2h`, `1h30m`, `2 hours`, `an hour` or `week`. None for anything else."""
    text, position, total = text.lower(), 0, 0.0
    while position < len(text):
        amount = _AMOUNT.match(text, position)
        if not amount or amount[2] not in _SECONDS or (not amount[1] and len(amount[2]) < 3):
            return None
        total += float(amount[1] or 1) * _SECONDS[amount[2]]
        position = amount.end()
    return total if text else None


def time_of_day(text: str) -> time | None:
    """`09:00`, `9am`, `9:30 pm` or `noon`. None for anything else."""
    text = text.lower()
    if not (match := _TIME_OF_DAY.fullmatch(text)):
        return _NAMED_TIMES.get(text)
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if minute > 59 or hour not in (range(1, 13) if half else range(24)):
        return None
    return time(hour % 12 + 12 * (half == "p") if half else hour, minute)
