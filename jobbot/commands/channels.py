"""Reads the commands that act on a channel: subscriptions, muting, digests and statistics."""

import re
from contextlib import suppress
from datetime import time

from jobbot.commands.cleaning import echo
from jobbot.commands.keywords import Keywords
from jobbot.commands.resolving import checked_endpoint, checked_label, endpoint_id
from jobbot.commands.tokens import Kind, Token, check_typo, mark_backends, meaningful, option
from jobbot.core import commands
from jobbot.core.clock import DAY, HOUR
from jobbot.core.commands import BackendAlias, Digest, Event, Filter, Mute, Stats, Unmute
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
_IGNORED = {"to", "from", "for", "of", "on", "at", "and", "or", "the", "last", "past", "only"}
_IGNORED |= {"job", "jobs", "please", "daily", "mention"}
_PICKED_MENTION = re.compile(
    r"<(?:@([UW][A-Z0-9]+)|!subteam\^(S[A-Z0-9]+)|!(here|channel))(?:\|[^<>]*)?>"
)
# A digit, or the full length, tells an id from a name in capitals.
_TYPED_MENTION = re.compile(r"@?(?:([UWS](?=.*[0-9]|.{8})[A-Z0-9]{1,20})|((?i:here|channel)))")
_UNITS = {
    r"s|secs?|seconds?": 1,
    r"m|mins?|minutes?": 60,
    r"h|hrs?|hours?": HOUR,
    r"d|days?": DAY,
    r"w|wk|weeks?": 7 * DAY,
    r"month": 30 * DAY,
}
_AMOUNT = rf"(?:(\d{{0,9}}\.?\d{{1,6}}) ?|an? |one |(?=[a-z]{{3}}))({'|'.join(_UNITS)})(?![a-z]) ?"
_PERIOD = re.compile(f"(?:{_AMOUNT})++", re.IGNORECASE | re.ASCII)  # 2h, 1h 30 min, an hour, week
_TIME_OF_DAY = re.compile(r"([0-9]{1,2})(?:[:.h]?([0-9]{2}))?(?::00)? ?(?:([ap])\.?m?\.?)?")
_NAMED_TIMES = {"noon": time(12), "midday": time(12), "midnight": time(0)}


def subscribe(tokens: list[Token], keywords: Keywords) -> commands.Subscribe:
    return commands.Subscribe(_filter("subscribe", tokens, keywords), _mention(tokens))


def unsubscribe(tokens: list[Token], keywords: Keywords) -> commands.Unsubscribe:
    if empty := next((token.name for token in tokens if token.name and not token.text), ""):
        raise Mistake(f"{empty}= has no value, so nothing was removed.", example="subscriptions")
    return commands.Unsubscribe(_filter("unsubscribe", tokens, keywords), _mention(tokens))


def mute(tokens: list[Token], _: Keywords) -> Mute | Unmute:
    typed = _phrase(tokens)
    if typed.lower() == "off":
        return Unmute()
    return Mute(_seconds(typed, "mute", "2h") if typed else HOUR)


def digest(tokens: list[Token], _: Keywords) -> Digest:
    typed = _phrase(tokens)
    if typed.lower() in ("off", "stop", "none", "never"):
        return Digest(None)
    if (at := _time_of_day(typed.lower())) is None:
        cause = f'"{echo(typed)}" is not a time of day.' if typed else "The time of day is missing."
        hint = "The time is in your own time zone. `digest off` stops it."
        raise Mistake(cause, example="digest 09:00", hint=hint)
    return Digest(at)


def stats(tokens: list[Token], keywords: Keywords) -> Stats:
    tokens = mark_backends(tokens, keywords)  # an endpoint's name may have a number in it
    period = [token for token in tokens if _is_period(token)]
    wanted = _filter("stats", [token for token in tokens if not _is_period(token)], keywords)
    if wanted.events == {Event.STUCK}:
        raise Mistake("stats counts jobs that have ended, not stuck ones.", example="list stuck")
    return Stats(wanted, _seconds(_phrase(period), "stats", "7d")) if period else Stats(wanted)


def _is_period(token: Token) -> bool:
    number = re.fullmatch(r"-?[0-9.]{1,6}", token.text)
    return bool(token.word) and bool(number or _PERIOD.fullmatch(token.text))


def _phrase(tokens: list[Token]) -> str:
    return " ".join(token.text for token in meaningful(tokens) if token.word not in _IGNORED)


def _seconds(typed: str, command: str, sample: str) -> float:
    seconds = 0.0
    for number, unit in re.findall(_AMOUNT, typed.lower()) if _PERIOD.fullmatch(typed) else []:
        seconds += float(number or 1) * next(s for u, s in _UNITS.items() if re.fullmatch(u, unit))
    if not 0 < seconds <= _MOST_DAYS * DAY:
        cause = f'"{echo(typed)}" is not a length of time of at most {_MOST_DAYS} days.'
        hint = "Give a number above zero and a unit, such as 90m, 2h or 7d."
        raise Mistake(cause, example=f"{command} {sample}", hint=hint)
    return seconds


def _time_of_day(text: str) -> time | None:
    """`09:00`, `9am`, `9:30 pm` or `noon`. None for anything else."""
    if not (match := _TIME_OF_DAY.fullmatch(text)):
        return _NAMED_TIMES.get(text)
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if minute > 59 or hour not in (range(1, 13) if half else range(24)):
        return None
    return time(hour % 12 + 12 * (half == "p") if half else hour, minute)


def _mention(tokens: list[Token]) -> str:
    """The id of the person or group to mention, "here", "channel", or an empty string."""
    found = set()
    for typed in (t.text for t in tokens if t.kind is Kind.MENTION or t.name == "mention"):
        if not (match := _PICKED_MENTION.fullmatch(typed) or _TYPED_MENTION.fullmatch(typed)):
            raise Mistake(
                f'Slack did not say who "{echo(typed)}" is.' if typed else "The mention is empty.",
                example="subscribe failed mention=@here",
                hint="After mention=, type @ and pick the person or group from the list that "
                "Slack shows. A member ID from their profile works too.",
            )
        who = match[match.lastindex or 0]
        found.add(who.lower() if who.lower() in ("here", "channel") else who)
    if len(found) > 1:
        raise Mistake("A subscription can mention only one person or group.", hint="Use a group.")
    return found.pop() if found else ""


def _filter(command: str, typed: list[Token], keywords: Keywords) -> Filter:
    """Read which jobs a command means: a backend, an endpoint, a label and events, in any order."""
    alias: BackendAlias | None = None
    tokens = mark_backends([token for token in typed if token.kind is not Kind.NOISE], keywords)
    endpoint, events = option(typed, "endpoint"), frozenset[Event]()
    for token in tokens:
        if token.alias:
            if not (alias := keywords.merge(alias, token.alias) if alias else token.alias):
                example = f"{command} {token.alias.word}"
                raise Mistake(f"{command} takes one backend at a time.", example=example)
        elif (
            token.kind is Kind.MENTION or token.word in _IGNORED or token.name not in ("", "state")
        ):
            continue
        elif named := _events(token):
            events |= named
        elif alias and alias.placeholder and not endpoint and _could_be_endpoint(token):
            endpoint = token.text
        else:
            shown = token.text if token.word or token.name else token.kind.name.lower()
            check_typo(token, tokens, keywords, command, [*Event, "all"])
            stuck = "" if command == "stats" else ", stuck"
            hint = (
                f"It takes a backend, and failed, succeeded{stuck} or all. {keywords.backends_hint}"
            )
            cause = f'{command} does not know "{echo(shown)}".'
            raise Mistake(cause, example=f"{command} failed", hint=hint)
    if alias and (command == "subscribe" or set(keywords.with_fallback(alias)) & set(keywords.on)):
        alias = keywords.usable(alias)[0]  # only subscribing needs the backend to be on
    endpoint, label = _endpoint(alias, endpoint, keywords), checked_label(option(typed, "label"))
    return Filter(alias.backend if alias else "", endpoint, label, events)


def _events(token: Token) -> frozenset[Event]:
    """Every event that the token names, or none if any part of it is something else."""
    parts = [_EVENTS.get(normalize(part)) for part in re.split("[,|+/]", token.text)]
    return frozenset(event for part in parts for event in part or ()) if all(parts) else frozenset()


def _could_be_endpoint(token: Token) -> bool:
    if not token.word or "=" in token.text:
        return False
    return not (token.text.isalpha() and nearest(token.text, _EVENTS))


def _endpoint(alias: BackendAlias | None, endpoint: str, keywords: Keywords) -> str:
    """The endpoint as job keys hold it, on the named backend or else on any."""
    if (named := keywords.alias(endpoint)) and named.endpoint:
        endpoint = named.endpoint
    if not alias and not endpoint:
        return ""
    endpoint = endpoint_id(alias.backend if alias else "", endpoint, keywords)
    for each in [alias] if alias else keywords.aliases:
        with suppress(Mistake):
            return checked_endpoint(each, endpoint, keywords)
    where = f" for {alias.word}" if alias else ""
    raise Mistake(f'"{echo(endpoint)}" is not a valid endpoint id{where}.', field="endpoint")
