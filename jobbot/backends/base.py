"""The base class of every backend, and a protocol for each ability that only some have."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable
from urllib.parse import unquote, urlsplit

from jobbot.backends.values import JobList, Progressed, QueueChanged, QueueReport, Submission
from jobbot.backends.variables import Credentials, read_api_key, read_base_url
from jobbot.backends.wire import Exchange, Request
from jobbot.core.commands import BackendAlias
from jobbot.core.errors import Mistake
from jobbot.core.snapshot import JobKey, Snapshot, Stream, StreamRead

LONGEST_ID = 200
NO_SUCH_ID = "00000000-0000-4000-8000-000000000000"


@dataclass(frozen=True)
class Limits:
    """The request rate and concurrency that jobbot allows itself on one endpoint."""

    per_second: float = 10
    at_once: int = 8
    burst: int = 1  # more only where the vendor counts over a longer time than a second


class Backend(ABC):
    """Builds the requests for one service and reads its replies, without doing any I/O.

    A method that returns an `Exchange` raises TryLater or NeedsAdmin when a reply says nothing
    about the job.
    """

    name: str  # in job keys
    title: str  # in messages
    key_variable: str  # the variable that turns it on
    limits = Limits()
    retention = ""  # one sentence on when it forgets a job, if that is known

    aliases: Sequence[BackendAlias] = ()
    url_variable = ""  # the variable that overrides `default_url`
    default_url = ""
    api_url_variable = ""  # the same two for a second base, where the vendor has one for lists
    default_api_url = ""
    how_to_sign_in = (
        ""  # a sentence for a server that has no key of its own, but may sit behind one
    )
    id_shape = re.compile(r"[\w-]+(?:[.:][\w-]+)*", re.ASCII)  # nothing that alters a path
    job_path: re.Pattern[str] | None = None  # what follows the base in a job's URLs
    hook_id_paths: Sequence[str] = ("job_id", "task_id", "id")  # dotted, tried in order

    def __init__(self, api_key: str = "", base_url: str = "", api_url: str = "") -> None:
        self.api_key = api_key
        self.base_url = base_url or self.default_url
        # A key that was given for another server must not reach the vendor's.
        self.api_url = api_url or (
            self.default_api_url if self.base_url == self.default_url else ""
        )
        self.credentials = Credentials()

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        api_url = cls.api_url_variable and read_base_url(env, cls.api_url_variable)
        key = read_api_key(env, cls.key_variable)
        return cls(key, read_base_url(env, cls.url_variable), api_url)

    @property
    def is_on(self) -> bool:
        return bool(self.api_key)

    @property
    def secrets(self) -> Sequence[str]:
        """Its key, in every form that must stay out of messages and logs."""
        return tuple(filter(None, (self.api_key, *self.credentials.secrets)))

    @property
    def jobs_page(self) -> str:
        """Where a person can see the account's jobs, if that is known."""
        return ""

    @property
    def default_headers(self) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"}

    @property
    def headers(self) -> Mapping[str, str]:
        """The headers of every request under the base URL."""
        return {**self.default_headers, **self.credentials.headers}

    def build_request(self, method: str, path: str, body: Any = None) -> Request:
        """A request for a path under the base URL. A body is sent as JSON."""
        url = f"{self.base_url}{path}"
        if body is None:
            return Request(method, url, self.headers)
        headers = {**self.headers, "Content-Type": "application/json"}
        return Request(method, url, headers, json.dumps(body).encode())

    def build_api_request(self, path: str) -> Request:
        """A GET under the second base. It has the base URL's credentials only on the same host."""
        same_host = urlsplit(self.api_url)[:2] == urlsplit(self.base_url)[:2]
        headers = self.headers if same_host else self.default_headers
        return Request("GET", f"{self.api_url}{path}", headers)

    @abstractmethod
    def poll(self, job: JobKey) -> Exchange[Snapshot | None]:
        """The job as it is now, or None if the backend does not know it."""

    @abstractmethod
    def probe(self) -> Exchange[None]:
        """Try the key with a harmless request.

        Returns only on a reply that is recognisably this backend's. Raises NeedsAdmin if the key
        is refused, and TryLater, with the reason, for any other reply.
        """

    def retention_of(self, job: JobKey) -> str:
        """One sentence on when it forgets this job, if that is known."""
        return self.retention

    def key(self, endpoint: str, job_id: str) -> JobKey:
        """The job's key in its canonical form. Raises Mistake for a malformed part."""
        if endpoint:
            raise Mistake(f"{self.title} has no endpoints: give the id alone.", field="endpoint")
        return JobKey(self.name, "", self.checked(job_id, "job id", field="job_ids"))

    def checked(self, part: str, noun: str, *, field: str) -> str:
        """Return a valid id or endpoint. A Mistake never quotes it: it may be a pasted key."""
        if not part:
            raise Mistake(f"The {noun} is missing.", field=field)
        if len(part) > LONGEST_ID:
            raise Mistake(f"That {noun} is over {LONGEST_ID} characters long.", field=field)
        if not self.id_shape.fullmatch(part):
            raise Mistake(
                f"That is not a valid {noun} for {self.title}.",
                hint="Expected letters, digits, hyphens and underscores.",
                field=field,
            )
        return part

    def key_in_url(self, url: str) -> JobKey | None:
        """The job named by a pasted URL, which is on the vendor's host or the configured one."""
        try:
            pasted = urlsplit(url)
        except ValueError:
            return None
        for base in map(urlsplit, (self.base_url, self.default_url)):
            if pasted.netloc.lower() == base.netloc.lower() and pasted.path.startswith(base.path):
                key = self.key_in_path(pasted.path.removeprefix(base.path))
                if key:
                    return key
        return None

    def is_under_base(self, url: str) -> bool:
        return bool(self.base_url) and url.lower().startswith(f"{self.base_url.lower()}/")

    def key_in_path(self, path: str) -> JobKey | None:
        match = self.job_path and self.job_path.fullmatch(path.rstrip("/"))
        if not match:
            return None
        try:
            return self.key(match.groupdict().get("endpoint", ""), unquote(match["id"]))
        except Mistake:
            return None

    def hook_job_id(self, body: Any) -> str | None:
        """The id in a webhook's body, if it holds a well-formed one."""
        for path in self.hook_id_paths:
            value = body
            for name in path.split("."):
                value = value.get(name) if isinstance(value, dict) else None
            job_id = str(value) if type(value) in (str, int) else ""
            if self.is_id(job_id):
                return job_id
        return None

    def is_id(self, text: str) -> bool:
        return len(text) <= LONGEST_ID and bool(self.id_shape.fullmatch(text))


@runtime_checkable
class PollsMany(Protocol):
    """Can poll up to `batch_size` jobs in one exchange."""

    batch_size: int

    def poll_many(self, jobs: Sequence[JobKey]) -> Exchange[Mapping[JobKey, Snapshot | None]]:
        """Poll the jobs. One whose entry is unreadable is left out, and the rest still count."""


@runtime_checkable
class Streams(Protocol):
    """Can read a job's output while it is being written."""

    def read_stream(self, job: JobKey, stream: Stream) -> Exchange[StreamRead]:
        """Take the chunks that follow those in `stream`.

        The backend deletes them, so this must not fail once it has any.
        """


@runtime_checkable
class Cancels(Protocol):
    """Can cancel a job."""

    def cancel(self, job: JobKey) -> Exchange[None]:
        """Raises GiveUp if the backend declines."""


@runtime_checkable
class Retries(Protocol):
    """Can queue a failed job again under the same id."""

    def retry(self, job: JobKey) -> Exchange[None]:
        """Raises GiveUp if the backend declines."""


@runtime_checkable
class ExplainsWaits(Protocol):
    """Can say why jobs are still queued."""

    def explain_wait(self, endpoint: str) -> Exchange[str]:
        """One sentence on why this endpoint's jobs sit in the queue; empty if it cannot tell."""


@runtime_checkable
class ExplainsPolls(Protocol):
    """Can show how it read a reply, for `jobbot status --explain`."""

    def poll_aloud(self, job: JobKey, say: Callable[[str], None]) -> Exchange[Snapshot | None]:
        """Poll the job, and after each reply pass `say` the reasons for how it was read."""


@runtime_checkable
class HostsOutputs(Protocol):
    """Serves result files itself, perhaps from a private address."""

    def download_headers(self, url: str) -> Mapping[str, str] | None:
        """The headers to download this URL with, or None if it is not one of its files."""


@runtime_checkable
class Lists(Protocol):
    """Can list jobs that nobody reported. A scope says which: an endpoint, a model, or all."""

    list_limits: Limits  # for one scope's requests

    def scope(self, text: str) -> str:
        """The scope that a person typed, in its canonical form. Raises Mistake."""

    def list_jobs(
        self, scope: str, since: float, known: Container[JobKey] = ()
    ) -> Exchange[JobList]:
        """The scope's jobs, but for those that the backend dates before `since`.

        `known` holds the keys that earlier lists gave. They are listed without their snapshots,
        and a backend may stop reading back at one, so pass none while an older job is still needed.
        Raises GiveUp if the backend has no such list, or its reply is not understood.
        """


@runtime_checkable
class ShowsQueue(Protocol):
    """Can say what is running and waiting."""

    def scope(self, text: str) -> str:
        """The scope that a person typed, in its canonical form. Raises Mistake."""

    def read_queue(self, scope: str) -> Exchange[QueueReport]:
        """Raises GiveUp if the backend has no such queue, or its reply is not understood."""


@runtime_checkable
class NamesEndpoints(Protocol):
    """Can list the names that an account gave its endpoints."""

    def endpoint_names(self) -> Exchange[Mapping[str, str]]:
        """The names by endpoint id. Raises GiveUp if the key may not list them."""


@runtime_checkable
class RunsAgain(Protocol):
    """Can submit an ended job's input as a new job."""

    costs_money: bool

    @property
    def jobs_page(self) -> str:
        """Where a person can look for a job whose submission got no answer."""

    def prepare_again(
        self, job: JobKey, new_id: str, seed: int | None, kept: str = ""
    ) -> Exchange[Submission]:
        """Read the job's input and give it the seed, or leave it unchanged for None.

        Submits nothing. `new_id` is a fresh UUID, and `kept` is what `read_inputs` gave.
        Raises GiveUp, with the reason, if the job cannot be run again.
        """

    def submit(self, submission: Submission) -> Exchange[JobKey]:
        """Send one request, and return the new job's key.

        After a TryLater that is not `unsent`, the job may exist. After any other error it does not.
        """


@runtime_checkable
class LosesInputs(Protocol):
    """Forgets its unfinished jobs in a restart, so their inputs must be kept to run them again."""

    def read_inputs(self, jobs: Sequence[JobKey]) -> Exchange[Mapping[JobKey, str]]:
        """The unfinished jobs' inputs, but for any that is too large or seems to hold a secret."""


@runtime_checkable
class HasSocket(Protocol):
    """Has a WebSocket that hints at changes sooner than a poll finds them."""

    def socket_request(self) -> Request:
        """The socket's ws:// or wss:// URL, and the headers to open it with."""

    def read_frame(self, text: str) -> QueueChanged | Progressed | None:
        """What a text frame says. None for any frame that is of no use."""
