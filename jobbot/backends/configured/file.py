"""Parses the TOML file and makes a backend of each table, or words its first mistake."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jobbot.backends.base import Backend
from jobbot.backends.configured.backend import Cancellable, Configured
from jobbot.backends.configured.instances import instance_of
from jobbot.backends.configured.schema import BackendTable, BadKey, File
from jobbot.core.errors import NeedsAdmin
from jobbot.core.names import normalize
from jobbot.core.text import clip, one_line

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,38}[A-Za-z0-9]")
_LINE_NUMBER = re.compile(r"at line ([0-9]+)")
_LINE_KEY = re.compile(r"\s*([\w.-]{1,40})\s*=")
_ODD_SPACE = re.compile(r"[^\S\n\t ]")


class ConfigFile(NamedTuple):
    """The file that JOBBOT_CONFIG names."""

    name: str
    text: str
    reserved: frozenset[str] = frozenset()  # words that no backend may be called


def load(
    file: ConfigFile, env: Mapping[str, str], built_in: Sequence[type[Backend]]
) -> list[Backend]:
    """Make the file's backends.

    Raises NeedsAdmin, with the file, the key and the fix, for the first mistake.
    """
    words = {normalize(each.word): each.word for kind in built_in for each in kind.aliases}
    backends, place = list[Backend](), ""
    try:
        for name, values in File.read(_parse(file)).backends.items():
            place = f"backends.{name}"
            _check_heading(name, values, words, file.reserved)
            if "kind" in values:
                backend = instance_of(built_in, name, values, env)
            else:
                table = BackendTable.read(values)
                backend = (Cancellable if table.cancel else Configured)(name, table, env)
            for word in name, *(each.word for each in backend.aliases[1:]):
                _check_free(word, words)
                words[normalize(word)] = word
            backends.append(backend)
    except BadKey as error:
        key = ".".join(filter(None, (place, error.key)))
        raise NeedsAdmin(_message(file, key, str(error))) from None
    return backends


def misplaced_keys(file: ConfigFile) -> Iterator[str]:
    """Warn of each of a backend's own keys that was written below a [….headers] line."""
    for place, headers in _header_tables(_parse(file)):
        fix = f"Move it above the line [{place}], or give it a capital letter if it is one."
        for key in headers:
            if key in BackendTable.model_fields or key == "kind":
                yield _message(file, f"{place}.{key}", f"is read as a header. {fix}")


def _message(file: ConfigFile, key: str, problem: str) -> str:
    return one_line(f"{file.name}: {clip(key, 120)} {problem}")


def _check_heading(name: str, values: Any, taken: dict[str, str], reserved: frozenset[str]) -> None:
    if not isinstance(values, dict):
        raise BadKey("", "must be under a heading such as [backends.farm].")
    if not _NAME.fullmatch(name):
        problem = "needs a name of 2 to 40 letters, digits, - and _ that starts with a letter."
        raise BadKey("", problem)
    _check_free(name, taken)
    if normalize(name) in reserved:
        raise BadKey("", "is a word that /jobstatus already uses. Rename it.")


def _check_free(word: str, taken: Mapping[str, str]) -> None:
    if other := taken.get(normalize(word)):
        raise BadKey("", f'clashes with the backend "{other}". Rename it.')


def _header_tables(table: dict[str, Any], *place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Find each table of headers, with its dotted name. The deepest is in a backend's `result`."""
    for key, inner in table.items():
        if isinstance(inner, dict) and key == "headers":
            yield ".".join((*place, key)), inner
        elif isinstance(inner, dict) and key != "body" and len(place) < 3:
            yield from _header_tables(inner, *place, key)


def _parse(file: ConfigFile) -> dict[str, Any]:
    # TOML refuses a byte order mark, and the odd spaces in text copied from a web page.
    text = _ODD_SPACE.sub(" ", re.sub(r"\r\n?", "\n", file.text.lstrip("\ufeff")))
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise NeedsAdmin(f"{file.name} is nested too deeply. Flatten it.") from None
    except tomllib.TOMLDecodeError as error:
        lines = text.rstrip().split("\n")
        number = _LINE_NUMBER.search(str(error))
        line = lines[min(int(number[1]), len(lines)) - 1] if number else lines[-1]
        # Only the line's key is repeated, since its value may be a secret.
        where = f"{file.name}: {key[1]}" if (key := _LINE_KEY.match(line)) else file.name
        fix = _syntax_fix(line, str(error))
        raise NeedsAdmin(f"{where} is not valid TOML: {error}. {fix}") from None


def _syntax_fix(line: str, error: str) -> str:
    if re.search("[“”‘’]", line):
        return "Replace the curly quotes with straight ones."
    if line.startswith("```"):
        return "Remove the lines of backticks."
    if re.search("twice|overwrite|Duplicate", error):
        return "Give each table and each key once."
    if "\\" in line:
        return "Put text that holds a backslash in single quotes."
    if line.count("{") > line.count("}"):
        return "Keep each { … } table on one line."
    return 'Write each line as key = "value", with its quotes and brackets closed.'
