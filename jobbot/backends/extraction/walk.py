"""Walks any JSON once. It takes out the files, hides the secrets, and lists every other value."""

from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

from jobbot.backends.extraction import names
from jobbot.backends.extraction.blobs import PLACEHOLDER, decode_blob
from jobbot.backends.extraction.files import Files, is_link
from jobbot.backends.extraction.values import clean, printable, snake_case, unquoted
from jobbot.core.secrets import HIDDEN
from jobbot.core.snapshot import Media

DEEPEST = 100
_MOST_PATHS = 1000
_LONGEST_NAME = 80
_LONGEST_INDENTED = 100_000  # indenting multiplies the size of deep data
_SHORTEST_FILE = len("http://a/b")


class _Place(NamedTuple):
    path: str  # the names that lead to it, without list positions: "images.url"
    presumed: Media | None  # the kind of a link here, if its own name does not tell. None: no file
    name: str = ""  # the last one, in snake case
    is_input: bool = False
    filename: str = ""
    link: str = ""  # to the file whose bytes are here


class Contents:
    """What is in a job's output. If `links_are` None, it is plain data, and names mean nothing."""

    def __init__(
        self, output: Any, links_are: Media | None = Media.FILE, files: Files | None = None
    ) -> None:
        self.files, self.is_plain = files or Files(), links_are is None
        self.values: dict[str, list[Any]] = {}  # by path: all but files, secrets and blanks
        self.warnings: list[str] = []
        self.has_more = False  # `data` holds something that the message will not show
        self.has_hidden = False  # a secret or an input was taken out
        self.data = self._visit(output, _Place("", links_are), 0)  # the same JSON, fit to show

    def add_error(self, error: Any) -> Any:
        """Walk the backend's own error field, and return it fit to show."""
        return self._visit(error, _Place("error", None, "error"), 0)

    def _visit(self, value: Any, place: _Place, depth: int) -> Any:
        if isinstance(value, str):
            return self._visit_text(value, place, depth)
        if isinstance(value, int | float):
            return self._list(place, [value])[0]
        if value and depth >= DEEPEST:
            self.warnings.append(f"data nested deeper than {DEEPEST} levels is left out")
            return "…"
        if isinstance(value, dict):
            return self._visit_object(value, place, depth + 1)
        kinds = set(map(type, value or ()))
        are_words = kinds == {str} and max(map(len, value)) < _SHORTEST_FILE and all(value)
        if (are_words and "".join(value).isprintable()) or (value and kinds <= {int, float}):
            return self._list(place, value)  # tokens or an embedding, at ten times the speed
        return value and [self._visit(item, place, depth + 1) for item in value]

    def _visit_object(self, value: dict[str, Any], outer: _Place, depth: int) -> dict[str, Any]:
        filename = value.get("filename") or value.get("file_name")
        outer = outer._replace(filename="", link="") if outer.filename or outer.link else outer
        kept: dict[str, Any] = {}
        for name, item in value.items():
            shown, place = _enter(outer, name[: _LONGEST_NAME + 1], self.is_plain)
            if len(name) > _LONGEST_NAME:
                shown, self.has_more = clean(name), True
            if isinstance(item, str) and len(item) >= _SHORTEST_FILE:
                link = value.get(names.link_beside(place.name))
                place = place._replace(
                    filename=clean(filename) if isinstance(filename, str) else "",
                    link=link if isinstance(link, str) and is_link(link) else "",
                )
            while shown in kept:  # two names may differ only in what was cleaned away
                shown += "'"
            self.has_hidden |= (is_secret := names.is_secret(place.name, item))
            kept[shown] = HIDDEN if is_secret else self._visit(item, place, depth)
        return kept

    def _visit_text(self, text: str, place: _Place, depth: int) -> Any:
        if len(text) < _SHORTEST_FILE:
            return text and self._list(place, [printable(text)])[0]
        if place.name not in names.TEXT and (inner := unquoted(text)) is not text:
            return self._visit(inner, place, depth + 1)  # but JSON that a model wrote is its text
        bare = text.strip()
        url, data = bare if is_link(bare) else "", decode_blob(bare)
        if (url or data) and place.is_input:
            self.has_hidden = True
            return "[input file]"
        if (url or data) and place.presumed:
            link = url or place.link
            output = self.files.add(link, data, place.filename, place.presumed, path=place.path)
            self.has_more |= output is None
            return url or (f"[file: {output.name}]" if output else PLACEHOLDER)
        keep = None if place.is_input else lambda inline: self.files.add(data=inline)
        return self._list(place, [url or clean(text, keep if place.name != "error" else None)])[0]

    def _list(self, place: _Place, values: list[Any]) -> list[Any]:
        if place.path in self.values or len(self.values) < _MOST_PATHS:
            self.values.setdefault(place.path, []).extend(values)
        else:
            self.has_more = True
        return values


def as_json(data: Any) -> str:
    text = to_json(data, inf_nan_mode="strings")
    fits = len(text) <= _LONGEST_INDENTED
    return (to_json(data, indent=2, inf_nan_mode="strings") if fits else text).decode()


@lru_cache(maxsize=1024)
def _enter(outer: _Place, name: str, is_plain: bool) -> tuple[str, _Place]:
    """A field's name, fit to show, and its place."""
    shown, name = clean(name), snake_case(name)
    path = f"{outer.path}.{shown}" if outer.path else shown
    if is_plain:
        return shown, _Place(path, None, name)
    presumed = next((media for media, words in names.MEDIA if words.search(name)), outer.presumed)
    is_file = outer.presumed and not names.NO_FILES.fullmatch(name)
    is_input = outer.is_input or bool(names.INPUT.fullmatch(name))
    return shown, _Place(path, presumed if is_file else None, name, is_input)
