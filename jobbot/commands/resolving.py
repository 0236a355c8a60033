"""Turns a backend's name, an endpoint and ids into the keys of jobs, and checks each part."""

from collections.abc import Sequence
from contextlib import suppress

from jobbot.commands.cleaning import HIDDEN, echo, hide_keys, host_of, visible
from jobbot.commands.keywords import Keywords
from jobbot.core.commands import MOST_JOBS, BackendAlias, Candidates, Catalog, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.snapshot import JobKey
from jobbot.core.text import one_line

LONGEST_LABEL = 100
_LONGEST_PART = 1000  # far above any real id or endpoint; bounds the search for keys in one
_MOST_CHOICES = 10
_SAMPLE_ID = "00000000-0000-4000-8000-000000000000"


def resolve(
    word: str, endpoint: str, job_ids: Sequence[str], catalog: Catalog, label: str = ""
) -> WatchJobs:
    """Build a watch from separate fields, as the API gets them. Ids are taken exactly as given."""
    keywords = Keywords(catalog)
    alias = keywords.require(word.strip())
    jobs = named_jobs(alias, endpoint, list(dict.fromkeys(job_ids)), keywords)
    return watch_of(jobs, label, streaming=alias.streams)


def watch_of(jobs: list[Candidates], label: str = "", *, streaming: bool = False) -> WatchJobs:
    """Build a watch that has each job once. An id given with its backend replaces a bare one."""
    distinct: dict[JobKey, Candidates] = {}
    named_ids = {job.id for job in jobs if job.named}
    for job in jobs:
        if job.named or job.id not in named_ids:
            distinct.setdefault(job.keys[0], job)
    _check_count(len(distinct))
    if streaming and len(distinct) > 1:
        cause = f"A stream takes exactly one job id, and this has {len(distinct)}."
        raise Mistake(cause, hint="Send one command for each.", field="job_ids")
    return WatchJobs(tuple(distinct.values()), checked_label(label), streaming)


def named_jobs(
    alias: BackendAlias, endpoint: str, job_ids: list[str], keywords: Keywords
) -> list[Candidates]:
    """Give each id a key on the named backend and on its fallback."""
    choices = keywords.usable(alias)
    if alias.placeholder and not endpoint:
        cause = f"The endpoint is missing: {alias.word} needs one before the job id."
        raise Mistake(cause, example=alias.example("", *map(echo, job_ids[:1])), field="endpoint")
    endpoint = checked_endpoint(alias, endpoint, keywords)
    if not job_ids:
        hint = f"The order is: {alias.example()}" if alias.placeholder else ""
        example = alias.example(endpoint)
        raise Mistake("The job id is missing.", example=example, hint=hint, field="job_ids")
    _check_count(len(job_ids))
    places = [(each.backend, endpoint if each.placeholder else each.endpoint) for each in choices]
    jobs = []
    for job_id in job_ids:
        if not (keys := _keys(places, job_id, keywords)):
            raise _bad_id(job_id, alias.example(endpoint))
        jobs.append(Candidates(keys))
    return jobs


def unnamed_jobs(job_ids: list[str], endpoint: str, keywords: Keywords) -> list[Candidates]:
    """Give each id a key on every backend that could have it. An endpoint narrows the choice."""
    _check_count(len(job_ids))
    aliases = [each for each in keywords.on if each.guessable and not each.streams]
    at_endpoint = [(each.backend, endpoint) for each in aliases if each.placeholder and endpoint]
    if named := _one_named("", endpoint, keywords):
        at_endpoint = [named]
    anywhere = [(each.backend, each.endpoint) for each in aliases if not each.placeholder]
    jobs = []
    for job_id in job_ids:
        if not _holds_key(endpoint) and (keys := _keys(at_endpoint, job_id, keywords)):
            jobs.append(Candidates(keys, named=len(keys) == 1))
        elif keys := _keys(anywhere, job_id, keywords):
            jobs.append(Candidates(keys, named=False))
        else:
            example = keywords.example(echo(checked_id(job_id, keywords.example(), keywords)))
            cause = "No backend here can find that job by its id alone."
            raise Mistake(cause, example=example, hint=keywords.backends_hint)
    return jobs


def submitted_to(url: str, job_id: str, keywords: Keywords) -> BackendAlias | None:
    """The backend and endpoint that a `curl` line's URL belongs to."""
    collection = url.partition("?")[0].rstrip("/")
    for path in collection, f"{collection}/requests", f"{collection.rpartition('/')[0]}/status":
        if (key := keywords.key_in_link(f"{path}/{job_id}")) and key.id == job_id:
            return BackendAlias(key.backend, key.backend, summary="", endpoint=key.endpoint)
    named = map(keywords.alias, host_of(url).split("."))
    return next((alias for alias in named if alias and not alias.placeholder), None)


def checked_id(job_id: str, example: str, keywords: Keywords) -> str:
    """Return the id if any backend, on or off, has ids like it."""
    # A placeholder without its brackets has the form of an endpoint.
    places = [(a.backend, a.endpoint or a.placeholder.strip("<>")) for a in keywords.aliases]
    if not _keys(places, job_id, keywords):
        raise _bad_id(job_id, example)
    return job_id


def checked_endpoint(alias: BackendAlias, endpoint: str, keywords: Keywords) -> str:
    """Return the endpoint, given by id or by name, in the form that job keys hold it."""
    if not endpoint or endpoint == alias.endpoint:
        return alias.endpoint
    if not alias.placeholder:
        why = (
            f"always means the endpoint {alias.endpoint}" if alias.endpoint else "has no endpoints"
        )
        raise Mistake(f"{alias.word} {why}.", hint="Leave the endpoint out.", field="endpoint")
    endpoint = endpoint_id(alias.backend, endpoint, keywords)
    if not _holds_key(endpoint):
        try:
            return keywords.catalog.key(alias.backend, endpoint, _SAMPLE_ID).endpoint
        except Mistake as mistake:
            if mistake.field == "job_ids":  # only the sample was at fault
                return endpoint
    cause = f'"{echo(endpoint)}" is not a valid endpoint id for {alias.word}.'
    raise Mistake(cause, example=alias.example(), field="endpoint")


def endpoint_id(backend: str, word: str, keywords: Keywords) -> str:
    """The id of the endpoint with this name, or else the word. An empty `backend` is any."""
    named = _one_named(backend, word, keywords)
    return named[1] if named else word


def named_endpoints(backend: str, word: str, keywords: Keywords) -> list[tuple[str, str]]:
    """The backend and id of each endpoint with this name. An id or an alias of one is no name."""
    alias = keywords.alias(word)
    if (
        not word
        or _holds_key(word)
        or (alias and alias.endpoint and backend in ("", alias.backend))
    ):
        return []
    return keywords.catalog.endpoint_names.meant_by(backend, word)


def _one_named(backend: str, word: str, keywords: Keywords) -> tuple[str, str] | None:
    places = named_endpoints(backend, word, keywords)
    if len(places) > 1:
        choices = " or ".join(" ".join(place) for place in places[:_MOST_CHOICES])
        cause = f'{len(places)} endpoints are called "{echo(word)}". Do you mean {choices}?'
        raise Mistake(cause, hint="Give its id in place of the name.", field="endpoint")
    return places[0] if places else None


def checked_label(label: str) -> str:
    """Return the label on one line, with any pasted key hidden."""
    if len(label) <= _LONGEST_PART:
        label = one_line(hide_keys(visible(label)))
    if len(label) > LONGEST_LABEL:
        cause = f"A label may have at most {LONGEST_LABEL} characters, and this has {len(label):,}."
        raise Mistake(cause, field="label")
    return label


def _check_count(jobs: int) -> None:
    if jobs > MOST_JOBS:
        cause = f"One watch takes at most {MOST_JOBS} job ids, and this has {jobs:,}."
        raise Mistake(cause, hint="Split them into several.", field="job_ids")


def _bad_id(job_id: str, example: str) -> Mistake:
    cause = f'"{echo(job_id)}" is not a valid job id.'
    if HIDDEN in cause:
        cause = "That looks like a key, not a job id. It was not kept."
    return Mistake(cause, example=example, field="job_ids")


def _keys(places: list[tuple[str, str]], job_id: str, keywords: Keywords) -> tuple[JobKey, ...]:
    """The id's key at each (backend, endpoint) that accepts it."""
    keys = []
    if places and not _holds_key(job_id):
        for backend, endpoint in places:
            with suppress(Mistake):
                keys.append(keywords.catalog.key(backend, endpoint, job_id))
    return tuple(dict.fromkeys(keys))


def _holds_key(part: str) -> bool:
    return len(part) > _LONGEST_PART or HIDDEN in hide_keys(part)
