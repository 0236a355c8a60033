"""Reads from a ComfyUI graph what made a picture: its prompt, seed, size and model.

It also gives a graph new seeds, to run it again.
"""

import copy
import json
import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from jobbot.backends.extraction.names import is_secret
from jobbot.backends.extraction.values import has_secret, line, record, snake_case
from jobbot.backends.values import LARGEST_KEPT_INPUT, SEEDS

Graph = Mapping[str, Any]  # nodes by id; an input is a value, or a link: [node id, output number]

_PROMPTS = ("text", "prompt", "positive_prompt", "text_g", "t5xxl", "positive")
_SEEDS = ("seed", "noise_seed")
_MODELS = ("ckpt_name", "unet_name")
_CONSTANTS = ("value", "string", "int")  # as primitive nodes hold them
_NOT_FOLLOWED = re.compile(r"(^|_)(neg|uncond)|filename")
_SEED_INPUT = re.compile(r"(.*[_.])?seed(_?(num|value|[0-9]+))?", re.I)
_MOST_LINKS = 5


def title_of(graph: Graph, node_id: str) -> str:
    node = record(graph.get(node_id))
    return line(record(node.get("_meta")).get("title") or node.get("class_type"), 80)


def settings_of(graph: Graph, node_id: str) -> dict[str, str]:
    """Each setting comes from the nearest node, among those that feed this one, that has it."""
    settings: dict[str, str] = {}
    # A caption or a detector's query may be nearer than the text that a sampler was given.
    nearest_first = list(_upstream(graph, node_id))
    encoders = [inputs for inputs in nearest_first if "clip" in inputs]
    prompts = (line(_value(graph, each, *_PROMPTS), 2000) for each in encoders + nearest_first)
    if prompt := next(filter(None, prompts), ""):
        settings["prompt"] = prompt
    for inputs in nearest_first:
        width, height = (_value(graph, inputs, side) for side in ("width", "height"))
        seed = _value(graph, inputs, *_SEEDS)
        found = {
            "seed": str(seed) if type(seed) is int else "",
            "size": f"{width}x{height}" if type(width) is type(height) is int and width else "",
            "model": line(_value(graph, inputs, *_MODELS)),
        }
        settings = {name: value for name, value in found.items() if value} | settings
    return settings


def has_seed(graph: Graph) -> bool:
    return bool(_seed_places(graph))


def with_new_seeds(graph: Graph, seed: int) -> Graph | None:
    """A copy in which every seed is new, and equal seeds are still equal. None if it has none."""
    graph = copy.deepcopy(graph)
    places = _seed_places(graph)
    old = [inputs[name] for inputs, name in places]
    unused = (number % SEEDS for number in count(seed) if number % SEEDS not in old)
    new = dict(zip(dict.fromkeys(old), unused, strict=False))
    for (inputs, name), value in zip(places, old, strict=True):
        inputs[name] = new[value]
    return graph if places else None


def text_to_keep(graph: Graph) -> str:
    """The graph as JSON, or nothing if it is too large or seems to hold a secret."""
    text = json.dumps(graph, separators=(",", ":"))
    if not graph or len(text) > LARGEST_KEPT_INPUT:
        return ""
    inputs = (pair for node_id in graph for pair in _inputs(graph, node_id).items())
    texts = ((name, value) for name, value in inputs if isinstance(value, str))
    is_private = any(is_secret(snake_case(name), value) for name, value in texts)
    return "" if is_private or has_secret(text) else text


def _seed_places(graph: Graph) -> list[tuple[Any, str]]:
    return [
        place
        for node_id in graph
        for name in _inputs(graph, node_id)
        if _SEED_INPUT.fullmatch(name) and (place := _source_of(graph, node_id, name))
    ]


def _source_of(graph: Graph, node_id: str, name: str) -> tuple[Any, str] | None:
    """The inputs that hold this input's whole number, and its name there."""
    names: tuple[str, ...] = (name,)
    for _ in range(_MOST_LINKS):
        inputs = _inputs(graph, node_id)
        name = next((each for each in names if each in inputs), "")
        value: Any = inputs.get(name)
        if not _is_link(value):
            return (inputs, name) if type(value) is int else None
        node_id, names = str(value[0]), (*names, *_CONSTANTS)
    return None


def _upstream(graph: Graph, node_id: str) -> Iterator[Mapping[str, Any]]:
    """The inputs of each node that feeds this one, nearest first, without the negative prompt's."""
    waiting, seen = deque([node_id]), {node_id}
    while waiting:
        inputs = _inputs(graph, waiting.popleft())
        yield inputs
        for name, value in inputs.items():
            is_followed = not (_NOT_FOLLOWED.search(name) or is_secret(snake_case(name), value))
            if _is_link(value) and is_followed and str(value[0]) not in seen:
                seen.add(str(value[0]))
                waiting.append(str(value[0]))


def _value(graph: Graph, inputs: Mapping[str, Any], *names: str) -> Any:
    """The first of these inputs, read through any primitive nodes that supply it."""
    for _ in range(_MOST_LINKS):
        value: Any = next((inputs[name] for name in names if name in inputs), None)
        if not _is_link(value):
            return value
        inputs, names = _inputs(graph, str(value[0])), (*names, *_CONSTANTS)
    return None


def _inputs(graph: Graph, node_id: str) -> Mapping[str, Any]:
    return record(record(graph.get(node_id)).get("inputs"))


def _is_link(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and type(value[1]) is int
