"""Finds the jobs in a message that was never meant as a command."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from jobbot.core.commands import Candidates, Catalog, Spelling, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.parsing.grammar import check_length
from jobbot.core.parsing.groups import Group, by_backend, unnamed_jobs
from jobbot.core.parsing.resolving import (
    bare_jobs,
    check_count,
    could_be_id,
    jobs_at,
    linked_job,
    named_jobs,
    watch_of,
)
from jobbot.core.parsing.spellings import Spellings
from jobbot.core.parsing.tokens import Kind, Token, meaningful, tokenize
from jobbot.core.parsing.vocabulary import NOUNS, UUID, fold, is_english, is_filler, is_uuid

_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{12})[-\w]{16,64}", re.ASCII)
_UUID_WITHIN = re.compile(rf"(?<![a-z0-9]){UUID.pattern}(?![a-z0-9]|\.[a-z])", re.IGNORECASE)
_OTHER_KIND_OF_ID = re.compile(r"(trace|span|user|worker|session|correlation|commit|sha)(id)?")


def find_jobs(text: str, catalog: Catalog) -> WatchJobs:
    """Never streams: reading a stream drains it, so that takes a typed command."""
    check_length(text)
    spellings = Spellings(catalog)
    groups = by_backend(list(_tokens(text, spellings)), spellings)
    if jobs := [job for group in groups for job in _jobs(group, spellings)]:
        return watch_of(jobs)
    raise Mistake(
        "There is no job id in that message.", example=spellings.form(), hint=spellings.hint()
    )


def _tokens(text: str, spellings: Spellings) -> Iterator[Token]:
    for token in meaningful(tokenize(text, spellings.catalog)):
        if token.kind is Kind.REPLY:
            # A structured log line may hold its news in a sentence.
            inner = meaningful(tokenize(token.text, spellings.catalog))
            yield from (each for each in inner if each.name != "backend")
        elif token.name == "backend":
            yield Token(Kind.WORD, token.text)  # unlike in a command, it may name a stranger
        else:
            yield token


def _jobs(group: Group, spellings: Spellings) -> list[Candidates]:
    spelling, tokens = group.spelling, group.tokens
    endpoint = _endpoint(group)
    linked = [linked_job(token.key, spellings) for token in tokens if token.key]
    taken = {endpoint, *(job.id for job in linked)}
    found = [job_id for job_id in dict.fromkeys(_ids(group, endpoint)) if job_id not in taken]
    check_count(len(found))
    ids = [job_id for job_id in found if could_be_id(job_id, spellings)]
    if not ids:
        return linked
    if not spelling and endpoint:
        return linked + jobs_at(endpoint, ids, spellings)
    if not spelling or (spelling.streams and not endpoint):  # "stream" is also just a word
        return linked + unnamed_jobs(ids, tokens, spellings)
    return linked + _named(replace(spelling, streams=False), endpoint, ids, spellings)


def _named(
    spelling: Spelling, endpoint: str, ids: list[str], spellings: Spellings
) -> list[Candidates]:
    has_public_endpoints = any(
        other.backend == spelling.backend and other.endpoint for other in spellings.all
    )
    if spelling.placeholder and not endpoint and has_public_endpoints:
        spellings.usable(spelling)
        return bare_jobs(ids, spellings, spelling.backend)
    return named_jobs(spelling, endpoint, ids, spellings)


def _endpoint(group: Group) -> str:
    stated = _stated_endpoint(group.tokens)
    if not group.spelling:
        # With no backend named, "endpoint" may be just a word: "the endpoint returned <id>".
        return "" if is_english(stated) or is_uuid(stated) else stated
    return (stated or _endpoint_after_name(group)) if group.spelling.placeholder else ""


def _stated_endpoint(tokens: list[Token]) -> str:
    for token, following in pairwise([*tokens, Token(Kind.NOISE, "")]):
        name, _, value = token.text.partition("=")
        if token.name == "endpoint":
            return token.text
        if value and name.lower() == "endpoint_id":
            return value
        is_name = following.word and not is_filler(following.text)
        if token.word in ("endpoint", "endpointid") and is_name:
            return following.text
    return ""


def _endpoint_after_name(group: Group) -> str:
    if len(group.after) < 2:
        return ""
    first, second = group.after[:2]
    if not first.word or is_filler(first.text) or is_uuid(first.text):
        return ""
    before_id = second.kind is Kind.ID or is_uuid(second.text)
    return first.text if not is_english(first.text) or (before_id and _is_name(first)) else ""


def _is_name(token: Token) -> bool:
    """`runpod my-llm <id>` names an endpoint; `RunPod returned <id>` does not."""
    return not token.text.isalpha() or not (token.text.endswith(("ed", "ing", "s")))


def _ids(group: Group, endpoint: str) -> Iterator[str]:
    """Words are ids by their shape alone, or by a lesser one where an id is expected."""
    first = group.after[0] if group.spelling and group.after else None
    expected, previous = False, ""
    for token in group.tokens:
        expected = expected or token is first
        context = token.text.partition("=")[0] if "=" in token.text else previous
        if token.kind is Kind.ID:
            yield token.text
        elif not token.word or _OTHER_KIND_OF_ID.fullmatch(fold(context)):
            expected = False
        elif uuids := _UUID_WITHIN.findall(token.text):
            yield from uuids
        elif (len(token.text) <= 64 and _RANDOM.fullmatch(token.text)) or (
            expected and not is_english(token.text) and any(map(str.isdecimal, token.text))
        ):
            yield token.text
        else:
            expected = token.word in NOUNS or (expected and token.word == "and")
        expected = expected or (bool(endpoint) and token.text == endpoint)
        previous = previous if token.word == "id" else token.word
