"""Text with `${VARIABLE}`, filled at start-up, and `{placeholder}`, filled for each job."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin

from jobbot.backends.configured.environment import Environment, is_secret
from jobbot.backends.configured.paths import Path
from jobbot.backends.configured.tables import Table
from jobbot.core.names import nearest

_HOLE = re.compile(
    r"\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\}"
    r"|\{(?P<plus>\+?)(?:reply(?P<path>[.\[][^{}]+)|(?P<name>[A-Za-z_][\w.:-]*))\}",
    re.ASCII,
)
_NEAR_MISSES = {
    re.compile(r"\$\{(?![A-Za-z_]\w*(:-[^{}]*)?\})|\$[A-Z]+_[A-Z_]+|^(\w+ )?\$[A-Z]+$"): (
        "has a malformed variable. Write it as ${NAME} or ${NAME:-default}."
    ),
    re.compile(
        r"\{\{ ?[\w.]+ ?\}\}|\$\{id\}|<id>"
    ): "has a malformed placeholder. Write it as {id}.",
}


class NothingToFill(Exception):
    """A placeholder has no usable value. The text is its name."""


@dataclass(frozen=True)
class Scope:
    """What a template may refer to."""

    environment: Environment
    names: tuple[str, ...]
    has_reply: bool = False

    def with_reply(self) -> "Scope":
        return replace(self, has_reply=True)


class Filling(NamedTuple):
    values: Mapping[str, str]
    reply: Any = None


class Piece(NamedTuple):
    text: str  # what was written, a variable's value, or a placeholder's name
    is_variable: bool = False
    is_secret: bool = False
    is_placeholder: bool = False
    keeps_slashes: bool = False
    path: Path | None = None

    @property
    def is_written(self) -> bool:
        return not (self.is_variable or self.is_placeholder)

    def value(self, filling: Filling) -> str:
        if not self.is_placeholder:
            return self.text
        found = self.path.find(filling.reply) if self.path else filling.values.get(self.text)
        text = str(found) if type(found) in (str, int) else ""
        if not text or not text.isprintable() or {".", ".."} & set(text.split("/")):
            raise NothingToFill(self.text)
        return text


class Template:
    def __init__(self, table: Table, key: str, source: str, scope: Scope) -> None:
        self._table, self._key, self._scope = table, key, scope
        for pattern, problem in _NEAR_MISSES.items():
            if pattern.search(source):
                raise table.mistake(key, problem)
        self.pieces = list(self._read(source))

    @property
    def placeholders(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.is_placeholder]

    def fill(self, filling: Filling, escape: Callable[[str], str] = str) -> str:
        return "".join(
            piece.text if piece.is_written else escape(piece.value(filling))
            for piece in self.pieces
        )

    def _read(self, source: str) -> Iterator[Piece]:
        position = 0
        for hole in _HOLE.finditer(source):
            if written := source[position : hole.start()]:
                yield Piece(written)
            yield self._variable(hole) if hole["variable"] else self._placeholder(hole)
            position = hole.end()
        if written := source[position:]:
            yield Piece(written)

    def _variable(self, hole: re.Match[str]) -> Piece:
        variable, default = hole["variable"], hole["default"]
        if default and is_secret(variable):
            raise self._table.mistake(
                self._key, f"gives the secret {variable} a default. Set it in the environment."
            )
        value = self._scope.environment.value(variable, default)
        return Piece(value, is_variable=True, is_secret=is_secret(variable))

    def _placeholder(self, hole: re.Match[str]) -> Piece:
        name = hole["name"] or f"reply{hole['path']}"
        piece = Piece(name, is_placeholder=True, keeps_slashes=bool(hole["plus"]))
        if hole["path"] and self._scope.has_reply:
            return piece._replace(path=Path(self._table, self._key, hole["path"].lstrip(".")))
        if name not in self._scope.names:
            problem = f"has an unknown placeholder, {{{name}}}. {self._advice(name)}"
            raise self._table.mistake(self._key, problem)
        return piece

    def _advice(self, name: str) -> str:
        if name.startswith("reply"):
            return "Only result, download and cancel can use the reply."
        if variable := re.fullmatch(r"(?:env[.:])?([A-Z][A-Z0-9_]{2,})", name):
            return f"Write a variable as ${{{variable[1]}}}."
        guess = "id" if name.lower().endswith("_id") else nearest(name, self._scope.names)
        declare = f'To have people type it before the id, add endpoint = "{name}".'
        if guess:
            return f"Did you mean {{{guess}}}? {declare}"
        return f"{declare} For plain braces, put spaces inside them."


class UrlTemplate(Template):
    def address(self, filling: Filling, base: str = "") -> str:
        """`base` completes an address that starts with a slash."""
        url = ""
        for piece in self.pieces:
            value = piece.value(filling)
            if piece.is_written or not url:  # a hole at the very start is a URL itself
                url += value
            elif "?" in url:
                url += quote(value, safe="")
            else:
                url += quote(value, safe="/:@=" if piece.keeps_slashes or piece.is_variable else "")
        try:
            return urljoin(base, url) if url.startswith("/") else url
        except ValueError:
            return url

    def _variable(self, hole: re.Match[str]) -> Piece:
        if hole.start():
            return super()._variable(hole)
        return Piece(self._scope.environment.base_url(hole["variable"], hole["default"]))
