"""What every stand-in shares: its jobs, its key, and the chance to depart from the plan."""

from abc import ABC, abstractmethod
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.typedefs import Handler

from jobbot.core.clock import Clock
from jobbot.core.snapshot import JobKey
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.backends.plan import Plan
from jobbot.testing.backends.scripted import Answer


class Vendor(ABC):
    name: str
    key_variable: str
    url_variable: str
    api_key: str
    base_path = ""
    default_endpoint = ""
    id_suffix = ""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.jobs: dict[tuple[str, str], StandInJob] = {}  # by endpoint and id
        self.refusing = False

    @abstractmethod
    def routes(self) -> list[web.RouteDef]:
        """Paths are relative to `base_path`."""

    @abstractmethod
    def refusal(self) -> web.Response:
        """The reply to a wrong key."""

    def words(self, key: JobKey, plan: Plan) -> str:
        return f"{self.name} {key.id}"

    def carries_key(self, request: web.Request) -> bool:
        return request.headers.get("Authorization") == f"Bearer {self.api_key}"

    def guarded_routes(self) -> list[web.RouteDef]:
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

    def named_in(self, request: web.Request) -> StandInJob | None:
        """The job in the request's path, remembered or not."""
        return self.jobs.get((request.match_info.get("endpoint", ""), request.match_info["id"]))


async def answer(request: web.Request, job: StandInJob | None, truth: Answer) -> web.StreamResponse:
    scripted = job.next_scripted() if job else None
    return await (scripted.serve(request, truth) if scripted else truth())


def step_log(job: StandInJob, steps: int = 20) -> str:
    """The line that tqdm would print now. Empty unless the job runs towards a known end."""
    if job.progress is None:
        return ""
    done = int(job.progress * steps)
    return f"{done / steps:4.0%}|{'█' * done:{steps}}| {done}/{steps}"


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
