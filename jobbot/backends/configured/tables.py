"""Take typed values from a TOML table. No error repeats a value, which may be a secret."""

from collections.abc import Iterator, Mapping
from typing import Any

from jobbot.core.errors import NeedsAdmin
from jobbot.core.names import nearest
from jobbot.core.text import clip, one_line


class Table:
    def __init__(self, file: str, place: str, values: Mapping[str, Any]) -> None:
        self.file, self.place, self.values = file, place, values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def holds(self, key: str, kind: type) -> bool:
        return isinstance(self.values.get(key), kind)

    def mistake(self, key: str, problem: str) -> NeedsAdmin:
        """`problem` reads on from the key's name, and ends with the fix."""
        return NeedsAdmin(one_line(f"{self.file}: {self._place_of(key)} {problem}"))

    def allow(self, *keys: str) -> None:
        for key in self:
            if key not in keys:
                guess = nearest(key, keys)
                fix = f'Did you mean "{guess}"?' if guess else f"Keys here: {', '.join(keys)}."
                raise self.mistake(key, f"is not a known key. {fix}")

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            raise self.mistake(key, "must be text. Put it in quotes.")
        return value

    def choice(self, key: str, choices: Mapping[str, Any], default: str = "") -> Any:
        """What `choices` holds for the word that was given, in any case."""
        word = self.text(key, default).lower()
        if word not in choices:
            guess = nearest(word, choices)
            fix = f' Did you mean "{guess}"?' if guess else ""
            raise self.mistake(key, f"must be one of {', '.join(choices)}.{fix}")
        return choices[word]

    def number(self, key: str, default: float, least: float, most: float) -> float:
        value = self.values.get(key, default)
        if type(value) not in (int, float) or not least <= value <= most:
            raise self.mistake(key, f"must be a number from {least:g} to {most:g}, with no quotes.")
        return float(value)

    def one_or_many(self, key: str) -> list[Any]:
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]

    def table(self, key: str, example: str = 'name = "…"') -> "Table":
        """An empty one if the key is absent."""
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            raise self.mistake(key, f"must be a table, such as {key} = {{ {example} }}.")
        return Table(self.file, self._place_of(key), value)

    def tables(self, key: str, example: str) -> list["Table"]:
        items = self.one_or_many(key)
        if not all(isinstance(item, dict) for item in items):
            raise self.mistake(key, f"must be a list of tables, such as [{{ {example} }}].")
        place = self._place_of(key)
        return [Table(self.file, f"{place}[{n}]", item) for n, item in enumerate(items, 1)]

    def _place_of(self, key: str) -> str:
        return ".".join(filter(None, (self.place, clip(key, 60))))
