"""Warns of likely mistakes among the variables. No warning stops the bot or repeats a value."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path

from jobbot.settings.environment import NETWORK_VARIABLES, Environment

PREFIX = "JOBBOT_"

_REFERENCE = re.compile(r"\$\{.+\}|\$\(.+\)|\$[A-Z]+(_[A-Z0-9]+)*|%[A-Z]+(_[A-Z0-9]+)*%")
_QUOTED = re.compile(r"""["'`“‘].*["'`”’]""")
_SET_BY_KUBERNETES = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT.*|PORT_[0-9]+_(TCP|UDP|SCTP).*)")


def is_reference(value: str) -> bool:
    """Whether the value only names another variable, as in ${NAME}."""
    return bool(_REFERENCE.fullmatch(value.strip("\"'")))


def find_mistakes(environment: Environment, known: Collection[str]) -> Iterator[str]:
    """Give a line for each likely mistake. `known` names every variable that jobbot reads."""
    for name in environment.values:
        if name in known or name in NETWORK_VARIABLES:
            yield from _check_value(name, environment)
        else:
            yield from _check_name(name, environment, known)
    yield from _set_twice(environment)


def _check_value(name: str, environment: Environment) -> Iterator[str]:
    value = environment.values[name]
    if is_reference(value):
        yield (
            f"{name} only names another variable, and jobbot does not expand those. "
            "Set it to the value itself."
        )
    elif _QUOTED.fullmatch(value):
        yield f"{name} has quotation marks as part of its value. Set it without them."
    elif name == "SSL_CERT_DIR" and not any(Path(each).is_dir() for each in value.split(":")):
        yield f"{name} names no folder. Correct it, or unset it."
    if environment.saved.get(name, value) != value:
        yield f"{name} is exported, which hides the different value in .env. Unset one of them."


def _check_name(name: str, environment: Environment, known: Collection[str]) -> Iterator[str]:
    if _SET_BY_KUBERNETES.fullmatch(name) or environment.values[name].startswith("tcp://"):
        return
    ignored = f"{name} is not a setting, and is ignored."
    if name.upper().startswith(PREFIX):
        by_suffix = {_normalized(each).removeprefix(PREFIX): each for each in known}
        likely = _nearest(_normalized(name).removeprefix(PREFIX), by_suffix, cutoff=0.6)
        yield f"{ignored} " + (f"Did you mean {likely}?" if likely else ".env.example lists them.")
        return
    # Other programs have variables too, so warn only of a close match with one that is unset.
    candidates = {_normalized(each): each for each in known}
    if name in environment.saved:
        candidates |= {form.removeprefix(PREFIX): each for form, each in candidates.items()}
        candidates |= {each: each for each in NETWORK_VARIABLES}
    likely = _nearest(_normalized(name), candidates, cutoff=0.81)
    if likely and likely not in environment.values:
        yield f"{ignored} Did you mean {likely}?"


def _normalized(name: str) -> str:
    """Give KEY, TOKEN, API_KEY and API_TOKEN one form, since people mix them up."""
    return re.sub("(API_?)?(KEY|TOKEN)$", "KEY", name.upper())


def _nearest(name: str, names: dict[str, str], cutoff: float) -> str | None:
    return next((names[each] for each in get_close_matches(name, names, 1, cutoff)), None)


def _set_twice(environment: Environment) -> Iterator[str]:
    numbers: dict[str, list[str]] = {}
    for line in environment.lines:
        numbers.setdefault(line.name, []).append(str(line.number))
    for name, (*earlier, last) in numbers.items():
        if earlier:
            yield (
                f"{name} is set on lines {', '.join(earlier)} and {last} of .env, "
                "and only the last counts. Keep one."
            )
