"""Keep count of a job's stream, whose chunks can be read only once."""

from dataclasses import replace

from jobbot.core.job import Job, Stream
from jobbot.core.snapshot import EXCERPT_LENGTH, Media, Output, Snapshot
from jobbot.core.text import clip

LONGEST_STREAM = 2_000_000  # characters; past this, the rest is left for its real consumer


def read_begun(job: Job) -> Job:
    """Mark a read as under way. If the last one never ended, it may have lost chunks."""
    stream = job.stream
    return replace(job, stream=replace(stream, reading=True, gap=stream.gap or stream.reading))


def read_ended(job: Job, text: str) -> Job:
    length = job.stream.length + len(text)
    return replace(job, stream=Stream(length, gap=job.stream.gap, full=length >= LONGEST_STREAM))


def with_text(snapshot: Snapshot, text: str) -> Snapshot:
    """A final snapshot, with what was streamed as its result unless it has one of its own."""
    outputs = snapshot.outputs
    if len(text) > EXCERPT_LENGTH:
        outputs += (Output(media=Media.TEXT, name="stream.txt", data=text.encode()),)
    excerpt = snapshot.text or clip(text, EXCERPT_LENGTH)
    return snapshot.model_copy(update={"text": excerpt, "outputs": outputs})
