"""Sorts a stream's chunks into text, files, progress and other data, and ends a streamed job.

Reading a stream drains the only copy, so nothing in a chunk is left behind.
"""

import json
from collections.abc import Iterable
from typing import Any

from jobbot.backends.extraction.ending import NO_OUTPUT, ending
from jobbot.backends.extraction.events import unfinished, whole_chunks
from jobbot.backends.extraction.fields import take_text
from jobbot.backends.extraction.files import Files
from jobbot.backends.extraction.progress import PROGRESS_NAMES, running
from jobbot.backends.extraction.shapes import Shapes
from jobbot.backends.extraction.values import clean, last_name
from jobbot.backends.extraction.walk import Contents
from jobbot.core.snapshot import Snapshot, State, Stream, StreamRead


def read_chunks(chunks: Iterable[Any], stream: Stream) -> StreamRead:
    """One read of a job that is still running. `stream` holds what earlier reads found."""
    at_start = not (stream.length or stream.data_length)
    items, cut_event = whole_chunks(chunks, stream.cut_event, at_start=at_start)
    files, snapshot = Files(stream.outputs), Snapshot(state=State.RUNNING)
    texts, rows = list[str](), list[Any]()
    for item in items:
        contents = Contents(item, files=files)
        texts.append(text := take_text(contents, Shapes(contents).text, streamed=True))
        row = {path: each if each[1:] else each[0] for path, each in contents.values.items()}
        if (report := running(row or None)).progress is not None:
            snapshot = report
            if set(map(last_name, row)) <= PROGRESS_NAMES:
                continue
        # Each token of a language model repeats the same id and role.
        if row and not (text and rows[-1:] == [row]):
            rows.append(contents.data if contents.has_more else row)
    # Pieces can add up to base64 or a secret.
    text = clean("".join(texts), lambda inline: files.add(data=inline))
    return StreamRead(
        snapshot=snapshot,
        has_chunks=True,
        text=text,
        data="".join(json.dumps(row) + "\n" for row in rows),
        outputs=tuple(files.outputs),
        cut_event=cut_event,
    )


def with_stream(final: Snapshot, stream: Stream, text: str, data: str) -> Snapshot:
    """The job's last snapshot, with all that its stream held. The stream's files come first."""
    rows = [json.loads(line) for line in data.splitlines()]
    rows += filter(None, [unfinished(stream.cut_event)])
    contents = Contents(rows, files=Files(stream.outputs))
    streamed = ending(State.SUCCEEDED, contents, text=text, text_name="stream.txt")
    for output in final.outputs:  # with `return_aggregate_stream`, these are the same again
        contents.files.add_output(output)
    own = {name: value for name, value in final if value and value != NO_OUTPUT}
    is_repeat = "".join(final.text.split()) in ("", "".join(streamed.text.split()))
    own["text_was_streamed"] = bool(text) and is_repeat
    if final.note == NO_OUTPUT:  # then the stream is all that tells how the job went
        own["state"] = streamed.state
    own["fields"] = tuple((dict(streamed.fields) | dict(final.fields)).items())
    if final.state is not State.SUCCEEDED and streamed.note == NO_OUTPUT:
        own["note"] = final.note
    return streamed.model_copy(update=own | {"outputs": tuple(contents.files.outputs)})
