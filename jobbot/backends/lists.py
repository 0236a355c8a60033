"""Reads the replies to requests for lists, which mean the same at every backend."""

from collections.abc import Iterable, Mapping
from typing import Any

from jobbot.backends import replies
from jobbot.backends.base import Backend
from jobbot.backends.extraction.values import record
from jobbot.backends.values import MOST_LISTED, JobList, ListedJob
from jobbot.backends.wire import Reply
from jobbot.core.errors import GiveUp

PAGE_SIZE = 100
MOST_PAGES = MOST_LISTED // PAGE_SIZE


def read_body(backend: Backend, reply: Reply, subject: str) -> Any:
    """The JSON of a successful reply. `subject` is what was asked for: "list of jobs"."""
    body = replies.read_json(backend, reply)
    if reply.status >= 300:
        raise GiveUp(f"{backend.title} gave no {subject} ({replies.complaint(reply)}).")
    return body


def read_entries(backend: Backend, entries: Any, id_name: str) -> list[Mapping[str, Any]]:
    """The entries that name a job. Raises GiveUp unless it is a list in which some do, or empty."""
    if isinstance(entries, list):
        named = [each for each in entries if _is_id(backend, record(each).get(id_name))]
        if named or not entries:
            return named
    raise not_understood(backend, "list of jobs")


def not_understood(backend: Backend, subject: str) -> GiveUp:
    return GiveUp(f"{backend.title} sent a {subject} in a form that jobbot does not understand.")


def oldest_first(newest_first: Iterable[ListedJob], *, is_cut: bool = False) -> JobList:
    """Each job once, since a list that grows while it is read repeats some on its next page."""
    jobs = list({job.key: job for job in newest_first}.values())
    return JobList(tuple(reversed(jobs[:MOST_LISTED])), is_cut or len(jobs) > MOST_LISTED)


def _is_id(backend: Backend, value: Any) -> bool:
    return isinstance(value, str) and backend.is_id(value)
