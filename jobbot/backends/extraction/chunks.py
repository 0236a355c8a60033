"""Turn streamed chunks, which may be any JSON, into text that can be appended."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from jobbot.backends.extraction.blobs import without_blobs
from jobbot.backends.extraction.files import is_link
from jobbot.backends.extraction.prose import prose_in
from jobbot.backends.extraction.values import printable
from jobbot.backends.extraction.walk import Sifted, as_json
from jobbot.core.snapshot import Media
from jobbot.core.sniff import UNKNOWN, sniff
from jobbot.core.text import count


def chunks_as_text(chunks: Iterable[Any]) -> str:
    """Only text is stored, and the read drained the stream, so it owns up to each file lost."""
    lost: list[bytes] = []
    text = "".join(_as_text(chunk, lost) for chunk in chunks)
    return without_blobs(printable(text), keep=lost.append) + "".join(_notices(lost))


def _notices(lost: list[bytes]) -> Iterator[str]:
    sizes: dict[tuple[Media, str], list[int]] = defaultdict(list)
    for data in lost:
        sizes[sniff(data)].append(len(data))
    for kind, each in sizes.items():
        noun = "binary file" if kind == UNKNOWN else f"{kind[1].upper()} file"
        files = f"{count(len(each), noun)} ({count(sum(each), 'byte')})"
        yield f"\n[The stream held {files}, which jobbot did not keep.]\n"


def _as_text(chunk: Any, lost: list[bytes]) -> str:
    if chunk in (None, [], {}):
        return ""
    if isinstance(chunk, str) and is_link(chunk):
        return chunk + "\n"
    sifted = Sifted(chunk)
    found = (*sifted.files.outputs, *sifted.guides.outputs, *sifted.sources.outputs)
    lost.extend(output.data for output in found if output.data)
    prose = prose_in(sifted.data)
    if prose is None:
        return as_json(sifted.data, indented=False) + "\n"
    return prose + "".join(f"\n{output.url}\n" for output in sifted.files.outputs if output.url)
