"""Hands a text to the command that its first word names."""

from collections.abc import Callable
from typing import NoReturn

from jobbot.core.commands import (
    Act,
    Action,
    Catalog,
    Command,
    Event,
    Help,
    ListSubscriptions,
    Spelling,
    Unmute,
    Unwatch,
)
from jobbot.core.errors import Mistake
from jobbot.core.parsing import channels
from jobbot.core.parsing.cleaning import echo
from jobbot.core.parsing.links import unknown_link
from jobbot.core.parsing.listing import list_jobs
from jobbot.core.parsing.resolving import bad_id, could_be_id
from jobbot.core.parsing.spellings import Spellings
from jobbot.core.parsing.tokens import OPTIONS, Kind, Token, meaningful, tokenize
from jobbot.core.parsing.vocabulary import ASIDES, fold
from jobbot.core.parsing.watching import job_ids, watch

LONGEST_COMMAND = 150_000  # 500 status URLs, each of which Slack may send twice as <url|url>

_PREAMBLE = ("/jobstatus", "jobstatus", "jobbot", "watch", "status", "please")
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


def parse(text: str, catalog: Catalog) -> Command:
    """Raises Mistake, which never holds a pasted key, for text that is no command."""
    check_length(text)
    tokens = _without_preamble(tokenize(text, catalog))
    if not tokens:
        return Help()
    spellings = Spellings(catalog)
    # An option may come anywhere, even before the command's word.
    start = next((index for index, token in enumerate(tokens) if not token.name), 0)
    for length in (2, 1):
        words = tuple(token.word for token in tokens[start : start + length])
        if command := _COMMANDS.get(_OTHER_WORDINGS.get(words, " ".join(words))):
            return command(tokens[:start] + tokens[start + length :], spellings)
    return watch(tokens, spellings)


def is_reserved(word: str) -> bool:
    """Whether a backend of this name could be taken for part of a command."""
    other_wordings = (words[0] for words in _OTHER_WORDINGS)
    reserved = {*_COMMANDS, *other_wordings, *_PREAMBLE, *OPTIONS, *ASIDES, *Event, "all", "curl"}
    return fold(word) in reserved


def check_length(text: str) -> None:
    if len(text) > LONGEST_COMMAND:
        raise Mistake(
            f"That is too long: the limit is {LONGEST_COMMAND:,} characters, "
            f"and it has {len(text):,}."
        )


def _without_preamble(tokens: list[Token]) -> list[Token]:
    for index, token in enumerate(tokens):
        if token.kind not in (Kind.NOISE, Kind.MENTION) and token.word not in _PREAMBLE:
            return tokens[index:]
    return []


def _refuse_stop(job_id: str) -> NoReturn:
    """A wrong guess would either end a job or leave one running unwatched."""
    raise Mistake(
        '"stop" could mean the watch or the job. To stop watching:',
        example=f"unwatch {echo(job_id)}",
        hint=f"To end the job itself: `/jobstatus cancel {echo(job_id)}`",
    )


def _one_id(command: str, tokens: list[Token], spellings: Spellings) -> str:
    """The id alone finds a watched job, so a backend and endpoint beside it are passed over."""
    marked = spellings.mark(meaningful(tokens))
    rest = [item for item in marked if isinstance(item, Token)]
    ids = list(dict.fromkeys(job_ids(rest)))
    named = [item for item in marked if isinstance(item, Spelling)]
    if len(ids) == 2 and len(named) == 1 and named[0].placeholder:
        del ids[0 if isinstance(marked[0], Spelling) else 1]
    if not ids:
        if links := [token for token in rest if token.kind is Kind.LINK]:
            raise unknown_link(links[0].text)
        raise Mistake(
            "The job id is missing.",
            example=f"{command} <id>",
            hint="Its first 8 characters are enough, and `/jobstatus list` shows them.",
        )
    if len(ids) > 1:
        raise Mistake(f"{command} takes one job id at a time.", example=f"{command} {echo(ids[0])}")
    if not could_be_id(ids[0], spellings):
        raise bad_id(ids[0], f"{command} <id>")
    return ids[0]
