"""Find the prompt, seed, size and cost that workers report beside their results."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jobbot.backends.extraction.values import fields, line, number, unquoted

# In order of trust: Automatic1111 echoes a seed of -1 in `parameters`; `info` has the real one.
_PLACES = (
    *("output", "result", "data", "images", "image", "info", "meta", "metadata", "usage"),
    *("parameters", "params", "param", "input", "request"),
)
_DEEPEST = 3
HIGHEST_COST = 100_000
_WIDEST = 100_000
_SEED = re.compile(r"[0-9]{1,20}")
_SIZE = re.compile(r"[0-9]{2,5} ?[x×*] ?[0-9]{2,5}|[0-9]{1,2}[Kk]|[0-9]{3,4}p")


def read_facts(output: Any, *, visual: bool) -> dict[str, Any]:
    """Fields for a snapshot. Without a picture, a width and a height may measure anything."""
    facts: dict[str, Any] = {}
    for said in _records(output, depth=0):
        found = {
            "prompt": line(said.get("prompt")),
            "seed": _seed(said.get("seed")),
            "size": _size(said) if visual else "",
            "cost": number(said.get("cost", said.get("cost_usd")), HIGHEST_COST),
        }
        facts = {name: value for name, value in found.items() if value not in ("", None)} | facts
    return facts


def _records(value: Any, depth: int) -> Iterator[Mapping[str, Any]]:
    said = fields(value[0] if isinstance(value, list) and value else unquoted(value))
    if said and depth <= _DEEPEST:
        yield said
        for place in _PLACES:
            yield from _records(said.get(place), depth + 1)


def _seed(value: Any) -> str:
    return str(value) if isinstance(value, int | str) and _SEED.fullmatch(str(value)) else ""


def _size(said: Mapping[str, Any]) -> str:
    width, height = (number(said.get(side), _WIDEST) for side in ("width", "height"))
    if width and height:
        return f"{width:.0f}x{height:.0f}"
    sizes = (said.get(name) for name in ("size", "image_size", "resolution"))
    return next((size for size in sizes if isinstance(size, str) and _SIZE.fullmatch(size)), "")
