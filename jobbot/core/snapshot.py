"""What a backend said about a job at one moment, in words common to all backends."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

# How much of each a snapshot keeps. The whole is in an attachment.
EXCERPT_LENGTH = 1500
ERROR_LENGTH = 600
TRACEBACK_LENGTH = 1500
MOST_OUTPUTS = 200


class JobKey(NamedTuple):
    """Identifies a job. As text, it is backend:endpoint:id."""

    backend: str
    endpoint: str  # empty where the backend has none
    id: str

    def __str__(self) -> str:
        return ":".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split(":", 2))


class State(StrEnum):
    """Where a job stands."""

    # Reported by the backend.
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    # Our own, when the backend reports none. An adapter never returns these.
    UNSEEN = "unseen"  # no poll has found it yet
    NOT_FOUND = "not_found"  # the backend never knew it
    EXPIRED = "expired"  # the backend knew it, and has forgotten it
    ABANDONED = "abandoned"  # we watched it for as long as we will

    @property
    def ended(self) -> bool:
        return self not in (State.UNSEEN, State.QUEUED, State.RUNNING)

    @property
    def failure(self) -> bool:
        return self in (State.FAILED, State.TIMED_OUT)

    @property
    def lost(self) -> bool:
        """We stopped asking without learning how the job ended."""
        return self in (State.NOT_FOUND, State.EXPIRED, State.ABANDONED)


class Media(StrEnum):
    """The kind of an output."""

    IMAGE = "image"
    VIDEO = "video"
    AUDIO = "audio"
    TEXT = "text"  # the whole of the text or JSON that `Snapshot.text` is an excerpt of
    FILE = "file"  # anything else, and links whose kind only their bytes will tell


class Output(BaseModel, frozen=True):
    """One result file: a link, or bytes that came in the reply."""

    media: Media
    name: str
    url: str = ""
    data: bytes | None = Field(default=None, exclude=True, repr=False)
    digest: str = ""  # of `data`
    copies: int = 1  # how many identical files it stands for
    caption: str = ""  # such as the title of the ComfyUI node that saved it


class Snapshot(BaseModel, frozen=True):
    """One reply about a job. Every string is untrusted, and already cut to a size fit to store."""

    state: State
    progress: float | None = None  # 0 to 1
    note: str = ""  # a progress note, a warning, or why there is no output
    outputs: tuple[Output, ...] = ()
    text: str = ""  # text or data that is itself the result, up to EXCERPT_LENGTH
    text_was_streamed: bool = False
    fields: tuple[tuple[str, str], ...] = ()  # the name and value of a few others in the output
    error: str = ""
    traceback: str = ""
    logs: str = ""  # their last lines, for a failure
    queued_for: float | None = None  # seconds
    ran_for: float | None = None
    finished_at: float | None = None  # by the backend's clock
    prompt: str = ""
    seed: str = ""
    is_fixed: bool = False  # it has no seed to change, so running it again makes nothing new
    size: str = ""
    model: str = ""
    cost: float | None = None  # US dollars
    dashboard: str = ""  # a page where a person can see the job or its logs


@dataclass(frozen=True)
class Stream:
    """What has been read of a job's stream so far. The store holds the text and the data."""

    length: int = 0  # characters of text
    reading: bool = False  # if still set at start-up, a read may have died with the process
    gap: bool = False  # a read was lost
    full: bool = False
    data_length: int = 0
    outputs: tuple[Output, ...] = ()
    cut_event: str = ""  # the start of a server-sent event whose end is yet to be read

    @property
    def is_empty(self) -> bool:
        return not (self.length or self.data_length or self.outputs or self.cut_event)


class StreamRead(BaseModel, frozen=True):
    """One read of a job's stream. The backend has now forgotten these chunks."""

    snapshot: Snapshot | None  # None: the backend does not know the job. Final only once drained.
    has_chunks: bool = False
    text: str = ""
    data: str = ""  # the chunks' other values, as lines of JSON
    outputs: tuple[Output, ...] = ()  # all of the stream's files; the new ones have their bytes
    cut_event: str = ""
