"""Reads `feed` and `queue`, which name a backend and perhaps one of its endpoints or models."""

from jobbot.commands.cleaning import echo
from jobbot.commands.keywords import Keywords
from jobbot.commands.resolving import checked_endpoint, endpoint_id
from jobbot.commands.tokens import Kind, Token, check_typo, mark_backends, option
from jobbot.core.commands import (
    BackendAlias,
    FeedCommand,
    ListFeeds,
    ShowQueue,
    StartFeed,
    StopFeeds,
)
from jobbot.core.errors import Mistake
from jobbot.core.feed import Source

_OFF = ("off", "stop")
_IGNORED = ("on", "of", "for", "from", "please", "all")


def feed(tokens: list[Token], keywords: Keywords) -> FeedCommand:
    rest = _without(tokens, _IGNORED)
    if not _without(rest, ("list",)):
        return ListFeeds()
    if len(named := _without(rest, _OFF)) < len(rest):
        # A feed can outlive its backend's key, and even its place in the configuration.
        if len(named) == 1 and named[0].word and not keywords.alias(named[0].text):
            return StopFeeds(Source(named[0].text.lower(), ""))
        return StopFeeds(_source("feed off", named, keywords, must_be_on=False))
    return StartFeed(_source("feed", rest, keywords))


def queue(tokens: list[Token], keywords: Keywords) -> ShowQueue:
    return ShowQueue(_source("queue", _without(tokens, _IGNORED), keywords))


def _without(tokens: list[Token], words: tuple[str, ...]) -> list[Token]:
    return [token for token in tokens if token.kind is not Kind.NOISE and token.word not in words]


def _source(
    command: str, typed: list[Token], keywords: Keywords, *, must_be_on: bool = True
) -> Source:
    """Read a backend and what follows it. The backend itself judges the scope later."""
    if not typed:
        return Source("", "")
    tokens = mark_backends(typed, keywords)
    first, *rest = tokens
    for token in tokens:
        is_known = token.alias or token.word or token.name == "endpoint"
        if not is_known or not first.alias:
            check_typo(token, tokens, keywords, command, ["off"])
            shown = token.text if token.word else token.name or token.kind.name.lower()
            raise Mistake(
                f'{command} does not know "{echo(shown)}".',
                example=f"{command} <backend>",
                hint=f"It takes a backend, then an endpoint or model. {keywords.backends_hint}",
            )
    assert first.alias
    alias = first.alias
    if rest and rest[0].alias and (merged := keywords.merge(alias, rest[0].alias)):
        alias, rest = merged, rest[1:]
    if must_be_on or set(keywords.with_fallback(alias)) & set(keywords.on):
        alias = keywords.usable(alias)[0]
    scope = option(rest, "endpoint") or " ".join(token.text for token in rest)
    return Source(alias.backend, _scope(alias, scope, keywords))


def _scope(alias: BackendAlias, typed: str, keywords: Keywords) -> str:
    typed = endpoint_id(alias.backend, typed, keywords)  # a name may hold a slash too
    # A model is kept whole, though a job's key may hold only its start, or none of it.
    is_model = not alias.endpoint and ("/" in typed or not alias.placeholder)
    return typed if is_model else checked_endpoint(alias, typed, keywords)
