"""Turns a backend's name, an endpoint and ids, or a URL, into the keys of jobs."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit, urlunsplit

from jobbot.commands.cleaning import HIDDEN, echo, hide_keys, undo_autocorrect, visible
from jobbot.core.commands import MOST_JOBS, BackendAlias, Candidates, Catalog, WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.names import nearest, normalize
from jobbot.core.snapshot import JobKey
from jobbot.core.text import one_line

LONGEST_LABEL = 100

_LONGEST_PART = 1000  # far above any real id or endpoint; bounds the search for keys in one
_SAMPLE_ID = "00000000-0000-4000-8000-000000000000"
_SITE = re.compile(r"(?:www\.)?([\w-]+)\.(?:ai|com|io|cloud|run)")  # as in fal.ai


class Spellings:
    """Looks up the words that name backends, however they were typed."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.all = tuple(catalog.aliases)
        self.on = tuple(filter(self.is_on, self.all))
        self._exact = {alias.word.lower(): alias for alias in self.all}
        self._folded = {normalize(alias.word): alias for alias in reversed(self.all)}
        self._by_endpoint = {
            alias.endpoint: replace(alias, fallback="") for alias in self.all if alias.endpoint
        }

    def named(self, word: str) -> BackendAlias | None:
        # Exact forms first, since two spellings may differ only by an underscore.
        lower = word.lower()
        return (
            self._exact.get(lower)
            or self._exact.get(lower.replace("-", "_").replace(" ", "_"))
            or self._folded.get(normalize(word))
            or self._by_endpoint.get(lower)
            or self._exact.get(site[1] if (site := _SITE.fullmatch(lower)) else "")
        )

    def require(self, word: str) -> BackendAlias:
        if alias := self.named(word):
            return alias
        guess = nearest(word, self._exact)
        raise Mistake(
            f'There is no backend called "{echo(word)}".'
            + (f' Did you mean "{guess}"?' if guess else ""),
            hint=self.note_webhook(),
            field="backend",
        )

    def is_on(self, alias: BackendAlias) -> bool:
        return self.catalog.missing_variable(alias.backend) is None

    def with_fallback(self, alias: BackendAlias) -> list[BackendAlias]:
        fallback = self._exact.get(alias.fallback.lower())
        return [alias, fallback] if fallback else [alias]

    def usable(self, alias: BackendAlias) -> list[BackendAlias]:
        """Whichever of it and its fallback are on, best first. A Mistake if neither is."""
        choices = self.with_fallback(alias)
        if on := [choice for choice in choices if self.is_on(choice)]:
            return on
        missing = (self.catalog.missing_variable(choice.backend) or "" for choice in choices)
        raise Mistake(
            f"{alias.word} is off here, because {' or '.join(dict.fromkeys(missing))} "
            "has to be set first.",
            hint="Whoever runs jobbot can set that and restart it.",
            field="backend",
        )

    def merge(self, first: BackendAlias, second: BackendAlias) -> BackendAlias | None:
        """The one thing that two names mean together, as `stream seedream` does, or None."""
        for vendor, product in ((first, second), (second, first)):
            for choice in self.with_fallback(product):
                if choice.backend != vendor.backend:
                    continue
                if choice.endpoint == vendor.endpoint or not choice.endpoint:
                    return replace(vendor, streams=vendor.streams or choice.streams)
                if vendor.placeholder:
                    return replace(choice, streams=vendor.streams, fallback="")
        return None

    def note_webhook(self) -> str:
        words = sorted(alias.word for alias in self.on)
        return f"Backends here: {', '.join(words)}." if words else "No backend is on here."

    def form(self, job_id: str = "<id>") -> str:
        """A command to copy, for when nothing says which backend was meant."""
        return form_of((self.on or self.all)[0], job_id=job_id) if self.all else ""


def form_of(alias: BackendAlias, endpoint: str = "", job_id: str = "<id>") -> str:
    endpoint = (endpoint or alias.placeholder) if alias.placeholder else ""
    return " ".join(filter(None, [alias.word, endpoint, job_id]))


def resolve(
    word: str, endpoint: str, job_ids: Sequence[str], catalog: Catalog, label: str = ""
) -> WatchJobs:
    """Build a watch from separate fields, as the API gets them. Ids are taken exactly as given."""
    aliases = Spellings(catalog)
    alias = aliases.require(word.strip())
    jobs = named_jobs(alias, endpoint, job_ids, aliases)
    return watch_of(jobs, label, streaming=alias.streams)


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
    alias: BackendAlias, endpoint: str, job_ids: Sequence[str], aliases: Spellings
) -> list[Candidates]:
    choices = aliases.usable(alias)
    job_ids = list(dict.fromkeys(job_ids))
    if alias.placeholder and not endpoint:
        raise Mistake(
            f"The endpoint is missing: {alias.word} needs one before the job id.",
            example=form_of(alias, job_id=_example_id(job_ids, aliases)),
            field="endpoint",
        )
    endpoint = checked_endpoint(alias, endpoint, aliases)
    example = form_of(alias, endpoint)
    if not job_ids:
        raise Mistake("The job id is missing.", example=example, field="job_ids")
    check_count(len(job_ids))
    places = [
        (choice.backend, endpoint if choice.placeholder else choice.endpoint) for choice in choices
    ]
    jobs = []
    for job_id in job_ids:
        if not (keys := _keys(places, job_id, aliases.catalog)):
            raise bad_id(job_id, example)
        jobs.append(Candidates(keys))
    return jobs


def unnamed_jobs(
    job_ids: Sequence[str], endpoint: str, url: str, aliases: Spellings
) -> list[Candidates]:
    """Give each id a key on every backend that could have it, since none was named.

    An endpoint narrows the choice, and so does the URL that the job was submitted to.
    """
    check_count(len(job_ids))
    if url and job_ids and (alias := _submitted_to(url, job_ids[0], aliases)):
        return named_jobs(alias, "", job_ids, aliases)
    guessable = [each for each in aliases.on if each.guessable and not each.streams]
    takers = guessable if endpoint and not _holds_key(endpoint) else []
    at_endpoint = [(each.backend, endpoint) for each in takers if each.placeholder]
    anywhere = [(each.backend, each.endpoint) for each in guessable if not each.placeholder]
    jobs = []
    for job_id in job_ids:
        if keys := _keys(at_endpoint, job_id, aliases.catalog):
            jobs.append(Candidates(keys, named=len(keys) == 1))
        elif keys := _keys(anywhere, job_id, aliases.catalog):
            jobs.append(Candidates(keys, named=False))
        elif could_be_id(job_id, aliases):
            raise Mistake(
                "No backend here can find that job by its id alone.",
                example=aliases.form(echo(job_id)),
                hint=aliases.note_webhook(),
            )
        else:
            raise bad_id(job_id, aliases.form())
    return jobs


def _submitted_to(url: str, job_id: str, aliases: Spellings) -> BackendAlias | None:
    """The backend and endpoint that a `curl` line's URL belongs to."""
    collection = url.partition("?")[0].rstrip("/")
    for path in collection, f"{collection}/requests", f"{collection.rpartition('/')[0]}/status":
        key = key_in_link(f"{path}/{job_id}", aliases.catalog)
        if key and key.id == job_id:
            return BackendAlias(key.backend, key.backend, summary="", endpoint=key.endpoint)
    named = map(aliases.named, _host_of(url).split("."))
    return next((alias for alias in named if alias and not alias.placeholder), None)


def linked_job(key: JobKey, aliases: Spellings) -> Candidates:
    """The job that a URL names. Its backend must be on: a fallback would not have it."""
    aliases.usable(BackendAlias(key.backend, key.backend, summary=""))
    return Candidates((key,))


def key_in_link(url: str, catalog: Catalog) -> JobKey | None:
    """The job that a pasted URL names. The URL is never fetched."""
    try:
        parts = urlsplit(undo_autocorrect(url if "://" in url else f"https://{url}"))
        if HIDDEN in parts.netloc + parts.path:
            return None
        return catalog.key_in_url(urlunsplit(parts._replace(fragment="")))
    except (ValueError, Mistake):
        return None


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def unknown_link(url: str) -> Mistake:
    # Only the host is repeated, since any other part of a URL may be a secret.
    host = echo(_host_of(url))
    return Mistake(
        f"That link{f' to {host}' if host else ''} is not the status URL of a job.",
        hint="Give the backend and the job id instead.",
    )


def could_be_id(job_id: str, aliases: Spellings) -> bool:
    """Whether any backend, on or off, has ids like this."""
    places = [(each.backend, each.endpoint) for each in aliases.all]
    # A placeholder without its brackets has the form of an endpoint.
    places += [(each.backend, each.placeholder.strip("<>")) for each in aliases.all]
    return bool(_keys(places, job_id, aliases.catalog))


def checked_endpoint(alias: BackendAlias, endpoint: str, aliases: Spellings) -> str:
    """The endpoint in the form that job keys hold it."""
    if not endpoint or endpoint == alias.endpoint:
        return alias.endpoint
    if not alias.placeholder:
        fixed = f"always means the endpoint {alias.endpoint}" if alias.endpoint else ""
        raise Mistake(
            f"{alias.word} {fixed or 'has no endpoints'}.",
            hint="Leave the endpoint out.",
            field="endpoint",
        )
    if not _holds_key(endpoint):
        try:
            return aliases.catalog.key(alias.backend, endpoint, _SAMPLE_ID).endpoint
        except Mistake as mistake:
            if mistake.field == "job_ids":  # only the sample was at fault
                return endpoint
    raise Mistake(
        f'"{echo(endpoint)}" is not a valid endpoint id for {alias.word}.',
        example=form_of(alias),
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


def _example_id(job_ids: Sequence[str], aliases: Spellings) -> str:
    return echo(job_ids[0]) if job_ids and could_be_id(job_ids[0], aliases) else "<id>"
