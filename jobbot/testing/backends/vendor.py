"""The base class of each backend's stand-in, and the formats that several share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

from aiohttp import web
from aiohttp.typedefs import Handler

from jobbot.core.clock import Clock
from jobbot.core.snapshot import JobKey
from jobbot.testing.backends.job import Plan, StandInJob
from jobbot.testing.backends.scripted import Answer

JobReply = Callable[[web.Request, StandInJob], web.Response]


class Vendor(ABC):
    """Holds one backend's jobs, checks its key, and serves its routes."""

    api_key: str
    base_path = ""  # ends its base URL; set it if another stand-in has one of its routes
    default_endpoint = ""
    id_suffix = ""
    other_urls: ClassVar[Mapping[str, str]] = {}  # by variable: a second API's path, after the base
    # Starts a job that came over HTTP, given its id, if any, and fields of its plan.
    accept: Callable[[str | None, Mapping[str, Any]], StandInJob]

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.jobs: dict[tuple[str, str], StandInJob] = {}  # by endpoint and id
        self.refusing = False

    @abstractmethod
    def routes(self) -> list[web.RouteDef]:
        """Its routes, with paths relative to `base_path`. `{id}` and `{endpoint}` name a job."""

    @abstractmethod
    def refusal(self) -> web.Response:
        """The reply to a wrong key."""

    @abstractmethod
    def not_found(self) -> web.Response:
        """The reply about a job that it does not know."""

    def words(self, key: JobKey, plan: Plan) -> str:
        """What a person would type to watch the job."""
        return " ".join(filter(None, key))

    def carries_key(self, request: web.Request) -> bool:
        return request.headers.get("Authorization") == f"Bearer {self.api_key}"

    def poll_handler(self, reply: JobReply) -> Handler:
        """A handler that counts the poll, and serves the job's scripted reply if it has one."""

        async def handle(request: web.Request) -> web.StreamResponse:
            if job := self.named_in(request):
                job.count_poll()

            async def planned() -> web.Response:
                return reply(request, job) if job and self.remembers(job) else self.not_found()

            return await scripted_or(planned, request, job)

        return handle

    def action_handler(self, action: str, reply: JobReply) -> Handler:
        """A handler that records the action in the job's `actions`."""

        async def handle(request: web.Request) -> web.StreamResponse:
            if job := self.named_in(request):
                job.actions.append(action)
            return reply(request, job) if job and self.remembers(job) else self.not_found()

        return handle

    def guarded_routes(self) -> list[web.RouteDef]:
        """Its routes under `base_path`, each behind the check of the key."""
        return [
            web.route(route.method, self.base_path + route.path, self._guarded(route.handler))
            for route in self.routes()
        ]

    def _guarded(self, handler: Handler) -> Handler:
        async def check_key(request: web.Request) -> web.StreamResponse:
            if self.refusing or not self.carries_key(request):
                return self.refusal()
            return await handler(request)

        return check_key

    def remembers(self, job: StandInJob) -> bool:
        return not job.forgotten

    def remembered(self, endpoint: str = "") -> list[StandInJob]:
        """The endpoint's jobs that it still knows, oldest first."""
        return [j for j in self.jobs.values() if j.endpoint == endpoint and self.remembers(j)]

    def named_in(self, request: web.Request) -> StandInJob | None:
        """The job in the request's path, remembered or not."""
        return self.jobs.get((request.match_info.get("endpoint", ""), request.match_info["id"]))


async def scripted_or(
    planned: Answer, request: web.Request, job: StandInJob | None
) -> web.StreamResponse:
    scripted = job.next_scripted() if job else None
    return await (scripted.serve(request, planned) if scripted else planned())


def step_log(job: StandInJob, steps: int = 20) -> str:
    """The line that tqdm would print now. Empty unless the job runs towards a known end."""
    if job.progress is None:
        return ""
    done = int(job.progress * steps)
    return f"{done / steps:4.0%}|{'█' * done:{steps}}| {done}/{steps}"


def query_time(request: web.Request, name: str, default: float) -> float:
    """An ISO 8601 parameter, in seconds."""
    try:
        return datetime.fromisoformat(request.query[name]).timestamp()
    except KeyError:
        return default
    except ValueError:
        raise web.HTTPBadRequest(text=f"{name} is not an ISO 8601 time") from None


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
