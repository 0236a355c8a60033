"""Sorts a stream's chunks into text, files, progress and other data, and ends a streamed job.

Reading a stream drains the only copy, so nothing in a chunk is left behind.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from jobbot.backends.extraction.ending import NO_OUTPUT, ending
from jobbot.backends.extraction.events import split_events, starts_events
from jobbot.backends.extraction.fields import take_text
from jobbot.backends.extraction.files import Files
from jobbot.backends.extraction.progress import PROGRESS_NAMES, running
from jobbot.backends.extraction.shapes import Shapes
from jobbot.backends.extraction.values import clean, last_name
from jobbot.backends.extraction.walk import Contents
from jobbot.core.snapshot import Snapshot, State, Stream, StreamRead


def read_chunks(chunks: Iterable[Any], stream: Stream) -> StreamRead:
    """One read of a job that is still running. `stream` holds what earlier reads found."""
    items, cut_event = _whole_chunks(chunks, stream.cut_event)
    files, snapshot = Files(stream.outputs), Snapshot(state=State.RUNNING)
    texts: list[str] = []
    rows: list[Any] = []
    for item in items:
        contents = Contents(item, files=files)
        texts.append(text := take_text(contents, Shapes(contents).text, streamed=True))
        row = {
            path: each if each[1:] else each[0] for path, each in contents.values.items() if each
        }
        if (report := running(row or None)).progress is not None:
            snapshot = report
            if set(map(last_name, row)) <= PROGRESS_NAMES:
                continue
        # Each token of a language model repeats the same id and role.
        if row and not (text and rows[-1:] == [row]):
            rows.append(contents.data if contents.has_more else row)
    return StreamRead(
        snapshot=snapshot,
        has_chunks=True,
        text=clean("".join(texts)),  # pieces can add up to base64 or a secret
        data="".join(json.dumps(row) + "\n" for row in rows),
        outputs=tuple(files.outputs),
        cut_event=cut_event,
    )


def with_stream(final: Snapshot, stream: Stream, text: str, data: str) -> Snapshot:
    """The job's last snapshot, with all that its stream held. The stream's files come first."""
    rows = [json.loads(line) for line in data.splitlines()]
    rows += [clean(stream.cut_event)] if stream.cut_event else []
    contents = Contents(rows, files=Files(stream.outputs))
    streamed = ending(State.SUCCEEDED, contents, text=text, text_name="stream.txt")
    for output in final.outputs:  # with `return_aggregate_stream`, these are the same again
        contents.files.add_output(output)
    own = {name: value for name, value in final if value and value != NO_OUTPUT}
    own["text_was_streamed"] = bool(text) and final.text in ("", streamed.text)
    own["fields"] = tuple((dict(streamed.fields) | dict(final.fields)).items())
    if final.state is not State.SUCCEEDED and streamed.note == NO_OUTPUT:
        own["note"] = final.note
    return streamed.model_copy(update=own | {"outputs": tuple(contents.files.outputs)})


def _whole_chunks(chunks: Iterable[Any], cut_event: str) -> tuple[Sequence[Any], str]:
    """The chunks, with server-sent events parsed, and the start of an event that is cut off."""
    items = []
    for chunk in chunks:
        if isinstance(chunk, str) and (cut_event or starts_events(chunk)):
            events, cut_event = split_events(cut_event + chunk)
            items += events
        else:
            items.append(chunk)
    return items, cut_event
