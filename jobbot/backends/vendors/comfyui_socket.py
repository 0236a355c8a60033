"""Reads the text frames that ComfyUI's socket sends to an onlooker."""

from pydantic import Field

from jobbot.backends.base import Backend
from jobbot.backends.envelope import Envelope, Nested, Number, Text, Word
from jobbot.backends.extraction.values import unquoted
from jobbot.backends.values import Progressed, QueueChanged
from jobbot.core.snapshot import Snapshot, State


class Steps(Envelope):
    """The data of a `progress` frame. It counts one node's steps, not the whole job's."""

    prompt_id: Text = ""  # which old servers leave out
    done: Number = Field(None, alias="value")
    total: Number = Field(None, alias="max")


class Frame(Envelope):
    """A text frame."""

    type: Word = ""
    data: Nested[Steps] = Steps.read({})


def read_frame(backend: Backend, text: str) -> QueueChanged | Progressed | None:
    frame = Frame.read(unquoted(text))
    if frame.type == "status":
        return QueueChanged()
    job_id, done, total = frame.data.prompt_id, frame.data.done, frame.data.total
    if frame.type != "progress" or not backend.is_id(job_id):
        return None
    if done is None or not total or done > total:
        return None
    note = f"Step {done:.0f} of {total:.0f}"
    snapshot = Snapshot(state=State.RUNNING, progress=done / total, note=note)
    return Progressed(backend.key("", job_id), snapshot)
