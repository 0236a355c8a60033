"""Reading the bot's messages as a person would: by their words, and by whom they notify."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from jobbot.core.snapshot import State
from jobbot.testing.slack import Message

_STATES = {
    "checking": State.UNSEEN,
    "queued": State.QUEUED,
    "running": State.RUNNING,
    "finished": State.SUCCEEDED,
    "succeeded": State.SUCCEEDED,
    "failed": State.FAILED,
    "cancelled": State.CANCELLED,
    "timed out": State.TIMED_OUT,
    "not found": State.NOT_FOUND,
    "expired": State.EXPIRED,
    "no longer watched": State.ABANDONED,
    "never ended": State.ABANDONED,
}
_STATE = f"(?P<state>{'|'.join(_STATES)})"
_ID = r"(?P<name>[0-9a-f]{8})"
_LABEL = "“(?P<label>[^”]+)”"

_JOB_ENDED = re.compile(rf"[^`]* job `{_ID}` (?:was |is )?{_STATE}")
_BATCH_ENDED = re.compile(rf"[^`]* jobs {_LABEL} ended: (?P<tally>[^.]*)")
_SO_FAR = re.compile(rf"\S+ Results so far of [^`]* jobs {_LABEL}")
_FOLD = re.compile(r"jobs? ended, too fast for a post each")
_TALLY = re.compile(rf"(?P<count>[\d,]+) {_STATE}")
_CARD = re.compile(rf"\S+ (?P<word>[A-Z][a-z ]+): [^`“]*(?:job `{_ID}`|jobs {_LABEL})$")
_STORM = re.compile(rf"\S+ (?P<count>[\d,]+) [\w. ]+ jobs {_STATE}")
_ROLL = re.compile(r"[\d,]+ jobs? by id")
_NAMED = re.compile(rf"\b{_ID}\b(?:-[\w-]+)?")
_REMAINDER = re.compile(rf"From [^`]* job `{_ID}`")
_DECLINED = re.compile(rf"did not retry `{_ID}`")
_UNCONFIRMED = re.compile(rf"to retry `{_ID}`, but can't tell whether")
_BLIND = re.compile(r"\S+ Can't (?:reach (\S+) |check on (\S+) jobs)")
_RECOVERED = re.compile(r"\S+ (\S+) has recovered")
_STORM_OVER = re.compile(r"\S+ Recovered: a job of ")


@dataclass(frozen=True)
class Ending:
    name: str  # a job's short id, or a batch's label
    tally: Counter[State]
    words: str
    message: Message
    folded: bool = False


@dataclass(frozen=True)
class Card:
    name: str
    ended: bool
    state: State | None  # None for a batch whose jobs ended in different ways


@dataclass(frozen=True)
class Alert:
    state: State
    count: int
    names: list[str]
    message: Message


def endings_in(message: Message) -> list[Ending]:
    """A stuck warning notifies too, but it does not say that anything has ended."""
    if not (message.from_bot and message.pings):
        return []
    if batch := _BATCH_ENDED.match(message.text):
        return [Ending(batch["label"], tally_in(batch["tally"]), message.reads, message)]
    folded = is_fold(message)
    return [
        Ending(found["name"], Counter([_STATES[found["state"]]]), words, message, folded)
        for words in (message.reads.splitlines() if folded else [message.reads])
        if (found := _JOB_ENDED.match(words))
    ]


def is_fold(message: Message) -> bool:
    return bool(_FOLD.search(message.text))


def results_so_far_of(message: Message) -> str:
    """The batch whose results this shows before its last jobs have ended."""
    found = _SO_FAR.match(message.text)
    return found["label"] if found else ""


def card_in(text: str) -> Card | None:
    if not (found := _CARD.match(text)):
        return None
    state = _STATES.get(found["word"].lower())
    return Card(found["name"] or found["label"], state is None or state.ended, state)


def tally_in(words: str) -> Counter[State]:
    return Counter({_STATES[each["state"]]: _number(each) for each in _TALLY.finditer(words)})


def alert_in(message: Message, replies: Iterable[Message]) -> Alert | None:
    if message.pings:
        return None
    if one := _JOB_ENDED.match(message.text):
        return Alert(_STATES[one["state"]], 1, [one["name"]], message)
    if not (storm := _STORM.match(message.text)):
        return None
    rolls = [reply.reads for reply in replies if _ROLL.match(reply.text)]
    lines = [line for line in message.reads.splitlines() if "First: " in line or "Latest" in line]
    names = _NAMED.findall("\n".join(rolls or lines))
    if not rolls:
        names = list(dict.fromkeys(names))  # the first job's id is there both short and in full
    return Alert(_STATES[storm["state"]], _number(storm), names, message)


def remainder_of(message: Message) -> str:
    """The job whose result this is, if a folded ending left it to the thread."""
    found = _REMAINDER.match(message.text)
    return found["name"] if found else ""


def retry_declined_for(message: Message) -> str:
    found = _DECLINED.search(message.text)
    return found["name"] if found else ""


def retry_unconfirmed_for(message: Message) -> str:
    found = _UNCONFIRMED.search(message.text)
    return found["name"] if found else ""


def takes_retry(answer: str) -> bool:
    return answer.startswith("Asking")


def blind_to(message: Message) -> str:
    """The backend that the bot says it cannot see."""
    found = _BLIND.match(message.text)
    return (found[1] or found[2]) if found else ""


def recovered(message: Message) -> str:
    found = _RECOVERED.match(message.text)
    return found[1] if found else ""


def alerts_said_to_be_over(message: Message) -> list[str]:
    """A link to each alert whose recovery this post tells."""
    return message.links if _STORM_OVER.match(message.text) else []


def _number(found: re.Match[str]) -> int:
    return int(found["count"].replace(",", ""))
