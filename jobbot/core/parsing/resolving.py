"""A spelling, an endpoint and ids, each already told apart, to the jobs that they name."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from jobbot.core.commands import MOST_JOBS, Candidates, Catalog, Spelling, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.parsing.cleaning import HIDDEN, echo, hide_keys, visible
from jobbot.core.parsing.spellings import Spellings, form_of
from jobbot.core.snapshot import JobKey
from jobbot.core.text import one_line

LONGEST_LABEL = 100

_LONGEST_PART = 1000  # far above any real id or endpoint; bounds the search for keys in one
_SAMPLE_ID = "00000000-0000-4000-8000-000000000000"


def resolve(
    word: str, endpoint: str, job_ids: Sequence[str], catalog: Catalog, label: str = ""
) -> WatchJobs:
    """For callers that send parts. Ids are taken exactly as given."""
    spellings = Spellings(catalog)
    spelling = spellings.require(word.strip())
    jobs = named_jobs(spelling, endpoint, job_ids, spellings)
    return watch_of(jobs, label, streaming=spelling.streams)


def watch_of(jobs: Iterable[Candidates], label: str = "", *, streaming: bool = False) -> WatchJobs:
    distinct: dict[JobKey, Candidates] = {}
    given = list(jobs)
    named_ids = {job.id for job in given if job.named}
    for job in given:
        if job.named or job.id not in named_ids:
            distinct.setdefault(job.keys[0], job)
    check_count(len(distinct))
    if streaming and len(distinct) > 1:
        raise Mistake(
            f"A stream takes exactly one job id, and this has {len(distinct)}.",
            hint="Send one command for each.",
            field="job_ids",
        )
    return WatchJobs(tuple(distinct.values()), checked_label(label), streaming)


def named_jobs(
    spelling: Spelling, endpoint: str, job_ids: Sequence[str], spellings: Spellings
) -> list[Candidates]:
    choices = spellings.usable(spelling)
    job_ids = list(dict.fromkeys(job_ids))
    if spelling.placeholder and not endpoint:
        raise Mistake(
            f"The endpoint is missing: {spelling.word} needs one before the job id.",
            example=form_of(spelling, job_id=_example_id(job_ids, spellings)),
            field="endpoint",
        )
    endpoint = checked_endpoint(spelling, endpoint, spellings)
    example = form_of(spelling, endpoint)
    if not job_ids:
        raise Mistake("The job id is missing.", example=example, field="job_ids")
    check_count(len(job_ids))
    places = [
        (choice.backend, endpoint if choice.placeholder else choice.endpoint) for choice in choices
    ]
    jobs = []
    for job_id in job_ids:
        if not (keys := _keys(places, job_id, spellings.catalog)):
            raise bad_id(job_id, example)
        jobs.append(Candidates(keys))
    return jobs


def bare_jobs(job_ids: Sequence[str], spellings: Spellings, backend: str = "") -> list[Candidates]:
    """Each id wherever it could be asked about without more being said."""
    job_ids = list(dict.fromkeys(job_ids))
    check_count(len(job_ids))
    places = [
        (spelling.backend, spelling.endpoint)
        for spelling in spellings.all
        if spellings.is_on(spelling) and backend in ("", spelling.backend)
        if spelling.guessable and not spelling.placeholder and not spelling.streams
    ]
    jobs = []
    for job_id in job_ids:
        if keys := _keys(places, job_id, spellings.catalog):
            jobs.append(Candidates(keys, named=False))
        elif could_be_id(job_id, spellings):
            raise Mistake(
                "No backend here can find that job by its id alone.",
                example=spellings.form(echo(job_id)),
                hint=spellings.hint(),
            )
        else:
            raise bad_id(job_id, spellings.form())
    return jobs


def jobs_at(endpoint: str, job_ids: Sequence[str], spellings: Spellings) -> list[Candidates]:
    """Each id on every backend that could have such an endpoint, or else as a bare id."""
    places = [
        (spelling.backend, endpoint)
        for spelling in spellings.all
        if spellings.is_on(spelling) and spelling.guessable and spelling.placeholder
        if not _holds_key(endpoint)
    ]
    jobs = []
    for job_id in job_ids:
        keys = _keys(places, job_id, spellings.catalog)
        jobs += [Candidates(keys, named=len(keys) == 1)] if keys else bare_jobs([job_id], spellings)
    return jobs


def linked_job(key: JobKey, spellings: Spellings) -> Candidates:
    """A URL leaves no doubt about the backend, so no fallback stands in for one that is off."""
    spellings.usable(Spelling(key.backend, key.backend, summary=""))
    return Candidates((key,))


def could_be_id(job_id: str, spellings: Spellings) -> bool:
    """Whether any backend, on or off, has ids like this."""
    places = [(each.backend, each.endpoint) for each in spellings.all]
    # A placeholder without its brackets has the form of an endpoint.
    places += [(each.backend, each.placeholder.strip("<>")) for each in spellings.all]
    return bool(_keys(places, job_id, spellings.catalog))


def checked_endpoint(spelling: Spelling, endpoint: str, spellings: Spellings) -> str:
    """The endpoint in the form that job keys hold it."""
    if not endpoint or endpoint == spelling.endpoint:
        return spelling.endpoint
    if not spelling.placeholder:
        fixed = f"always means the endpoint {spelling.endpoint}" if spelling.endpoint else ""
        raise Mistake(
            f"{spelling.word} {fixed or 'has no endpoints'}.",
            hint="Leave the endpoint out.",
            field="endpoint",
        )
    if not _holds_key(endpoint):
        try:
            return spellings.catalog.key(spelling.backend, endpoint, _SAMPLE_ID).endpoint
        except Mistake as mistake:
            if mistake.field == "job_ids":  # only the sample was at fault
                return endpoint
    raise Mistake(
        f'"{echo(endpoint)}" is not a valid endpoint id for {spelling.word}.',
        example=form_of(spelling),
        field="endpoint",
    )


def checked_label(label: str) -> str:
    if len(label) <= _LONGEST_PART:
        label = one_line(hide_keys(visible(label)))
    if len(label) > LONGEST_LABEL:
        raise Mistake(
            f"A label may have at most {LONGEST_LABEL} characters, and this has {len(label):,}.",
            field="label",
        )
    return label


def check_count(jobs: int) -> None:
    if jobs > MOST_JOBS:
        raise Mistake(
            f"One watch takes at most {MOST_JOBS} job ids, and this has {jobs:,}.",
            hint="Split them into several.",
            field="job_ids",
        )


def bad_id(job_id: str, example: str) -> Mistake:
    if HIDDEN in echo(job_id):
        return Mistake(
            "That looks like a key, not a job id. It was not kept.",
            example=example,
            field="job_ids",
        )
    return Mistake(f'"{echo(job_id)}" is not a valid job id.', example=example, field="job_ids")


def _keys(places: list[tuple[str, str]], job_id: str, catalog: Catalog) -> tuple[JobKey, ...]:
    """The id's key at each (backend, endpoint) that accepts it."""
    keys = []
    if not _holds_key(job_id):
        for backend, endpoint in places:
            with suppress(Mistake):
                keys.append(catalog.key(backend, endpoint, job_id))
    return tuple(dict.fromkeys(keys))


def _holds_key(part: str) -> bool:
    return len(part) > _LONGEST_PART or HIDDEN in hide_keys(part)


def _example_id(job_ids: Sequence[str], spellings: Spellings) -> str:
    return echo(job_ids[0]) if job_ids and could_be_id(job_ids[0], spellings) else "<id>"
