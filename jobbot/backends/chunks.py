"""Turn streamed chunks, which may be any JSON, into text that can be appended."""

from collections.abc import Iterable
from typing import Any

from jobbot.backends.files import is_link
from jobbot.backends.prose import prose_in
from jobbot.backends.sifting import Sifted, as_json
from jobbot.backends.values import clean


def chunks_as_text(chunks: Iterable[Any]) -> str:
    return clean("".join(map(_as_text, chunks)))


def _as_text(chunk: Any) -> str:
    if chunk in (None, [], {}):
        return ""
    if isinstance(chunk, str) and is_link(chunk):
        return chunk + "\n"
    sifted = Sifted(chunk)
    prose = prose_in(sifted.data)
    if prose is None:
        return as_json(sifted.data, indented=False) + "\n"
    return prose + "".join(f"\n{output.url}\n" for output in sifted.files.outputs if output.url)
