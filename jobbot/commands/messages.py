"""Finds the jobs in a message that was not written as a command, such as a log line.

It leaves out every word that is not about a job, and reads the rest as a command.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from jobbot.commands.jobs import Group, by_backend, jobs_in
from jobbot.commands.keywords import Keywords
from jobbot.commands.resolving import watch_of
from jobbot.commands.tokenizer import tokenize
from jobbot.commands.tokens import Kind, Token, first_warning, mark_backends, meaningful
from jobbot.commands.vocabulary import NOUNS, UUID, is_uuid
from jobbot.core.commands import Catalog, WatchJobs
from jobbot.core.errors import Mistake

_UUID_WITHIN = re.compile(rf"(?<![a-z0-9]){UUID.pattern}(?![a-z0-9]|\.[a-z])", re.IGNORECASE)
_OTHER_KIND_OF_ID = re.compile(r"\b(trace|span|user|worker|session|correlation|commit|sha)( ?id)?$")
# A count, duration, size or version.
_QUANTITY = re.compile(r"v?[0-9]{1,4}(?:[-.:x][0-9]{1,4}){0,2}[a-z%]{0,3}")


def find_jobs(text: str, catalog: Catalog) -> WatchJobs:
    """Watch every job that the message names, but never its stream, since reading empties it."""
    keywords = Keywords(catalog)
    tokens = mark_backends(list(_tokens(text, keywords)), keywords)
    groups = filter(None, (_as_command(each, keywords) for each in by_backend(tokens, keywords)))
    if jobs := [job for group in groups for job in jobs_in(group, keywords)]:
        return replace(watch_of(jobs), warning=first_warning(tokens))
    cause = "There is no job id in that message."
    raise Mistake(cause, example=keywords.example(), hint=keywords.backends_hint)


def _tokens(text: str, keywords: Keywords) -> Iterator[Token]:
    for outer in meaningful(tokenize(text, keywords)):
        # A log line in JSON may name its job in a sentence.
        for token in tokenize(outer.text, keywords) if outer.kind is Kind.REPLY else [outer]:
            # Unlike in a command, `backend=` may name something that we do not know.
            yield Token(Kind.WORD, token.text) if token.name == "backend" else token


def _as_command(group: Group, keywords: Keywords) -> Group | None:
    """The group with only its ids, links and endpoint. None if it has no id."""
    alias, endpoint = group.alias, _endpoint(group)
    if not (ids := [*_ids(group, endpoint)]):
        return None
    # A backend with public endpoints can be asked about an id that came with none.
    public = {each.backend for each in keywords.on if each.endpoint}
    if alias and alias.placeholder and not endpoint and (alias.streams or alias.backend in public):
        alias = None  # look for the ids as bare ones; "stream" is also just a word
    links = [token for token in group.before + group.after if token.kind is Kind.LINK]
    tokens = [Token(Kind.OPTION, endpoint, name="endpoint"), *ids, *links]
    return Group(alias and replace(alias, streams=False), tokens)


def _endpoint(group: Group) -> str:
    """The endpoint that the message states, or the word between a backend and its id."""
    if group.alias and not group.alias.placeholder:
        return ""
    previous = ""
    for token in group.before + group.after:
        if token.name == "endpoint" or token.word.startswith("endpointid="):
            return token.text.rpartition("=")[2]
        # "endpoint" may be just a word, as in "the endpoint returned <id>".
        if previous in ("endpoint", "endpointid") and _could_be_endpoint(token):
            return token.text
        previous = token.word
    first, second, *_ = [*group.after, *[Token(Kind.NOISE, "")] * 2]
    is_named = group.alias and _could_be_endpoint(first) and (second.is_id or not first.is_plain)
    return first.text if is_named else ""


def _could_be_endpoint(token: Token) -> bool:
    is_verb = token.text.isalpha() and token.text.endswith(("ed", "ing", "s"))
    is_other = token.is_filler or is_uuid(token.text) or _QUANTITY.fullmatch(token.text)
    return bool(token.word) and not is_verb and not is_other


def _ids(group: Group, endpoint: str) -> Iterator[Token]:
    """Certain ids wherever they are, and short ones listed after a backend or a word like "job"."""
    tokens = [*group.before, *([Token(Kind.WORD, "job")] if group.alias else []), *group.after]
    before, leads = "", False
    for is_short, same in groupby(
        tokens, lambda token: token.text != endpoint and _is_short(token)
    ):
        run = list(same)
        if is_short and leads and not _OTHER_KIND_OF_ID.search(before):
            listed = [token for token in run if not token.is_filler]
            yield from [] if all(_QUANTITY.fullmatch(token.text) for token in listed) else listed
        for token in run:
            name = token.word.partition("=")[0] if "=" in token.word else before
            if not token.word:
                yield from [token] if token.is_id else []
            elif token.text != endpoint and not _OTHER_KIND_OF_ID.search(name):
                ids = _UUID_WITHIN.findall(token.text) or ([token.text] if token.is_id else [])
                yield from (Token(Kind.ID, each, token.raw) for each in ids)
            before = f"{before.rpartition(' ')[2]} {token.word}"  # the last two words
            leads = token.word in NOUNS or bool(token.word and token.text == endpoint)


def _is_short(token: Token) -> bool:
    """Whether it could be part of a list of short ids."""
    is_short = re.fullmatch(r"[-\w.:+]{1,32}", token.text) and not (token.is_plain or token.is_id)
    return token.word == "and" or bool(token.word and is_short)
