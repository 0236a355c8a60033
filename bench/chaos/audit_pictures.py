"""Is each picture that could be had visible in its own thread, once, alone or on a sheet?"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bench.chaos import reading
from bench.chaos.findings import Findings, Flaw, Kind
from bench.chaos.slack import UnreliableSlack
from bench.chaos.truth import Job, Picture, Request, Truth
from jobbot.core.snapshot import State
from jobbot.testing.backends.samples import Tint, tint, tints_in
from jobbot.testing.slack import File, Message


class Wanted(NamedTuple):
    request: Request
    job: Job
    picture: Picture


class Showing(NamedTuple):
    message: Message
    on_sheet: bool
    in_fold: bool


class PictureAudit:
    def __init__(self, slack: UnreliableSlack, truth: Truth, findings: Findings) -> None:
        self._slack, self._findings = slack, findings
        self._showings: dict[Wanted, list[Showing]] = {
            Wanted(request, job, picture): []
            for request in truth.requests
            if request.channel
            for job in request.jobs
            for picture in job.pictures
        }
        self._by_look = defaultdict[bytes | Tint, list[Wanted]](list)
        for wanted in self._showings:
            self._by_look[wanted.picture.data].append(wanted)
            self._by_look[tint(wanted.picture.number)].append(wanted)
        self._card_names = {
            version.message: card.name
            for version in slack.versions
            if (card := reading.card_in(version.text))
        }
        self._threads = defaultdict[str, set[str]](set)  # the ts of their roots, by name
        for message, name in self._card_names.items():
            self._threads[name].add(message.thread_ts or message.ts)  # or under a mention
        self._previews = Counter(map(reading.results_so_far_of, slack.standing()))  # by batch
        self._lost_a_card = {name for card, name in self._card_names.items() if card.deleted}

    def run(self) -> None:
        for message in self._slack.standing():
            for file in self._slack.pictures(message):
                self._read(message, file)
        for wanted, showings in self._showings.items():
            self._check(wanted, showings)

    def _read(self, message: Message, file: File) -> None:
        """A whole picture is known by its bytes, and a sheet's tile by its colour."""
        on_sheet = file.data not in self._by_look
        looks: list[bytes | Tint] = [*tints_in(file.data).elements()] if on_sheet else [file.data]
        for look in looks or [b""]:
            # Colours repeat over a long run, so a tile is of the latest job that it could be.
            wanted = max(self._owners(message, look), key=_end, default=None)
            if wanted:
                self._showings[wanted].append(Showing(message, on_sheet, reading.is_fold(message)))
            else:
                why = f"{file.name} shows a picture that does not belong there"
                self._findings.add(Kind.PICTURE, Flaw.UNTRUE, why, [], [message])

    def _owners(self, message: Message, look: bytes | Tint) -> Iterator[Wanted]:
        for wanted in self._by_look.get(look, []):
            if _end(wanted) <= float(message.ts) and self._is_for(wanted.request, message):
                yield wanted

    def _is_for(self, request: Request, message: Message) -> bool:
        if message.channel not in (request.channel, self._slack.bot_dm(request.user)):
            return False
        if names := [ending.name for ending in reading.endings_in(message)]:
            return request.name in names
        if message.thread_ts:
            return message.thread_ts in self._threads[request.name]
        return request.name in self._lost_a_card  # so its replies land in the channel

    def _check(self, wanted: Wanted, showings: list[Showing]) -> None:
        request, job, picture = wanted

        def report(flaw: Flaw, why: str) -> None:
            which = f"{request.name}'s {'linked' if picture.link else 'inline'} picture"
            roots = self._threads[request.name]
            thread = [each for each in self._slack.standing() if {each.ts, each.thread_ts} & roots]
            self._findings.add(Kind.PICTURE, flaw, f"{which} {picture.number} {why}", [job], thread)

        if request.acknowledged and _could_be_had(job):
            self._findings.owed[Kind.PICTURE] += 1
            if all(each.in_fold for each in showings):
                report(Flaw.LOST, "never became visible in its thread")
        # A sheet or a fold may go ahead of the original, and a thread that moves begins again.
        times = Counter(
            (each.message.channel, each.on_sheet, each.in_fold)
            for each in showings
            if not self._slack.was_soon_out_of_sight(each.message)
        )
        # A batch's ending shows again what its results so far did.
        allowed = 1 + self._previews[request.name]
        if (most := max(times.values(), default=0)) > allowed:
            report(Flaw.DOUBLED, f"is shown {most} times")


def _end(wanted: Wanted) -> float:
    return wanted.job.at_backend.ended_at


def _could_be_had(job: Job) -> bool:
    """Links never expire here, so only a backend that forgot the result is an excuse."""
    forgotten = job.result_was_removed or job.was_missing_by(math.inf)
    return job.at_backend.state is State.SUCCEEDED and not forgotten
