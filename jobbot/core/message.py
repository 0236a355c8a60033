"""What Slack should show. Content says what a message is about; it is worded when it is sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from jobbot.core.alert import News
from jobbot.core.job import Job, Order
from jobbot.core.snapshot import JobKey, Media, Output
from jobbot.core.watch import Watch

MOST_LOOSE = 10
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
    order: Order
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
        return len(self.jobs) > 1 or max(images, len(self.outputs) - images) > MOST_LOOSE


@dataclass(frozen=True)
class Doubt:
    """The ending of a watch whose bare id belongs to more than one backend."""

    rivals: tuple[JobKey, ...]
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


Content = Card | Started | StreamText | Stuck | Declined | Results | Doubt | Files | Fold | News


class Urgency(IntEnum):
    MANY_JOBS = -1  # a fold, or an alert
    ENDING = 0
    CARD = 1
    ROUTINE = 2


@dataclass(frozen=True)
class Want:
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
class Delivery:
    """How far the copier has come with one Results. Keys name an output or a bundle."""

    files: Mapping[str, SlackFile] = field(default_factory=dict)
    problems: Mapping[str, str] = field(default_factory=dict)
    repeats: tuple[str, ...] = ()  # outputs with the same bytes as an earlier one
    done: bool = False
    tries: int = 0  # counted rather than timed, since the clock may jump


def part_name(number: int, place: int) -> str:
    return f"{number}.{place}"


@dataclass(frozen=True)
class Message:
    key: str
    channel: str
    content: Content
    watch_id: str
    parent: str
    delivery: Delivery | None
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
    plainness: int  # how much we leave out, after Slack has refused richer forms


def replies_sharing(message: Message, watch: Watch, *, pictures: bool) -> list[Want]:
    """Replies for the files that the message cannot show itself, once all have been copied."""
    if not (message.delivery and message.delivery.done):
        return []
    files = tuple(file for file in message.delivery.files.values() if file.picture == pictures)
    has_moved = watch.channel != message.channel
    return [
        Want(
            f"{message.key}:{'pictures' if pictures else 'files'}:{start}",
            watch.channel,
            Files(files[start : start + MOST_LOOSE]),
            message.watch_id,
            parent=watch.card_key if has_moved else message.key,
            urgency=Urgency.CARD,
        )
        for start in range(0, len(files), MOST_LOOSE)
    ]
