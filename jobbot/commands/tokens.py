"""Defines a token, and the steps that every command takes on a list of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile

from jobbot.commands.cleaning import DOUBLE_QUOTES, echo
from jobbot.commands.keywords import Keywords
from jobbot.commands.vocabulary import is_filler, is_long_id, is_plain_word
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import Mistake
from jobbot.core.names import nearest, normalize
from jobbot.core.snapshot import JobKey

OPTIONS = ("label", "endpoint", "mention", "state", "backend")
_MOST_WORDS_RETYPED = 12
_MOST_WORDS_IN_NAME = 3


class Kind(Enum):
    """What a token is."""

    WORD = auto()
    BACKEND = auto()  # a backend's name, once `mark_backends` has run
    ID = auto()  # said to be one: by `job_id=…`, a reply's "id" or a table's column
    JOB = auto()  # a status URL, or an id that came with one
    LINK = auto()  # any other URL
    REPLY = auto()  # pasted JSON that holds no id; its text is its values
    OPTION = auto()
    MENTION = auto()
    KEY = auto()  # a pasted secret, now hidden
    NOISE = auto()  # punctuation, bullets, numbering, emoji


@dataclass(frozen=True)
class Token:
    """One word, link, option or other piece of a text."""

    kind: Kind
    text: str
    raw: str = ""  # with its punctuation
    name: str = ""  # an option's
    key: JobKey | None = None  # a JOB's
    url: str = ""  # a JOB's, fit to quote back
    alias: BackendAlias | None = None  # a BACKEND's
    warning: str = ""  # an ID's, from the reply that it came in
    end: int = 0  # where it ends in the text
    quote: str = ""  # the double quote or backtick that it lies within

    @cached_property
    def word(self) -> str:
        """A WORD's normalized text, for comparing with the words of the grammar."""
        return (normalize(self.text) or self.text) if self.kind is Kind.WORD else ""

    @cached_property
    def is_id(self) -> bool:
        """Whether it is certainly an id, by its length or by where it was found."""
        return is_long_id(self.text) if self.word else self.kind in (Kind.ID, Kind.JOB)

    @cached_property
    def is_plain(self) -> bool:
        return self.kind is Kind.WORD and is_plain_word(self.text)

    @cached_property
    def is_filler(self) -> bool:
        return self.kind is Kind.WORD and is_filler(self.text)

    @property
    def could_be_id(self) -> bool:
        return self.is_id or bool(self.word and not self.is_filler)


def mark_backends(tokens: list[Token], keywords: Keywords) -> list[Token]:
    """Replace each backend's name, of one word or several, with one BACKEND token.

    An endpoint's name that follows it becomes one word.
    """
    marked, index = [], 0
    while index < len(tokens):
        found, length = tokens[index], 1
        if found.name == "backend":
            found = replace(found, kind=Kind.BACKEND, alias=keywords.require(found.text))
        following = tokens[index : index + _MOST_WORDS_IN_NAME]
        words = [*takewhile(lambda each: each.kind is Kind.WORD and len(each.text) < 65, following)]
        for count, last in enumerate(words, 1):
            name = " ".join(word.text for word in words[:count])
            if alias := keywords.alias(name):
                found, length = Token(Kind.BACKEND, name, alias=alias, end=last.end), count
        marked.append(found)
        index += length
        if found.alias and found.alias.placeholder:
            most = keywords.catalog.endpoint_names.most_words(found.alias.backend)
            following = tokens[index : index + 2 * most + 1]  # with punctuation among the words
            if name_tokens := _endpoint_name(found.alias, following, keywords):
                name = " ".join(token.text for token in name_tokens if token.word)
                marked.append(Token(Kind.WORD, name, name, end=name_tokens[-1].end))
                index += len(name_tokens)
    return marked


def _endpoint_name(alias: BackendAlias, tokens: list[Token], keywords: Keywords) -> list[Token]:
    """The most tokens, from the first, that spell the name of one of the backend's endpoints."""
    names = keywords.catalog.endpoint_names
    run = [*takewhile(lambda each: each.kind in (Kind.WORD, Kind.NOISE), tokens)]
    for count in range(len(run), 0, -1):
        name = " ".join(token.text for token in run[:count] if token.word)
        other = keywords.alias(name)
        if other and keywords.merge(alias, other):
            return []  # as in `runpod seedream` or `runpod stream`
        if names.called(alias.backend, name):
            return run[:count]
    if run:  # a new name of several words would never get as far as `checked_endpoint`
        names.note_if_unknown(alias.backend, run[0].text)
    return []


def meaningful(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.kind not in (Kind.NOISE, Kind.KEY)]


def first_warning(tokens: list[Token]) -> str:
    return next((token.warning for token in tokens if token.warning), "")


def option(tokens: list[Token], name: str) -> str:
    """The value of `name=…`, or an empty string."""
    given = [token for token in tokens if token.name == name]
    if any(token.raw[:1] in DOUBLE_QUOTES and token.raw for token in given):
        raise Mistake(f"The quote after {name}= is never closed.", hint=f'Write {name}="…".')
    values = {token.text for token in given}
    if len(values) > 1:
        raise Mistake(f"{name}= is given more than once.", hint="Keep one.")
    return values.pop() if values else ""


def check_typo(
    typo: Token, tokens: list[Token], keywords: Keywords, start: str, known: Iterable[str]
) -> None:
    """If a word is close to a backend, option or `known` word, offer the corrected command."""
    name, equals, value = typo.text.partition("=")
    backends = [alias.word for alias in keywords.aliases]
    if not (guess := nearest(name, OPTIONS if equals else [*backends, *known])):
        return
    words = [start]
    for token in tokens[:_MOST_WORDS_RETYPED]:
        if token is typo:
            words.append(f'{guess}="{echo(value) or "…"}"' if equals else guess)
        elif token.name:
            words.append(f'{token.name}="{echo(token.text)}"')
        elif (token.word and not (equals and token.quote)) or token.alias or token.is_id:
            words.append(echo(token.text))
    example = " ".join(words).strip() + (" …" if len(tokens) > _MOST_WORDS_RETYPED else "")
    if example in backends:
        example = keywords.require(example).example()
    noun = "backend" if guess in backends else "option" if equals or start else "command"
    cause = f'There is no {noun} called "{echo(name)}". Did you mean this?'
    raise Mistake(cause, example=example, hint=keywords.backends_hint)
