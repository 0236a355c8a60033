"""Keep count of a job's stream, whose chunks can be read only once."""

from dataclasses import replace

from jobbot.core.job import Job
from jobbot.core.snapshot import MOST_OUTPUTS, Snapshot, State, Stream, StreamRead

LONGEST_STREAM = 2_000_000  # characters; past this, the rest is left for its real consumer


def read_begun(job: Job) -> Job:
    """Mark a read as under way. If the last one never ended, it may have lost chunks."""
    stream = job.stream
    return replace(job, stream=replace(stream, reading=True, gap=stream.gap or stream.reading))


def after_read(stream: Stream, read: StreamRead) -> Stream:
    if not read.has_chunks:
        return replace(stream, reading=False)
    length, data_length = stream.length + len(read.text), stream.data_length + len(read.data)
    size = length + data_length + len(read.cut_event)
    outputs = tuple(output.model_copy(update={"data": None}) for output in read.outputs)
    full = size >= LONGEST_STREAM or len(outputs) >= MOST_OUTPUTS
    return Stream(length, False, stream.gap, full, data_length, outputs, read.cut_event)


def keeping_progress(before: Snapshot, seen: Snapshot) -> Snapshot:
    """Keep the bar where it was, since most reads hold no progress chunk."""
    says_nothing = seen == Snapshot(state=State.RUNNING)
    return before if says_nothing and before.state is State.RUNNING else seen
