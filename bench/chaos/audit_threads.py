"""Does each acknowledged request have one true card, and one true ending for each round?"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bench.chaos import reading
from bench.chaos.findings import Findings, Flaw, Kind
from bench.chaos.reading import Ending
from bench.chaos.slack import UnreliableSlack, Version
from bench.chaos.truth import Job, Request, Truth
from jobbot.core.message import MOST_SINGLE_FILES
from jobbot.core.snapshot import State
from jobbot.testing.slack import Message


class ThreadAudit:
    def __init__(self, slack: UnreliableSlack, truth: Truth, findings: Findings) -> None:
        self._slack, self._truth, self._findings = slack, truth, findings
        self._endings = defaultdict[Request, list[Ending]](list)
        self._cards = defaultdict[Request, list[Version]](list)
        self._remainders = defaultdict[str, list[Message]](list)
        self._standing = defaultdict[str, list[Message]](list)  # by channel
        self._declined: set[str] = set()
        self._unconfirmed: set[str] = set()
        self._requests = defaultdict[str, list[Request]](list)
        for request in truth.requests:
            self._requests[request.name].append(request)

    def run(self) -> None:
        self._read_slack()
        for request in self._truth.requests:
            if request.channel:
                self._check_endings(request)
                self._check_cards(request)

    def _read_slack(self) -> None:
        for version in self._slack.versions:
            card = reading.card_in(version.text)
            if card and (request := self._behind(Kind.CARD, card.name, version.message)):
                self._cards[request].append(version)
        for message in self._slack.standing():
            self._remainders[reading.remainder_of(message)].append(message)
            self._standing[message.channel].append(message)
            self._declined.add(reading.retry_declined_for(message))
            self._unconfirmed.add(reading.retry_unconfirmed_for(message))
            if message.broken:
                self._findings.add(Kind.ENDING, Flaw.UNTRUE, "a picture is broken", [], [message])
            for ending in reading.endings_in(message):
                if request := self._behind(Kind.ENDING, ending.name, message):
                    self._endings[request].append(ending)

    def _behind(self, kind: Kind, name: str, message: Message) -> Request | None:
        for request in self._requests[name]:
            if message.channel in (request.channel, self._slack.bot_dm(request.user)):
                return request
        self._findings.add(kind, Flaw.UNTRUE, "nobody asked for it there", [], [message])
        return None

    def _check_endings(self, request: Request) -> None:
        findings, endings = self._findings, self._endings[request]

        def report(flaw: Flaw, why: str) -> None:
            shown = [*self._card_messages(request), *(each.message for each in endings)]
            findings.add(Kind.ENDING, flaw, why, request.jobs, shown)

        # A retry whose reply was lost, of a job that was then forgotten, can only be owned up to.
        owned_up = any(job.name in self._unconfirmed for job in request.jobs)
        unknowable = [job for job in request.jobs if owned_up and job.was_missing_by(math.inf)]
        knowable = [len(job.attempts) for job in request.jobs if job not in unknowable]
        owed = max(knowable, default=1) if request.acknowledged else 0
        findings.owed[Kind.ENDING] += owed
        findings.endings_shown += len(endings)
        findings.endings_folded += sum(each.folded for each in endings)
        findings.expiries += sum(each.tally[State.EXPIRED] for each in endings)
        for _ in range(owed - len(endings)):
            report(Flaw.LOST, f"{len(endings)} of {owed} endings")
        extra = max(len(endings) - request.rounds * self._watches(request), 0)
        unseen = sum(self._slack.was_soon_out_of_sight(each.message) for each in endings)
        unverifiable = min(extra, unseen)
        findings.unverifiable += unverifiable
        for _ in range(extra - unverifiable):
            report(Flaw.DOUBLED, f"{len(endings)} endings for {request.rounds} rounds")
        retried_or_declined = request.rounds > 1 or request.name in self._declined or owned_up
        if request.retry_acknowledged and not retried_or_declined:
            report(Flaw.LOST, "a retry was acknowledged, then neither made nor declined")
        # Where endings are too few or too many, there is no telling which round one belongs to.
        in_step = len(endings) == request.rounds
        for number, ending in enumerate(endings):
            rounds = [number] if in_step else range(request.rounds)
            at = float(ending.message.ts)
            truths = (_true_endings(request.jobs, at, each, unknowable) for each in rounds)
            if not any(_could_be(each, ending.tally) for each in truths):
                report(Flaw.UNTRUE, f"it says {_in_words(ending.tally)}")
            elif why := next(self._omissions(request, ending), None):
                report(Flaw.UNTRUE, why)

    def _omissions(self, request: Request, ending: Ending) -> Iterator[str]:
        if request.user not in ending.message.pings:
            yield "it does not notify the person who asked"
        if request.label:
            return
        job, (state,) = request.jobs[0], ending.tally
        plan = job.at_backend.plan
        messages = [ending.message, *self._remainders[job.name]]
        if state is State.FAILED and job.error not in ending.words:
            yield "it does not give the job's error"
        if state is not State.SUCCEEDED or job.result_was_removed:
            return
        links = {link for each in messages for link in each.links}
        linked = {picture.link for picture in job.pictures if picture.link}
        if len(linked) <= MOST_SINGLE_FILES and not linked <= links:  # more are in a list
            yield "it does not link to each of the job's pictures"
        words = " ".join(each.reads for each in messages) if ending.folded else ending.words
        streamed = "".join(plan.chunks).strip()
        if streamed and "possibly incomplete" not in words:
            # An ending does not repeat what the stream's own reply shows.
            # If the channel closed between the two, the later one went to the asker directly.
            places = request.channel, self._slack.bot_dm(request.user)
            if not any(streamed in each.reads for at in places for each in self._standing[at]):
                yield "streamed text is missing, and it does not say so"

    def _check_cards(self, request: Request) -> None:
        findings, cards = self._findings, self._card_messages(request)
        endings = self._endings[request]

        def report(flaw: Flaw, why: str) -> None:
            shown = [*cards, *(each.message for each in endings)]
            findings.add(Kind.CARD, flaw, why, request.jobs, shown)

        findings.owed[Kind.CARD] += request.acknowledged
        posted = [
            card for card in cards if not card.deleted or card in self._slack.deleted_by_people
        ]
        if request.acknowledged and not posted:
            report(Flaw.LOST, "there is no card")
        # A thread whose channel closes begins again elsewhere, and leaves its first card behind.
        standing = [card for card in cards if not card.deleted]
        closed = [card for card in standing if card.channel in self._slack.closed]
        live = [card for card in standing if card not in closed]
        if max(len(closed), len(live)) > self._watches(request):
            report(Flaw.DOUBLED, f"{len(standing)} cards")
        elif endings and any(not _agrees(card, endings) for card in live):
            report(Flaw.UNTRUE, "the card does not agree with the last ending")
        for version in self._cards[request]:
            if not _was_true(request, version):
                report(Flaw.UNTRUE, f"at one time it said: {version.text}")

    def _card_messages(self, request: Request) -> list[Message]:
        return list(dict.fromkeys(version.message for version in self._cards[request]))

    def _watches(self, request: Request) -> int:
        """Asking again joins the first watch, unless that has ended for want of its job."""
        unfound = sum(any(state.lost for state in each.tally) for each in self._endings[request])
        return min(request.times_asked, max(unfound, 1))


def _true_endings(
    jobs: Sequence[Job], moment: float, attempt: int, unknowable: Sequence[Job]
) -> list[set[State]]:
    """What could be said of each job. Where a retry is unknowable, the first ending stands."""
    return [
        job.true_endings(moment, attempt)
        | job.true_endings(moment, 0 if job in unknowable else attempt)
        for job in jobs
    ]


def _could_be(truths: Sequence[set[State]], tally: Counter[State]) -> bool:
    """Whether the tally can be dealt out so that each job gets a state that is true of it."""
    left = tally.copy()
    for states in sorted(truths, key=len):
        choices = [state for state in states if left[state] > 0]
        if not choices:
            return False
        left[min(choices, key=lambda state: (state.lost, state is State.NOT_FOUND))] -= 1
    return not left.total()


def _was_true(request: Request, version: Version) -> bool:
    card = reading.card_in(version.text)
    assert card
    return not card.ended or any(
        all(
            card.state in states if card.state else states
            for states in (job.true_endings(version.at, attempt) for job in request.jobs)
        )
        for attempt in range(request.rounds)
    )


def _agrees(message: Message, endings: Sequence[Ending]) -> bool:
    card = reading.card_in(message.text)
    assert card
    tally = reading.tally_in(message.reads) or Counter(filter(None, [card.state]))
    return card.ended and tally == endings[-1].tally


def _in_words(tally: Counter[State]) -> str:
    return ", ".join(f"{count} {state.value}" for state, count in tally.items())
