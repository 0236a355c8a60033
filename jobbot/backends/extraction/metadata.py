"""Finds the prompt, seed, size, model and cost that a worker reports beside its results."""

import re
from collections.abc import Iterable
from typing import Any

from jobbot.backends.extraction.files import Files
from jobbot.backends.extraction.values import LINE_LENGTH, fields, fits, line, number, snake_case
from jobbot.backends.extraction.walk import Contents
from jobbot.core.snapshot import Media, Output

HIGHEST_COST = 100_000
# Objects that describe the whole job, in order of trust: where the request has a seed of -1, `info`
# has the real one. Elsewhere, a `width` or a `model` may be that of something the job found.
_ABOUT_THE_JOB = ("", "output", "result", "data", "info", "meta", "metadata", "parameters", "input")
_SIZE = re.compile(r"[0-9]{2,5} ?[x×*] ?[0-9]{2,5}|[0-9]{1,2}[Kk]|[0-9]{3,4}p")
_FORMS = {"prompt": r"\s*\S", "model": r"\S", "seed": r"\d{1,20}\Z"}


def metadata_of(request: Any, outputs: Iterable[Output] = ()) -> dict[str, Any]:
    """Fields for a snapshot, read from a job's request."""
    return take_metadata(Contents(None, files=Files(outputs)), request, has_cost=False)


def take_metadata(contents: Contents, request: Any, *, has_cost: bool) -> dict[str, Any]:
    """Fields for a snapshot, taken out of `contents.values` or else read from the job's request."""
    beside_files = (path.rpartition(".")[0] for path in contents.files.paths.values())
    paths: dict[str, str] = {}
    for parent in dict.fromkeys([*beside_files, *_ABOUT_THE_JOB]):
        for path in contents.values:
            if path.rpartition(".")[0] == parent:
                paths.setdefault(snake_case(path.rpartition(".")[2]), path)
    # Where the files differ in one, it stays among the other fields, which lists them in order.
    own = {name: set(contents.values[path]) for name, path in paths.items()}
    agreed = {name: each.pop() if len(each) == 1 else None for name, each in own.items()}
    said = {**fields(request), **agreed}
    text = {name: str(value) for name, value in said.items() if type(value) in (str, int)}

    found = {name: [name] for name, form in _FORMS.items() if re.match(form, text.get(name, ""))}
    if any(output.media in (Media.IMAGE, Media.VIDEO) for output in contents.files.outputs):
        for parts in ["resolution"], ["image_size"], ["size"], ["width", "height"]:
            if _SIZE.fullmatch("x".join(text.get(part, "") for part in parts)):
                found["size"] = parts
    metadata: dict[str, Any] = {n: line("x".join(text[p] for p in found[n])) for n in found}
    if has_cost and "cost" in own and (cost := number(said["cost"], HIGHEST_COST)) is not None:
        metadata["cost"], found["cost"] = cost, ["cost"]
    for part in (part for parts in found.values() for part in parts if part in paths):
        if fits(text.get(part, ""), LINE_LENGTH):
            del contents.values[paths[part]]
    return metadata
