"""Hands a text to the command that its first word names. To add a command, add it to COMMANDS."""

from collections.abc import Callable
from itertools import dropwhile

from jobbot.commands import channels, feeds, jobs
from jobbot.commands.keywords import Keywords
from jobbot.commands.listing import list_jobs
from jobbot.commands.resolving import checked_label
from jobbot.commands.tokenizer import tokenize
from jobbot.commands.tokens import OPTIONS, Kind, Token, option
from jobbot.commands.vocabulary import ASIDES, PREAMBLE
from jobbot.core import commands
from jobbot.core.commands import Act, Action, Catalog, Command, Event
from jobbot.core.names import normalize

# Each name, of one or two words, and the function that reads the tokens after it.
COMMANDS: dict[str, Callable[[list[Token], Keywords], Command]] = {
    "help": lambda *_: commands.Help(),
    "h": lambda *_: commands.Help(),
    "list": list_jobs,
    "unwatch": lambda *given: commands.Unwatch(jobs.one_id("unwatch", *given)),
    "stop watching": lambda *given: commands.Unwatch(jobs.one_id("unwatch", *given)),
    "stop": jobs.refuse_stop,
    "cancel": lambda *given: Act(Action.CANCEL, jobs.one_id("cancel", *given)),
    "retry": lambda *given: Act(Action.RETRY, jobs.one_id("retry", *given)),
    "subscribe": channels.subscribe,
    "subscriptions": lambda *_: commands.ListSubscriptions(),
    "subscribe list": lambda *_: commands.ListSubscriptions(),
    "list subscriptions": lambda *_: commands.ListSubscriptions(),
    "unsubscribe": channels.unsubscribe,
    "mute": channels.mute,
    "unmute": lambda *_: commands.Unmute(),
    "digest": channels.digest,
    "stats": channels.stats,
    "feed": feeds.feed,
    "feeds": feeds.feed,
    "list feeds": lambda *_: commands.ListFeeds(),
    "queue": feeds.queue,
    "queues": feeds.queue,
}
# A configuration may be older than these commands, so a backend with such a name keeps it.
YIELDING = frozenset(("feed", "feeds", "queue", "queues"))
# A backend with one of these names could be taken for part of a command.
RESERVED = frozenset((*COMMANDS, *PREAMBLE, *OPTIONS, *ASIDES, *Event, "all", "curl")) - YIELDING


def parse(text: str, catalog: Catalog) -> Command:
    """Read a command. Raises Mistake, which never holds a pasted key, for text that is none."""
    taken = YIELDING.intersection(normalize(alias.word) for alias in catalog.aliases)
    known = {name: read for name, read in COMMANDS.items() if taken.isdisjoint(name.split())}
    keywords = Keywords(catalog, [name for name in known if name.isalpha() and len(name) > 1])
    tokens = list(dropwhile(_is_preamble, tokenize(text, keywords)))
    if not tokens:
        return commands.Help()
    # An option may come anywhere, even before the command's name.
    start = next((at for at, token in enumerate(tokens) if not token.name), 0)
    for end in start + 2, start + 1:
        if read := known.get(" ".join(token.word for token in tokens[start:end])):
            return read(tokens[:start] + tokens[end:], keywords)
    if _points_at_parent(tokens):
        return commands.WatchParent(checked_label(option(tokens, "label")))
    return jobs.watch(tokens, keywords)


def _points_at_parent(tokens: list[Token]) -> bool:
    """Whether the words are only "this", "these jobs, please" or the like."""
    said = [token for token in tokens if token.kind is not Kind.NOISE and token.name != "label"]
    words = {token.word for token in said} - ASIDES
    return len(words) == 1 and words <= {"this", "that", "these", "those", "it", "them"}


def _is_preamble(token: Token) -> bool:
    return token.kind in (Kind.NOISE, Kind.MENTION) or token.word in PREAMBLE
