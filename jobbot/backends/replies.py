"""Read the HTTP statuses and errors that mean the same at every backend."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from jobbot.backends.base import NO_SUCH_ID, Backend
from jobbot.backends.envelope import JobEnvelope
from jobbot.backends.extraction.ending import reason_in
from jobbot.backends.extraction.values import line, record, word
from jobbot.backends.wire import Reply, retry_after
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.snapshot import JobKey, State

E = TypeVar("E", bound=JobEnvelope)

ALREADY_ENDED = "The job had already ended."

_NO_SUCH_JOB = (404, 410)
_ID_REFUSED = (*_NO_SUCH_JOB, 400, 422)
_NAMES_A_JOB = re.compile(
    r"(?<![a-z])(job|task|prediction|generation|operation|run|id|uuid)(?![a-z])"
    rf"|request not found|{NO_SUCH_ID}",
    re.I,
)


def read_envelope(backend: Backend, reply: Reply, model: type[E], job: JobKey) -> E | None:
    """The reply to a poll of this job, or None if the backend does not know the job."""
    body = read_job(backend, reply)
    if body is None:
        return None
    envelope = model.read(body)
    require_same_job(job, envelope.id)
    return envelope


def read_job(backend: Backend, reply: Reply) -> Mapping[str, Any] | None:
    """The object in a successful reply, or None if the backend does not know the job."""
    body = read_json(backend, reply)
    if not isinstance(body, dict):
        raise TryLater(f"HTTP {reply.status} with JSON of an unexpected shape")
    if reply.status in _NO_SUCH_JOB:
        return None
    if reply.status >= 300:
        raise TryLater(complaint(reply))
    return body


def read_action(backend: Backend, reply: Reply) -> Any:
    """The body, if any, of the reply to a cancel or a retry. Raises GiveUp if it was declined."""
    if reply.status < 300 and not reply.body.strip():
        return None
    body = read_json(backend, reply)
    if reply.status in _NO_SUCH_JOB:
        raise GiveUp(f"{backend.title} does not know this job.")
    if reply.status >= 300:
        raise GiveUp(f"{backend.title} declined ({complaint(reply)}).")
    return body


def read_submission(backend: Backend, reply: Reply, id_name: str) -> JobKey:
    """The new job's key. Raises GiveUp for a refusal, and TryLater if the job may exist."""
    if 400 <= reply.status < 500 and reply.status not in (401, 402, 408, 429):
        try:
            reason = complaint(reply)
        except TryLater:  # a proxy's page, as for a body that is too large
            reason = f"HTTP {reply.status}"
        raise GiveUp(f"{backend.title} declined ({reason}).")
    job_id = record(read_json(backend, reply)).get(id_name)
    if reply.status >= 300 or not (isinstance(job_id, str) and backend.is_id(job_id)):
        raise TryLater(f"HTTP {reply.status} with no job id")
    return backend.key("", job_id)


def state_after_action(backend: Backend, reply: Reply, states: Mapping[str, State]) -> State | None:
    """The job's state, if the reply to a cancel or a retry gives one."""
    return states.get(word(JobEnvelope.read(read_action(backend, reply)).status))


def require_cancelled(backend: Backend, reply: Reply, states: Mapping[str, State]) -> None:
    """Raise GiveUp if a cancel was declined, or came after the job had ended another way."""
    state = state_after_action(backend, reply, states)
    if state and state.ended and state is not State.CANCELLED:
        raise GiveUp(ALREADY_ENDED)


def read_json(backend: Backend, reply: Reply) -> Any:
    """The reply's JSON. Raises TryLater for an outage, and NeedsAdmin for a refused key."""
    if reply.status >= 500 or reply.status in (408, 429):
        raise TryLater(f"HTTP {reply.status}", after=retry_after(reply.headers))
    if reply.status == 401:
        raise refused_key(backend)
    if reply.status == 402:
        raise no_balance(backend)
    body = reply.json()  # before looking at a 403 or a 404, which in HTML is a proxy's
    if reply.status == 403:
        raise refused_key(backend)
    return body


def require_unknown_job(backend: Backend, reply: Reply) -> None:
    """Check the reply to a probe that asked for a job that does not exist."""
    if not says_unknown_job(reply.status, read_json(backend, reply)):
        raise not_recognised(backend, complaint(reply))


def says_unknown_job(status: int, body: Any) -> bool:
    """Whether an error is about the job's id.

    A wrong base URL gets a 404 too, with any key. That one names no job, or quotes the path.
    """
    reason = reason_in(body)
    return status in _ID_REFUSED and "/" not in reason and bool(_NAMES_A_JOB.search(reason))


def not_recognised(backend: Backend, reply_in_brief: str) -> TryLater:
    return TryLater(f"a reply that may not be from {backend.title}'s API ({reply_in_brief})")


def refused_key(backend: Backend) -> NeedsAdmin:
    check = f"Check {backend.key_variable}."
    if not backend.secrets:
        fix = backend.how_to_sign_in or check
        return NeedsAdmin(f"{backend.title} asks for a key, and jobbot sends it none. {fix}")
    refused = "password or token" if backend.how_to_sign_in else "API key"
    return NeedsAdmin(f"{backend.title} refused the {refused}. {check}")


def no_balance(backend: Backend) -> NeedsAdmin:
    return NeedsAdmin(
        f"{backend.title} has no balance left for the key in {backend.key_variable}. "
        "Top up the account."
    )


def complaint(reply: Reply) -> str:
    """An error reply in one line: its status and the backend's reason."""
    reason = reason_in(reply.json())
    return f"HTTP {reply.status}: {reason}" if reason else f"HTTP {reply.status}"


def read_state(states: Mapping[str, State], value: Any) -> State:
    if state := states.get(word(value)):
        return state
    name = line(value, 40)
    raise TryLater(f'an unknown state, "{name}"' if name else "a reply with no state")


def require_same_job(job: JobKey, stated_id: Any) -> None:
    """Raise TryLater if the reply names another job, as one from a faulty cache or proxy can."""
    if stated_id not in (None, "") and str(stated_id).lower() != job.id.lower():
        raise TryLater("a reply about another job")
