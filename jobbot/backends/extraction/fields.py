"""Chooses what an ending shows of an output's values: its main text, and a few short fields."""

import mimetypes
import re
from collections.abc import Sequence
from typing import Any

from jobbot.backends.extraction import names
from jobbot.backends.extraction.values import clean, fits, last_name
from jobbot.backends.extraction.walk import Contents
from jobbot.core.text import one_line

MOST_FIELDS = 8
LONGEST_FIELD = 200
_OUTER = re.compile(r"^(error|choices\.(delta|message))\.")  # these add nothing to a field's name


def take_text(contents: Contents, known_paths: Sequence[str], *, streamed: bool = False) -> str:
    """The text that is the result, if there is one, taken out of `contents.values`."""
    candidates = known_paths or [path for path in contents.values if _holds_text(contents, path)]
    path = next((path for path in candidates if path in contents.values), None)
    pieces = [] if path is None else [str(piece) for piece in contents.values.pop(path)]
    # Tokens bring their own spaces. Labels and lines do not.
    are_tokens = streamed or any(piece != piece.strip() for piece in pieces)
    text = ("" if are_tokens else "\n").join(pieces)
    return clean(text) if pieces[1:] else text  # pieces can add up to base64 or a secret


def _holds_text(contents: Contents, path: str) -> bool:
    """Only at the top: further in, as in boxes with their words, a text is part of the data."""
    inner = names.WRAPPERS.sub("", path)
    is_named = inner == "" or ("." not in inner and last_name(inner) in names.TEXT)
    is_all = inner in names.WRAPPER and not contents.files.outputs
    is_text = all(isinstance(each, str) for each in contents.values[path])
    return (is_named or is_all) and is_text and not contents.is_plain


def short_fields(contents: Contents, encodings: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """The names and values of the outermost short fields. Sets `has_more` if there are others."""
    filenames = [output.name for output in contents.files.outputs]
    evident = {*filenames, *(mimetypes.guess_type(name)[0] for name in filenames), *encodings}
    others = {path: each for path, each in contents.values.items() if not evident.issuperset(each)}
    texts = {path: _on_one_line(each[: LONGEST_FIELD + 1]) for path, each in others.items()}
    paths = [p for p in texts if fits(p, LONGEST_FIELD) and fits(texts[p], LONGEST_FIELD)]
    if len(paths) > MOST_FIELDS:  # a few columns of a table would tell nothing
        paths = [path for path in paths if len(others[path]) == 1]
    paths = sorted(paths, key=lambda path: path.count("."))[:MOST_FIELDS]
    contents.has_more |= len(paths) < len(texts)
    labels = (_OUTER.sub("", names.WRAPPERS.sub("", path)) or "output" for path in paths)
    return tuple((label, texts[p]) for label, p in zip(labels, paths, strict=True) if texts[p])


def _on_one_line(values: Sequence[Any]) -> str:
    texts = [str(each).lower() if isinstance(each, bool) else str(each) for each in values]
    if 1 < len(texts) <= LONGEST_FIELD and len(set(texts)) == 1:
        texts = [f"{texts[0]} (×{len(texts)})"]
    text = ", ".join(texts)
    return one_line(text) if len(text) <= LONGEST_FIELD else text
