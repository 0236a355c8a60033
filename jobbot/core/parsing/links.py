"""What a pasted URL says about a job. It is only ever read, never fetched."""

from urllib.parse import urlsplit, urlunsplit

from jobbot.core.commands import Catalog
from jobbot.core.errors import Mistake
from jobbot.core.parsing.cleaning import HIDDEN, echo, undo_autocorrect
from jobbot.core.snapshot import JobKey


def key_in_link(url: str, catalog: Catalog) -> JobKey | None:
    try:
        parts = urlsplit(undo_autocorrect(url if "://" in url else f"https://{url}"))
        if HIDDEN in parts.netloc + parts.path:
            return None
        return catalog.key_in_url(urlunsplit(parts._replace(fragment="")))
    except (ValueError, Mistake):
        return None


def key_submitted_to(url: str, job_id: str, catalog: Catalog) -> JobKey | None:
    """The job with this id, if `url` is where such jobs are submitted or asked about."""
    collection = url.partition("?")[0].rstrip("/")
    parent = collection.rpartition("/")[0]
    for guess in (collection, f"{collection}/requests", f"{parent}/status"):
        key = key_in_link(f"{guess}/{job_id}", catalog)
        if key and key.id == job_id:
            return key
    return None


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def unknown_link(url: str) -> Mistake:
    # Only the host is repeated, since any other part of a URL may be a secret.
    host = echo(host_of(url))
    return Mistake(
        f"That link{f' to {host}' if host else ''} is not the status URL of a job.",
        hint="Give the backend and the job id instead.",
    )
