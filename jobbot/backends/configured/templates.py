"""Text with `${VARIABLE}`, filled in at start-up, and `{placeholder}`, filled in for each job."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin

from jobbot.backends.configured.paths import Path
from jobbot.backends.configured.schema import BadKey
from jobbot.backends.variables import read_base_url
from jobbot.core.errors import NeedsAdmin
from jobbot.core.names import nearest

_REFERENCE = re.compile(
    r"\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\}"
    r"|\{(?P<plus>\+?)(?:reply(?P<path>[.\[][^{}]+)|(?P<name>[A-Za-z_][\w.:-]*))\}",
    re.ASCII,
)
_MALFORMED_VARIABLE = re.compile(
    r"\$\{(?![A-Za-z_]\w*(:-[^{}]*)?\})|\$[A-Z]+_[A-Z_]+|^(\w+ )?\$[A-Z]+$"
)
_MALFORMED_PLACEHOLDER = re.compile(r"\{\{ ?[\w.]+ ?\}\}|\$\{id\}|<id>")

# Secrets are blanked out of replies, which would break any link that held a host or an account.
_NOT_SECRET = re.compile(
    r"(^|_)(URL|HOST|PORT|ID|SID|USER|USERNAME|ACCOUNT|PROJECT|REGION|MODEL|VERSION)$", re.I
)


def is_secret(variable: str) -> bool:
    """Whether a variable's value must be hidden, judging by its name."""
    return not _NOT_SECRET.search(variable)


class Variables:
    """Reads one backend's variables, and notes which are unset and which are secrets."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.missing: dict[str, None] = {}  # these three are ordered sets
        self.secret_variables: dict[str, None] = {}
        self.secrets: dict[str, None] = {}

    def value(self, variable: str, default: str | None) -> str:
        value = self._env.get(variable, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise NeedsAdmin(
                f"{variable} holds a line break or a character outside ASCII. Copy it again."
            )
        if is_secret(variable):
            self.secret_variables[variable] = None
            # A variable may hold "Bearer …" whole, while a reply repeats only the key.
            self.keep_secret(value, re.sub(r"(?i)^(bearer|basic|token|key) +", "", value))
        return self._or_default(variable, value, default)

    def base_url(self, variable: str, default: str | None) -> str:
        url = self._or_default(variable, read_base_url(self._env, variable), default)
        return url.rstrip("/") if variable not in self.missing else "https://unset.invalid"

    def keep_secret(self, *forms: str) -> None:
        self.secrets |= dict.fromkeys(filter(None, forms))

    def _or_default(self, variable: str, value: str, default: str | None) -> str:
        if value or default is not None:
            return value or default or ""
        self.missing[variable] = None
        return "unset"  # so that the rest of the table can still be checked


class NothingToFill(Exception):
    """A placeholder has no usable value. The message is its name."""


class Scope(NamedTuple):
    """What a template may refer to."""

    variables: Variables
    names: tuple[str, ...]
    has_reply: bool = False


class Filling(NamedTuple):
    """The values for one job's placeholders."""

    values: Mapping[str, str]
    reply: Any = None


class Piece(NamedTuple):
    """A part of a template: written text, a variable or a placeholder."""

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
    """One text from the file, split into pieces. Raises BadKey for a mistake in it."""

    def __init__(self, key: str, source: str, scope: Scope) -> None:
        self._key, self._scope = key, scope
        if _MALFORMED_VARIABLE.search(source):
            raise BadKey(key, "has a malformed variable. Write it as ${NAME} or ${NAME:-default}.")
        if _MALFORMED_PLACEHOLDER.search(source):
            raise BadKey(key, "has a malformed placeholder. Write it as {id}.")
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
        for match in _REFERENCE.finditer(source):
            if written := source[position : match.start()]:
                yield Piece(written)
            yield self._variable(match) if match["variable"] else self._placeholder(match)
            position = match.end()
        if written := source[position:]:
            yield Piece(written)

    def _variable(self, match: re.Match[str]) -> Piece:
        variable, default = match["variable"], match["default"]
        if default and is_secret(variable):
            raise BadKey(
                self._key, f"gives the secret {variable} a default. Set it in the environment."
            )
        value = self._scope.variables.value(variable, default)
        return Piece(value, is_variable=True, is_secret=is_secret(variable))

    def _placeholder(self, match: re.Match[str]) -> Piece:
        name = match["name"] or f"reply{match['path']}"
        piece = Piece(name, is_placeholder=True, keeps_slashes=bool(match["plus"]))
        if match["path"] and self._scope.has_reply:
            try:
                return piece._replace(path=Path(match["path"].lstrip(".")))
            except ValueError as error:
                raise BadKey(self._key, str(error)) from None
        if name not in self._scope.names:
            problem = f"has an unknown placeholder, {{{name}}}. {self._advice(name)}"
            raise BadKey(self._key, problem)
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
    """A URL, in which each value is escaped for the path or the query."""

    def address(self, filling: Filling, base: str = "") -> str:
        """Fill in the URL. `base` completes one that starts with a slash."""
        url = ""
        for piece in self.pieces:
            value = piece.value(filling)
            if piece.is_written or not url:  # a value at the very start is itself a URL
                url += value
            elif "?" in url:
                url += quote(value, safe="")
            else:
                url += quote(value, safe="/:@=" if piece.keeps_slashes or piece.is_variable else "")
        try:
            return urljoin(base, url) if url.startswith("/") else url
        except ValueError:
            return url

    def _variable(self, match: re.Match[str]) -> Piece:
        if match.start():
            return super()._variable(match)
        return Piece(self._scope.variables.base_url(match["variable"], match["default"]))
