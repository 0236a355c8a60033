"""Reads the commands that act on a channel: subscriptions, muting, digests and statistics."""

import re
from contextlib import suppress
from datetime import time

from jobbot.commands.cleaning import echo
from jobbot.commands.resolving import Spellings, checked_endpoint, checked_label
from jobbot.commands.tokens import (
    OPTIONS,
    Kind,
    Token,
    mark_backends,
    meaningful,
    option,
    retyped,
)
from jobbot.core.clock import DAY, HOUR
from jobbot.core.commands import (
    BackendAlias,
    Digest,
    Event,
    Filter,
    Mute,
    Stats,
    Subscribe,
    Unmute,
    Unsubscribe,
)
from jobbot.core.errors import Mistake
from jobbot.core.names import nearest, normalize

_MOST_DAYS = 30

_EVENTS = {
    word: frozenset(events)
    for words, events in [
        ("failed failure failures fail fails failing error errors", [Event.FAILED]),
        ("succeeded success successes successful succeed completed done", [Event.SUCCEEDED]),
        ("stuck", [Event.STUCK]),
        ("all everything", list(Event)),
    ]
    for word in words.split()
}
_GLUE = {"to", "from", "for", "of", "on", "at", "and", "or", "the", "last", "past", "only"}
_GLUE |= {"job", "jobs", "please", "daily", "mention"}
_PICKED_MENTION = re.compile(
    r"<(?:@([UW][A-Z0-9]+)|!subteam\^(S[A-Z0-9]+)|!(here|channel))(?:\|[^<>]*)?>"
)
# A digit, or the full length, tells an id from a name in capitals.
_TYPED_MENTION = re.compile(r"@?(?:([UWS](?=.*[0-9]|.{8})[A-Z0-9]{1,20})|((?i:here|channel)))")
_UNITS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86_400: "d day days",
    7 * 86_400: "w wk week weeks",
    30 * 86_400: "month",
}
_SECONDS = {word: seconds for seconds, words in _UNITS.items() for word in words.split()}
_AMOUNT = re.compile(r"(?:([0-9]{1,12}(?:\.[0-9]{1,6})?|\.[0-9]{1,6}) ?|(?:an?|one) )?([a-z]+) ?")
_TIME_OF_DAY = re.compile(r"([0-9]{1,2})(?:[:.h]?([0-9]{2}))?(?::00)? ?(?:([ap])\.?m?\.?)?")
_NAMED_TIMES = {"noon": time(12), "midday": time(12), "midnight": time(0)}


def subscribe(tokens: list[Token], aliases: Spellings) -> Subscribe:
    return Subscribe(_filter("subscribe", tokens, aliases, must_be_on=True), _one_mention(tokens))


def unsubscribe(tokens: list[Token], aliases: Spellings) -> Unsubscribe:
    if empty := next((token.name for token in tokens if token.name and not token.text), ""):
        raise Mistake(f"{empty}= has no value, so nothing was removed.", example="subscriptions")
    return Unsubscribe(_filter("unsubscribe", tokens, aliases), _one_mention(tokens))


def mute(tokens: list[Token], _: Spellings) -> Mute | Unmute:
    typed = _phrase(tokens)
    if typed.lower() == "off":
        return Unmute()
    return Mute(_seconds(typed, "mute", "2h") if typed else HOUR)


def digest(tokens: list[Token], _: Spellings) -> Digest:
    typed = _phrase(tokens)
    if typed.lower() in ("off", "stop", "none", "never"):
        return Digest(None)
    if (at := _time_of_day(typed)) is not None:
        return Digest(at)
    raise Mistake(
        f'"{echo(typed)}" is not a time of day.' if typed else "The time of day is missing.",
        example="digest 09:00",
        hint="The time is in your own time zone. `digest off` stops it.",
    )


def stats(tokens: list[Token], aliases: Spellings) -> Stats:
    period = [token for token in tokens if _is_period(token)]
    wanted = _filter("stats", [token for token in tokens if not _is_period(token)], aliases)
    return Stats(wanted, _seconds(_phrase(period), "stats", "7d")) if period else Stats(wanted)


def _is_period(token: Token) -> bool:
    number = re.fullmatch(r"-?[0-9.]{1,6}", token.text)
    return bool(token.word) and bool(number or _seconds_in(token.text) is not None)


def _phrase(tokens: list[Token]) -> str:
    return " ".join(token.text for token in meaningful(tokens) if token.word not in _GLUE)


def _seconds(typed: str, command: str, sample: str) -> float:
    seconds = _seconds_in(typed)
    if not seconds:
        raise Mistake(
            f'"{echo(typed)}" is not a length of time.',
            example=f"{command} {sample}",
            hint="Give a number above zero and a unit, such as 90m, 2h or 7d.",
        )
    if seconds > _MOST_DAYS * DAY:
        raise Mistake(
            f"That is too long: {command} takes at most {_MOST_DAYS} days.",
            example=f"{command} {_MOST_DAYS}d",
        )
    return seconds


def _seconds_in(text: str) -> float | None:
    """`2h`, `1h30m`, `2 hours`, `an hour` or `week`. None for anything else."""
    text, position, total = text.lower(), 0, 0.0
    while position < len(text):
        amount = _AMOUNT.match(text, position)
        if not amount or amount[2] not in _SECONDS or (not amount[1] and len(amount[2]) < 3):
            return None
        total += float(amount[1] or 1) * _SECONDS[amount[2]]
        position = amount.end()
    return total if text else None


def _time_of_day(text: str) -> time | None:
    """`09:00`, `9am`, `9:30 pm` or `noon`. None for anything else."""
    text = text.lower()
    if not (match := _TIME_OF_DAY.fullmatch(text)):
        return _NAMED_TIMES.get(text)
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if minute > 59 or hour not in (range(1, 13) if half else range(24)):
        return None
    return time(hour % 12 + 12 * (half == "p") if half else hour, minute)


def _one_mention(tokens: list[Token]) -> str:
    typed = {
        token.text for token in tokens if token.kind is Kind.MENTION or token.name == "mention"
    }
    mentions = {_mention(text) for text in sorted(typed)}
    if len(mentions) > 1:
        raise Mistake("A subscription can mention only one person or group.", hint="Use a group.")
    return mentions.pop() if mentions else ""


def _mention(typed: str) -> str:
    if match := _PICKED_MENTION.fullmatch(typed) or _TYPED_MENTION.fullmatch(typed):
        who = match[match.lastindex or 0]
        return who.lower() if who.lower() in ("here", "channel") else who
    raise Mistake(
        f'Slack did not say who "{echo(typed)}" is.' if typed else "The mention is empty.",
        example="subscribe failed mention=@here",
        hint="After mention=, type @ and pick the person or group from the list that Slack shows. "
        "A member ID from their profile works too.",
    )


def _filter(
    command: str, tokens: list[Token], aliases: Spellings, *, must_be_on: bool = False
) -> Filter:
    alias: BackendAlias | None = None
    endpoint, events = option(tokens, "endpoint"), frozenset[Event]()
    for item in mark_backends([each for each in tokens if each.kind is not Kind.NOISE], aliases):
        if backend := item.alias:
            if merged := (aliases.merge(alias, backend) if alias else backend):
                alias = merged
            else:
                raise Mistake(
                    f"{command} takes one backend at a time.", example=f"{command} {backend.word}"
                )
        elif item.kind is Kind.MENTION or item.word in _GLUE or item.name not in ("", "state"):
            continue
        elif named := _events(item):
            events |= named
        elif alias and alias.placeholder and not endpoint and _could_be_endpoint(item):
            endpoint = item.text
        else:
            raise _unknown_word(command, item, tokens, aliases)
    if alias and (must_be_on or any(map(aliases.is_on, aliases.with_fallback(alias)))):
        alias = aliases.usable(alias)[0]
    try:
        endpoint = _endpoint(alias, endpoint, aliases)
    except Mistake as mistake:
        mistake.example = ""  # it would show a watch
        raise
    label = checked_label(option(tokens, "label"))
    return Filter(alias.backend if alias else "", endpoint, label, events)


def _events(token: Token) -> frozenset[Event]:
    """Every event that the token names, or none if any part of it is something else."""
    parts = [_EVENTS.get(normalize(part)) for part in re.split("[,|+/]", token.text)]
    return frozenset(event for part in parts for event in part or ()) if all(parts) else frozenset()


def _could_be_endpoint(token: Token) -> bool:
    if not token.word or "=" in token.text:
        return False
    return not (token.text.isalpha() and nearest(token.text, _EVENTS))


def _endpoint(alias: BackendAlias | None, endpoint: str, aliases: Spellings) -> str:
    if (alias := aliases.named(endpoint)) and alias.endpoint:
        endpoint = alias.endpoint
    if alias:
        return checked_endpoint(alias, endpoint, aliases)
    if not endpoint:
        return ""
    for each in aliases.all:
        with suppress(Mistake):
            return checked_endpoint(each, endpoint, aliases)
    raise Mistake(f'"{echo(endpoint)}" is not a valid endpoint id.', field="endpoint")


def _unknown_word(command: str, token: Token, tokens: list[Token], aliases: Spellings) -> Mistake:
    typed = token.text if token.kind is Kind.WORD or token.name else token.kind.name.lower()
    name, equals, _ = typed.partition("=")
    backends = [alias.word for alias in aliases.all]
    guess = nearest(name, OPTIONS if equals else [*Event, "all", *backends])
    cause = f'{command} does not know "{echo(name)}".'
    hint = f"It takes a backend, and failed, succeeded, stuck or all. {aliases.note_webhook()}"
    if not guess:
        return Mistake(cause, example=f"{command} failed", hint=hint)
    corrected = retyped(tokens, token, f"{guess}=…" if equals else guess)
    return Mistake(f"{cause} Did you mean this?", example=f"{command} {corrected}", hint=hint)
