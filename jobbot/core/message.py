"""Messages: what Slack should show.

A message's content says what it is about. Its words are chosen only when it is sent.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from jobbot.core.alert import News
from jobbot.core.job import ActionRequest, Job
from jobbot.core.message_states import IN_DOUBT, POSTED, SENDING, MessageState
from jobbot.core.rerun import Rerun
from jobbot.core.snapshot import JobKey, Media, Output

MOST_SINGLE_FILES = 10
MOST_SHEETS = 20
FIRST_SHEET = "pictures.jpg"  # shows a job's few pictures while their uploads wait for a turn


@dataclass(frozen=True)
class Card:
    """A watch's first message, which is edited as its jobs change."""

    kind: Literal["card"] = "card"


@dataclass(frozen=True)
class Started:
    """A reply that says a job has left the queue."""

    job: Job
    kind: Literal["started"] = "started"


@dataclass(frozen=True)
class StreamText:
    """A reply with the text that a job has streamed so far."""

    job: JobKey
    attempt: int
    kind: Literal["stream"] = "stream"


@dataclass(frozen=True)
class Stuck:
    """A warning that jobs have not changed for a long time."""

    jobs: tuple[Job, ...]
    numbers: tuple[int, ...] = ()  # theirs in the watch; empty if not recorded
    kind: Literal["stuck"] = "stuck"


@dataclass(frozen=True)
class Stopped:
    """Tells those who were waiting for an ending that someone else has stopped the watching."""

    mentions: tuple[str, ...]
    by: str  # empty for a script
    first: JobKey
    size: int = 1  # how many jobs are no longer watched
    kind: Literal["stopped"] = "stopped"


@dataclass(frozen=True)
class Declined:
    """A reply that says why a cancel or a retry was not carried out, or may not have been."""

    job: JobKey
    pending_action: ActionRequest
    reason: str
    kind: Literal["declined"] = "declined"


@dataclass(frozen=True)
class RerunFailed:
    """A reply that says why a press of Run again has no new job to follow."""

    rerun: Rerun
    reason: str
    kind: Literal["rerun_failed"] = "rerun_failed"


@dataclass(frozen=True)
class Results:
    """An ending, or a batch's results so far.

    It keeps its own copy of the jobs, since a retry may change them before it is sent.
    """

    jobs: Mapping[int, Job]
    fresh: tuple[int, ...]  # the numbers whose outputs no earlier ending has shown
    final: bool = True
    kind: Literal["results"] = "results"

    @property
    def outputs(self) -> list[tuple[int, int, Output]]:
        """Each output to show, as (its job's number, its place in that job, the output)."""
        return [
            (number, place, output)
            for number in self.fresh
            for place, output in enumerate(self.jobs[number].outputs, 1)
        ]

    @property
    def bundled(self) -> bool:
        """Whether its outputs go as contact sheets and ZIPs, not one by one."""
        images = sum(output.media is Media.IMAGE for *_, output in self.outputs)
        return len(self.jobs) > 1 or max(images, len(self.outputs) - images) > MOST_SINGLE_FILES


@dataclass(frozen=True)
class AmbiguousId:
    """The ending of a watch whose bare id belongs to more than one backend."""

    matches: tuple[JobKey, ...]
    kind: Literal["doubt"] = "doubt"  # stored, so it keeps this older name


@dataclass(frozen=True)
class SlackFile:
    """A file that we have uploaded to Slack."""

    id: str
    permalink: str
    name: str
    picture: bool  # Slack can show it inline


@dataclass(frozen=True)
class Files:
    """A reply that shares files which an ending could not."""

    files: tuple[SlackFile, ...]
    kind: Literal["files"] = "files"


@dataclass(frozen=True)
class Fold:
    """One post that tells the endings of many watches."""

    endings: tuple[str, ...]  # the keys of the Results that it stands for
    pictures: Mapping[str, tuple[SlackFile, ...]] = field(default_factory=dict)  # by job key
    kind: Literal["fold"] = "fold"


Content = (
    Card
    | Started
    | StreamText
    | Stuck
    | Stopped
    | Declined
    | RerunFailed
    | Results
    | AmbiguousId
    | Files
    | Fold
    | News
)


@dataclass(frozen=True)
class Garbled:
    """Takes the place of stored content that cannot be read. It is never stored itself."""


class Urgency(IntEnum):
    """The order in which a channel's messages are sent, lowest first."""

    MANY_JOBS = -1  # a fold, or an alert
    ENDING = 0
    CARD = 1
    ROUTINE = 2


@dataclass(frozen=True)
class WantedMessage:
    """A request, made by the rules, that a message should exist."""

    key: str
    channel: str
    content: Content
    watch_id: str = ""
    parent: str = ""  # the key of the message that it replies to
    urgency: Urgency = Urgency.ROUTINE
    not_before: float = 0
    edits: bool = False  # if it already exists, edit it. Without this, a repeat changes nothing
    copies: bool = False  # the copier has files to prepare for it
    foldable: bool = False


@dataclass(frozen=True)
class CopyProgress:
    """How far the copier has come with one message's files. Keys name an output or a bundle."""

    files: Mapping[str, SlackFile] = field(default_factory=dict)
    problems: Mapping[str, str] = field(default_factory=dict)
    repeats: tuple[str, ...] = ()  # outputs with the same bytes as an earlier one
    done: bool = False
    tries: int = 0  # counted rather than timed, since the clock may jump
    # Only a new post shares a file, so no edit may show a picture that the post did not.
    carried: tuple[str, ...] | None = None  # ids of the post's pictures; None if not recorded
    late: tuple[str, ...] = ()  # ids of the files that were left to later replies
    bundles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the outputs in each

    @property
    def in_order(self) -> list[SlackFile]:
        """Its files as people should see them, whichever was uploaded first."""

        def place(part: str) -> tuple[bool, bool, int, str]:
            return part != FIRST_SHEET, part.endswith(".csv"), len(part), part

        return [self.files[part] for part in sorted(self.files, key=place)]

    @property
    def pictures(self) -> list[SlackFile]:
        return [file for file in self.in_order if file.picture]


def part_name(number: int, place: int) -> str:
    """An output's key in CopyProgress: its job's number in the watch, and its place in the job."""
    return f"{number}.{place}"


@dataclass(frozen=True)
class Message:
    """A stored message, with how far its delivery has come."""

    key: str
    channel: str
    content: Content | Garbled
    watch_id: str
    parent: str
    copy_progress: CopyProgress | None
    created_at: float
    state: MessageState
    wanted: int  # the version that Slack should show
    ts: str
    thread_ts: str
    shown_digest: str  # of the words last sent, so that an edit which changes nothing is skipped
    lookup_after: str  # a post of it can only be in Slack's history after this ts
    lookups: int  # reads of that history which did not find it
    failures: int  # in a row
    folded_into: str | None  # its fold's key; empty if it has none, and None if it may have none
    simplification: int  # how much we leave out, after Slack has refused richer forms

    @property
    def may_have_arrived(self) -> bool:
        """Whether a post was begun whose outcome we do not know."""
        return self.state in (SENDING, IN_DOUBT)

    # These three read the key, so they work even when the content is garbled.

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
    def first_sight(self) -> tuple[SlackFile, ...]:
        """The fewest of its uploaded pictures that show them all."""
        progress = self.copy_progress or CopyProgress()
        sheet = progress.files.get(FIRST_SHEET)
        return (sheet,) if sheet else tuple(progress.pictures)

    @property
    def awaits_pictures(self) -> bool:
        """Whether the copier's first try has yet to upload its pictures, or a sheet of them."""
        progress, results = self.copy_progress, self.content
        if not (progress and isinstance(results, Results)) or progress.tries:
            return False
        if FIRST_SHEET in progress.files or (results.bundled and progress.pictures):
            return False
        tried = {*progress.files, *progress.problems, *progress.repeats}
        return any(
            output.media is Media.IMAGE and part_name(number, place) not in tried
            for number, place, output in results.outputs
        )

    @property
    def late_pictures(self) -> list[SlackFile]:
        """The pictures that it cannot show, because it was or may have been posted without them."""
        progress = self.copy_progress or CopyProgress()
        if self.state is POSTED or (self.may_have_arrived and progress.carried is not None):
            return [file for file in progress.pictures if file.id not in (progress.carried or ())]
        return [file for file in progress.pictures if file.id in progress.late]


def follow_up(
    message: Message, progress: CopyProgress, channel: str
) -> tuple[CopyProgress, list[WantedMessage]]:
    """Replies for the files that the message cannot show, and the progress that records them.

    Those are its late pictures, and all files of other kinds. `channel` is the watch's.
    """
    parent = message.key if channel == message.channel else f"{message.watch_id}:card"

    def replies(what: str, files: list[SlackFile]) -> list[WantedMessage]:
        unsent = [file for file in progress.in_order if file in files and file.id not in late]
        sent = len(files) - len(unsent)
        return [
            WantedMessage(
                f"{message.key}:{what}:{sent + start}",
                channel,
                Files(tuple(unsent[start : start + MOST_SINGLE_FILES])),
                message.watch_id,
                parent,
                Urgency.CARD,
            )
            for start in range(0, len(unsent), MOST_SINGLE_FILES)
        ]

    late = set(progress.late)
    pictures = [f for f in progress.pictures if f.id in late or f in message.late_pictures]
    others = [file for file in progress.files.values() if not file.picture]
    wants = replies("pictures", pictures) + replies("files", others)
    left = tuple(dict.fromkeys((*progress.late, *(file.id for file in pictures + others))))
    return replace(progress, late=left), wants
