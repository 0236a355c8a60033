"""The file as a whole: its syntax, and the names that it gives to backends."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from jobbot.backends.base import Backend
from jobbot.backends.configured.backend import TABLE_KEYS, from_table
from jobbot.backends.configured.tables import Table
from jobbot.core.errors import NeedsAdmin
from jobbot.core.names import normalize

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,38}[A-Za-z0-9]")
_LINE_NUMBER = re.compile(r"at line ([0-9]+)")
_LINE_KEY = re.compile(r"\s*([\w.-]{1,40})\s*=")
_ODD_SPACE = re.compile(r"[^\S\n\t ]")


class ConfigFile(NamedTuple):
    name: str
    text: str
    reserved: frozenset[str] = frozenset()  # words that no backend may be called


def load(file: ConfigFile, env: Mapping[str, str], taken: Iterable[str]) -> list[Backend]:
    """Raises NeedsAdmin, with the file, the key and the fix, for the first mistake."""
    top = Table(file.name, "", _parse(file))
    top.allow("backends")
    tables = top.table("backends")
    words = {normalize(word): word for word in taken}
    backends = []
    for name in tables:
        if not tables.holds(name, dict):
            raise tables.mistake(name, "must be under a heading such as [backends.farm].")
        if not _NAME.fullmatch(name):
            raise tables.mistake(
                name, "needs a name of 2 to 40 letters, digits, - and _ that starts with a letter."
            )
        if other := words.get(normalize(name)):
            raise tables.mistake(name, f'clashes with the backend "{other}". Rename it.')
        if normalize(name) in file.reserved:
            raise tables.mistake(name, "is a word that /jobstatus already uses. Rename it.")
        words[normalize(name)] = name
        backends.append(from_table(name, tables.table(name), env))
    return backends


def misplaced_keys(file: ConfigFile) -> list[str]:
    """A warning for each of a backend's own keys that was written below a [….headers] line."""
    return [
        str(
            headers.mistake(
                key,
                f"is read as a header. Move it above the line [{headers.place}], "
                "or give it a capital letter if it is one.",
            )
        )
        for headers in _header_tables(Table(file.name, "", _parse(file)))
        for key in headers
        if key in TABLE_KEYS
    ]


def _header_tables(table: Table, depth: int = 4) -> Iterator[Table]:
    """The deepest is backends.<name>.result.headers."""
    for key in table:
        if depth and table.holds(key, dict) and key != "body":
            inner = table.table(key)
            yield from [inner] if key == "headers" else _header_tables(inner, depth - 1)


def _parse(file: ConfigFile) -> dict[str, Any]:
    # Editors add the mark, and text copied from a web page brings spaces that TOML refuses.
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
