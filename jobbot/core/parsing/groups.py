"""Decides which backend each word belongs with, where a text may name several."""

from dataclasses import dataclass, field

from jobbot.core.commands import Candidates, Spelling
from jobbot.core.parsing.links import host_of, key_submitted_to
from jobbot.core.parsing.resolving import bare_jobs, named_jobs
from jobbot.core.parsing.spellings import Spellings
from jobbot.core.parsing.tokens import Kind, Token
from jobbot.core.parsing.vocabulary import is_english


@dataclass
class Group:
    spelling: Spelling | None
    after: list[Token] = field(default_factory=list)  # what follows the backend's name
    before: list[Token] = field(default_factory=list)

    @property
    def tokens(self) -> list[Token]:
        return self.before + self.after


def by_backend(tokens: list[Token], spellings: Spellings) -> list[Group]:
    """Never empty. The spelling is None only where no backend is named at all."""
    leading, *groups = _split(tokens, spellings)
    if not groups:
        return [leading]
    if len(groups) > 1 and _has_id(leading.after) and not _has_id(groups[-1].after):
        # Each id comes before its backend.
        runs = [leading.after, *(group.after for group in groups)]
        return [Group(group.spelling, run) for group, run in zip(groups, runs, strict=False)]
    groups[0].before = leading.after
    return groups


def unnamed_jobs(job_ids: list[str], tokens: list[Token], spellings: Spellings) -> list[Candidates]:
    """Ids with no backend word, though a `curl` line beside them may show where they went."""
    url = next((token.text for token in tokens if token.kind is Kind.LINK), "")
    if url and job_ids:
        if key := key_submitted_to(url, job_ids[0], spellings.catalog):
            place = Spelling(key.backend, key.backend, summary="", endpoint=key.endpoint)
            return named_jobs(place, "", job_ids, spellings)
        for spelling in map(spellings.named, host_of(url).split(".")):
            if spelling and not spelling.placeholder:
                return named_jobs(spelling, "", job_ids, spellings)
    return bare_jobs(job_ids, spellings)


def _split(tokens: list[Token], spellings: Spellings) -> list[Group]:
    groups = [Group(None)]
    has_id = False
    for item in spellings.mark(tokens):
        last = groups[-1]
        if isinstance(item, Token):
            last.after.append(item)
            has_id = has_id or _has_id([item])
        elif last.spelling and not has_id and (merged := spellings.merge(last.spelling, item)):
            last.spelling = merged
        elif last.spelling and last.spelling.placeholder and not last.after:
            # People name their endpoints after what runs there.
            last.after.append(Token(Kind.WORD, item.endpoint or item.word))
        else:
            groups.append(Group(item))
            has_id = False
    if len(groups) > 2 and not has_id:
        # An afterthought, as in `seedream <id> on runpod`.
        earlier, final = groups[-2:]
        assert earlier.spelling and final.spelling
        if not _has_id(groups[0].after) and spellings.merge(earlier.spelling, final.spelling):
            groups.pop()
    return groups


def _has_id(tokens: list[Token]) -> bool:
    return any(
        token.kind in (Kind.ID, Kind.JOB) or (token.word and not is_english(token.text))
        for token in tokens
    )
