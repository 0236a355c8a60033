"""Hands a text to the command that its first word names."""

from collections.abc import Callable
from typing import NoReturn

from jobbot.commands import channels
from jobbot.commands.cleaning import echo
from jobbot.commands.jobs import first_link, job_ids, watch
from jobbot.commands.listing import list_jobs
from jobbot.commands.resolving import Spellings, bad_id, could_be_id, unknown_link
from jobbot.commands.tokens import OPTIONS, Kind, Token, mark_backends, meaningful, tokenize
from jobbot.commands.vocabulary import ASIDES, PREAMBLE
from jobbot.core.commands import (
    Act,
    Action,
    Catalog,
    Command,
    Event,
    Help,
    ListSubscriptions,
    Unmute,
    Unwatch,
)
from jobbot.core.errors import Mistake

_COMMANDS: dict[str, Callable[[list[Token], Spellings], Command]] = {
    "help": lambda *_: Help(),
    "list": list_jobs,
    "unwatch": lambda *given: Unwatch(_one_id("unwatch", *given)),
    "stop": lambda *given: _refuse_stop(_one_id("unwatch", *given)),
    "cancel": lambda *given: Act(Action.CANCEL, _one_id("cancel", *given)),
    "retry": lambda *given: Act(Action.RETRY, _one_id("retry", *given)),
    "subscribe": channels.subscribe,
    "subscriptions": lambda *_: ListSubscriptions(),
    "unsubscribe": channels.unsubscribe,
    "mute": channels.mute,
    "unmute": lambda *_: Unmute(),
    "digest": channels.digest,
    "stats": channels.stats,
}
_OTHER_WORDINGS = {
    ("h",): "help",
    ("stop", "watching"): "unwatch",
    ("list", "subscriptions"): "subscriptions",
    ("subscribe", "list"): "subscriptions",
}
# A backend with one of these names could be taken for part of a command.
RESERVED = frozenset(
    (
        *_COMMANDS,
        *(words[0] for words in _OTHER_WORDINGS),
        *PREAMBLE,
        *OPTIONS,
        *ASIDES,
        *Event,
        "all",
        "curl",
    )
)


def parse(text: str, catalog: Catalog) -> Command:
    """Read a command. Raises Mistake, which never holds a pasted key, for text that is none."""
    aliases = Spellings(catalog)
    tokens = _without_preamble(tokenize(text, aliases))
    if not tokens:
        return Help()
    # An option may come anywhere, even before the command's word.
    start = next((index for index, token in enumerate(tokens) if not token.name), 0)
    for length in (2, 1):
        words = tuple(token.word for token in tokens[start : start + length])
        if command := _COMMANDS.get(_OTHER_WORDINGS.get(words, " ".join(words))):
            return command(tokens[:start] + tokens[start + length :], aliases)
    return watch(tokens, aliases)


def _without_preamble(tokens: list[Token]) -> list[Token]:
    for index, token in enumerate(tokens):
        if token.kind not in (Kind.NOISE, Kind.MENTION) and token.word not in PREAMBLE:
            return tokens[index:]
    return []


def _refuse_stop(job_id: str) -> NoReturn:
    """Ask what `stop` means, since a wrong guess would end a job or leave it unwatched."""
    raise Mistake(
        '"stop" could mean the watch or the job. To stop watching:',
        example=f"unwatch {echo(job_id)}",
        hint=f"To end the job itself: `/jobstatus cancel {echo(job_id)}`",
    )


def _one_id(command: str, tokens: list[Token], aliases: Spellings) -> str:
    """Read the one id that a command acts on. A backend and endpoint beside it are not needed."""
    marked = mark_backends(meaningful(tokens), aliases)
    words = [token for token in marked if (token.word or token.is_id) and not token.is_filler]
    if len(words) == 2 and any(token.alias and token.alias.placeholder for token in marked):
        marked = [words[1] if marked[0].alias else words[0]]
    ids = list(dict.fromkeys(token.text for token in job_ids(marked, f"{command} {{}}")))
    if not ids:
        if link := first_link(marked):
            raise unknown_link(link)
        raise Mistake(
            "The job id is missing.",
            example=f"{command} <id>",
            hint="Its first 8 characters are enough, and `/jobstatus list` shows them.",
        )
    if len(ids) > 1:
        raise Mistake(f"{command} takes one job id at a time.", example=f"{command} {echo(ids[0])}")
    if not could_be_id(ids[0], aliases):
        raise bad_id(ids[0], f"{command} <id>")
    return ids[0]
