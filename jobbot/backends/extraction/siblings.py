"""Spot an input by the result that stands beside it, where its own name could be either's."""

import re
from collections.abc import Mapping
from typing import Any

from jobbot.backends.extraction.blobs import decode_blob
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.values import fields, record

EITHER_WAY = re.compile(r"^(original|(image|audio|video)_urls?)$")

_RESULT = re.compile(r"(result|output)s?(_image|_video)?(_urls?)?")
_DERIVED = re.compile(r"[a-z]+ed(_image|_video)?(_urls?)?")  # "upscaled", "restored_image"
_ARCHIVE = re.compile(r"\.(zip|tar|gz|json)(\?|$)")
_ENOUGH_TO_TELL_BASE64 = 1000


def is_input_among(name: str, item: Any, siblings: Mapping[str, Any]) -> bool:
    """`name` is in snake case, and matches EITHER_WAY."""
    results = [
        file
        for other, value in fields(siblings).items()
        if _RESULT.fullmatch(other) or (name == "original" and _DERIVED.fullmatch(other))
        if (file := _first_file(value))
    ]
    # A result that repeats one of the files, or bundles them, shows that they are results too.
    own = item if isinstance(item, list) else [item]
    return bool(results) and not any(file in own or _ARCHIVE.search(file) for file in results)


def _first_file(value: Any) -> str:
    first = value[0] if isinstance(value, list) and value else value
    text = record(first).get("url", first)
    if isinstance(text, str) and (is_link(text) or decode_blob(text[:_ENOUGH_TO_TELL_BASE64])):
        return text
    return ""
