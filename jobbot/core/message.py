"""What Slack should show. Content says what a message is about; it is worded when it is sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from jobbot.core.alert import News
from jobbot.core.job import ActionRequest, Job
from jobbot.core.snapshot import JobKey, Media, Output

MOST_SINGLE_FILES = 10
MOST_SHEETS = 20


@dataclass(frozen=True)
class Card:
    kind: Literal["card"] = "card"


@dataclass(frozen=True)
class Started:
    job: Job
    kind: Literal["started"] = "started"


@dataclass(frozen=True)
class StreamText:
    job: JobKey
    attempt: int
    kind: Literal["stream"] = "stream"


@dataclass(frozen=True)
class Stuck:
    jobs: tuple[Job, ...]
    kind: Literal["stuck"] = "stuck"


@dataclass(frozen=True)
class Declined:
    job: JobKey
    pending_action: ActionRequest
    reason: str
    kind: Literal["declined"] = "declined"


@dataclass(frozen=True)
class Results:
    """An ending, or a batch's results so far. It keeps its own copy of the jobs, since a retry
    may change them before it is sent."""

    jobs: Mapping[int, Job]
    fresh: tuple[int, ...]  # the numbers whose outputs no earlier ending has shown
    final: bool = True
    kind: Literal["results"] = "results"

    @property
    def outputs(self) -> list[tuple[int, int, Output]]:
        """Each output to show, after its job's number and its place in that job."""
        return [
            (number, place, output)
            for number in self.fresh
            for place, output in enumerate(self.jobs[number].outputs, 1)
        ]

    @property
    def bundled(self) -> bool:
        """Its outputs go as contact sheets and ZIPs, not one by one."""
        images = sum(output.media is Media.IMAGE for *_, output in self.outputs)
        return len(self.jobs) > 1 or max(images, len(self.outputs) - images) > MOST_SINGLE_FILES


@dataclass(frozen=True)
class AmbiguousId:
    """The ending of a watch whose bare id belongs to more than one backend."""

    matches: tuple[JobKey, ...]
    kind: Literal["doubt"] = "doubt"


@dataclass(frozen=True)
class SlackFile:
    id: str
    permalink: str
    name: str
    picture: bool  # Slack can show it inline


@dataclass(frozen=True)
class Files:
    files: tuple[SlackFile, ...]
    kind: Literal["files"] = "files"


@dataclass(frozen=True)
class Fold:
    """The ending of many watches at once."""

    endings: tuple[str, ...]  # the keys of the Results that it stands for
    kind: Literal["fold"] = "fold"


Content = (
    Card | Started | StreamText | Stuck | Declined | Results | AmbiguousId | Files | Fold | News
)


@dataclass(frozen=True)
class Garbled:
    """Stands in for stored content that cannot be read. It is never stored itself."""


class Urgency(IntEnum):
    MANY_JOBS = -1  # a fold, or an alert
    ENDING = 0
    CARD = 1
    ROUTINE = 2


@dataclass(frozen=True)
class WantedMessage:
    """The rules' request that a message exist."""

    key: str
    channel: str
    content: Content
    watch_id: str = ""
    parent: str = ""  # the key of the message that it replies to
    urgency: Urgency = Urgency.ROUTINE
    not_before: float = 0
    edits: bool = False  # if it exists, bring it up to date; otherwise leave it be
    copies: bool = False  # the copier has files to prepare for it
    foldable: bool = False


@dataclass(frozen=True)
class CopyProgress:
    """How far the copier has come with one Results. Keys name an output or a bundle."""

    files: Mapping[str, SlackFile] = field(default_factory=dict)
    problems: Mapping[str, str] = field(default_factory=dict)
    repeats: tuple[str, ...] = ()  # outputs with the same bytes as an earlier one
    done: bool = False
    tries: int = 0  # counted rather than timed, since the clock may jump
    # Only a new post shares a file, so no edit may show a picture that the post did not.
    carried: tuple[str, ...] | None = None  # ids of the post's pictures; None if not recorded
    late: tuple[str, ...] = ()  # ids of the pictures that were left to later replies

    @property
    def pictures(self) -> list[SlackFile]:
        return [file for file in self.files.values() if file.picture]


def part_name(number: int, place: int) -> str:
    return f"{number}.{place}"


@dataclass(frozen=True)
class Message:
    key: str
    channel: str
    content: Content | Garbled
    watch_id: str
    parent: str
    copy_progress: CopyProgress | None
    created_at: float
    wanted: int
    ts: str
    thread_ts: str
    shown_digest: str
    # Set from just before a post until its fate is known: history after this ts may hold it.
    sending_after: str
    looks: int  # reads of that history which did not find it
    failures: int
    folded_into: str | None  # None if it cannot be, and empty if it has not been
    simplification: int  # how much we leave out, after Slack has refused richer forms

    # These go by the key, which still tells when the content is garbled.

    @property
    def is_card(self) -> bool:
        return self.key == f"{self.watch_id}:card"

    @property
    def is_ending(self) -> bool:
        return bool(self.watch_id) and self.key.endswith(":ending")

    @property
    def is_fold(self) -> bool:
        return self.key.startswith("fold:")

    @property
    def late_pictures(self) -> list[SlackFile]:
        """The pictures that it cannot show, because it was or may have been posted without them."""
        copy_progress = self.copy_progress or CopyProgress()
        if self.ts or (self.sending_after and copy_progress.carried is not None):
            return [
                file
                for file in copy_progress.pictures
                if file.id not in (copy_progress.carried or ())
            ]
        return [file for file in copy_progress.pictures if file.id in copy_progress.late]


def follow_up(
    message: Message, copy_progress: CopyProgress, channel: str
) -> tuple[CopyProgress, list[WantedMessage]]:
    """Replies for the files that the message cannot show, and the delivery that records them.

    Late pictures go at once, and other files when all are copied. `channel` is the watch's.
    """
    parent = message.key if channel == message.channel else f"{message.watch_id}:card"

    def replies(what: str, files: list[SlackFile], sent: int) -> list[WantedMessage]:
        return [
            WantedMessage(
                f"{message.key}:{what}:{sent + start}",
                channel,
                Files(tuple(files[start : start + MOST_SINGLE_FILES])),
                message.watch_id,
                parent,
                Urgency.CARD,
            )
            for start in range(0, len(files), MOST_SINGLE_FILES)
        ]

    pictures = [file for file in message.late_pictures if file.id not in copy_progress.late]
    others = [
        file for file in copy_progress.files.values() if copy_progress.done and not file.picture
    ]
    wants = replies("pictures", pictures, len(copy_progress.late)) + replies("files", others, 0)
    return replace(
        copy_progress, late=(*copy_progress.late, *(file.id for file in pictures))
    ), wants
