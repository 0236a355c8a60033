"""Finds the jobs in a message that was not written as a command, such as a log line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from jobbot.core.commands import Candidates, Catalog, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.parsing.jobs import Group, by_backend, check_whole, first_link, job_ids
from jobbot.core.parsing.resolving import (
    Spellings,
    bare_jobs,
    check_count,
    could_be_id,
    jobs_at,
    linked_job,
    named_jobs,
    unnamed_jobs,
    watch_of,
)
from jobbot.core.parsing.tokens import Kind, Token, mark_backends, meaningful, tokenize
from jobbot.core.parsing.vocabulary import NOUNS, UUID, fold, is_plain_word, is_uuid

_UUID_WITHIN = re.compile(rf"(?<![a-z0-9]){UUID.pattern}(?![a-z0-9]|\.[a-z])", re.IGNORECASE)
_OTHER_KIND_OF_ID = re.compile(r"(trace|span|user|worker|session|correlation|commit|sha)(id)?")
# A count, time, size, version or date.
_QUANTITY = re.compile(r"v?[0-9]{1,4}(?:[-.:x][0-9]{1,4}){0,2}(?:[a-z%]{1,3}|T[0-9:.+Z-]+)?")


def find_jobs(text: str, catalog: Catalog) -> WatchJobs:
    """Watch every job that the message names, without streaming, since that drains a stream."""
    spellings = Spellings(catalog)
    groups = by_backend(mark_backends(list(_tokens(text, spellings)), spellings), spellings)
    if jobs := [job for group in groups for job in _jobs(group, spellings)]:
        return watch_of(jobs)
    raise Mistake(
        "There is no job id in that message.", example=spellings.form(), hint=spellings.hint()
    )


def _tokens(text: str, spellings: Spellings) -> Iterator[Token]:
    for outer in meaningful(tokenize(text, spellings)):
        # A log line in JSON may name its job in a sentence.
        for token in tokenize(outer.text, spellings) if outer.kind is Kind.REPLY else [outer]:
            # Unlike in a command, `backend=` may name something that we do not know.
            yield Token(Kind.WORD, token.text) if token.name == "backend" else token


def _jobs(group: Group, spellings: Spellings) -> list[Candidates]:
    spelling, endpoint = group.spelling, _endpoint(group)
    linked = [linked_job(token.key, spellings) for token in group.tokens if token.key]
    taken = {endpoint, *(job.id for job in linked)}
    found = {token.text: token for token in _ids(group, endpoint) if token.text not in taken}
    check_count(len(found))
    check_whole(list(found.values()))
    ids = [job_id for job_id in found if could_be_id(job_id, spellings)]
    if not ids:
        return linked
    if not spelling and endpoint:
        return linked + jobs_at(endpoint, ids, spellings)
    if not spelling or (spelling.streams and not endpoint):  # "stream" is also just a word
        return linked + unnamed_jobs(ids, first_link(group.tokens), spellings)
    has_public_endpoints = any(s.backend == spelling.backend and s.endpoint for s in spellings.all)
    if spelling.placeholder and not endpoint and has_public_endpoints:
        spellings.usable(spelling)
        return linked + bare_jobs(ids, spellings, spelling.backend)
    return linked + named_jobs(replace(spelling, streams=False), endpoint, ids, spellings)


def _endpoint(group: Group) -> str:
    """The endpoint that the message states, or the word after a backend that needs one."""
    stated = ""
    for token, following in pairwise([*group.tokens, Token(Kind.NOISE, "")]):
        if token.name == "endpoint":
            stated = stated or token.text
        elif token.word.startswith("endpointid="):
            stated = stated or token.text.partition("=")[2]
        elif token.word in ("endpoint", "endpointid") and not following.is_filler:
            stated = stated or (following.text if following.word else "")
    if not group.spelling:
        # With no backend named, "endpoint" may be just a word: "the endpoint returned <id>".
        return "" if is_plain_word(stated) or is_uuid(stated) else stated
    if not group.spelling.placeholder:
        return ""
    if stated or len(group.after) < 2:
        return stated
    first, second = group.after[:2]
    if not first.word or first.is_filler or is_uuid(first.text) or _QUANTITY.fullmatch(first.text):
        return ""
    # `runpod my-llm <id>` names an endpoint, and `RunPod returned <id>` does not.
    is_verb = first.text.isalpha() and first.text.endswith(("ed", "ing", "s"))
    return first.text if not first.is_plain or (second.is_id and not is_verb) else ""


def _ids(group: Group, endpoint: str) -> Iterator[Token]:
    """Certain ids wherever they are, and short ones right after a backend or a word like "job"."""
    tokens, previous = group.tokens, ""
    for at, token in enumerate(tokens):
        name = token.text.partition("=")[0] if "=" in token.text else previous
        if token.kind is Kind.ID:
            yield token
        elif token.word and not _OTHER_KIND_OF_ID.fullmatch(fold(name)):
            uuids = [Token(Kind.WORD, uuid) for uuid in _UUID_WITHIN.findall(token.text)]
            yield from uuids or ([token] if token.is_id else [])
            follows_backend = group.spelling and at == len(group.before)
            follows_noun = at and (tokens[at - 1].word in NOUNS or tokens[at - 1].text == endpoint)
            if _is_short(token) and token.text != endpoint and (follows_backend or follows_noun):
                run = [*takewhile(lambda t: _is_short(t) or t.word == "and", tokens[at : at + 999])]
                if any(each.word != "and" and not _QUANTITY.fullmatch(each.text) for each in run):
                    yield from job_ids(run)
        previous = previous if token.word == "id" else token.word


def _is_short(token: Token) -> bool:
    is_simple = re.fullmatch(r"[-\w.:+]{1,64}", token.text) and not _UUID_WITHIN.search(token.text)
    return bool(token.word and is_simple) and not token.is_plain and not token.is_id
