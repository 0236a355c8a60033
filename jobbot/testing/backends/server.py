"""Serve every stand-in on one loopback port, and their result files on another."""

import random
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, Self, cast

from aiohttp import web
from aiohttp.typedefs import Handler

from jobbot.backends.base import Backend
from jobbot.backends.registry import BUILT_IN
from jobbot.core.clock import Clock
from jobbot.core.snapshot import JobKey
from jobbot.testing.backends.comfyui import ComfyUI
from jobbot.testing.backends.file_host import FileHost
from jobbot.testing.backends.job import Plan, StandInJob
from jobbot.testing.backends.runpod import ENDPOINT_LIST, RunPod
from jobbot.testing.backends.scripted import Scripted
from jobbot.testing.backends.vendor import Vendor

_HOST = "127.0.0.1"


def _stand_in_for(backend: type[Backend]) -> type[Vendor]:
    """Find a stand-in by its backend's file and class name, so that it needs no registering."""
    module = import_module(f"{__package__}.{backend.name}")
    return cast(type[Vendor], getattr(module, backend.__name__))


def _require_distinct_routes(vendors: dict[str, Vendor]) -> None:
    """The stand-ins share one port, where the first with a route would take another's requests."""
    owners: dict[tuple[str, str], str] = {}
    for name, vendor in vendors.items():
        for route in vendor.guarded_routes():
            if (owner := owners.setdefault((route.method, route.path), name)) != name:
                raise ValueError(f"{owner} already serves {route.path}: give {name} a base_path")


class BackendStandIns:
    """Runs the stand-ins in an `async with` block. Tests submit jobs and set faults here."""

    def __init__(self, clock: Clock) -> None:
        self.env: dict[str, str] = {}  # points the real bot here
        self.requests: list[tuple[str, str]] = []  # method and raw path, on both ports
        self.fault: Callable[[web.Request], Scripted | None] = lambda request: None
        self.accepted: list[StandInJob] = []  # the jobs that were submitted over HTTP
        self.accepted_plan = Plan(queued=1, running=5)  # what each of those does
        self._clock = clock
        self.files = FileHost()
        self._vendors = {backend.name: _stand_in_for(backend)(clock) for backend in BUILT_IN}
        _require_distinct_routes(self._vendors)
        for name, vendor in self._vendors.items():
            vendor.accept = partial(self._accept, name)
        self.runpod = cast(RunPod, self._vendors["runpod"])
        self.comfyui = cast(ComfyUI, self._vendors["comfyui"])
        self._ids = random.Random("job ids")  # the same on every run, as are the pictures
        self._servers = AsyncExitStack()

    async def __aenter__(self) -> Self:
        vendors = self._vendors.values()
        self.files.url = await self._serve(self.files.routes())
        url = await self._serve(route for vendor in vendors for route in vendor.guarded_routes())
        self.env["JOBBOT_MEDIA_ALLOW_HOSTS"] = _HOST
        for backend, vendor in zip(BUILT_IN, vendors, strict=True):
            self.env[backend.key_variable] = vendor.api_key
            self.env[backend.url_variable] = url + vendor.base_path
            for variable, path in vendor.other_urls.items():
                self.env[variable] = url + vendor.base_path + path
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._servers.aclose()

    def submit(
        self, backend: str, endpoint: str = "", plan: Plan | None = None, id: str | None = None
    ) -> StandInJob:
        vendor, plan = self._vendors[backend], plan or Plan()
        job_id = id or f"{uuid.UUID(int=self._ids.getrandbits(128), version=4)}{vendor.id_suffix}"
        key = JobKey(backend, endpoint or vendor.default_endpoint, job_id)
        job = StandInJob(key, vendor.words(key, plan), plan, self._clock, self.files)
        vendor.jobs[key.endpoint, key.id] = job
        return job

    def _accept(self, backend: str, id: str | None, fields: Mapping[str, Any]) -> StandInJob:
        self.accepted.append(self.submit(backend, "", replace(self.accepted_plan, **fields), id))
        return self.accepted[-1]

    def host(self, name: str, data: bytes, content_type: str = "application/octet-stream") -> str:
        return self.files.host(name, data, content_type)

    async def second_file_host(self) -> FileHost:
        """Start a file host with another host name. A bot needs `env` as it is afterwards."""
        files = FileHost()
        files.url = (await self._serve(files.routes())).replace(_HOST, "localhost")
        self.env["JOBBOT_MEDIA_ALLOW_HOSTS"] = f"{_HOST},localhost"
        return files

    def refuse_key(self, backend: str, refusing: bool = True) -> None:
        self._vendors[backend].refusing = refusing

    @property
    def workers(self) -> Mapping[str, int] | None:
        """What RunPod's health reports, such as {"throttled": 2}. None for a healthy endpoint."""
        return self.runpod.workers

    @workers.setter
    def workers(self, workers: Mapping[str, int] | None) -> None:
        self.runpod.workers = workers

    async def _serve(self, routes: Iterable[web.RouteDef]) -> str:
        @web.middleware
        async def record_and_fault(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path.endswith(ENDPOINT_LIST):  # every bot asks, whatever the test is about
                return await handler(request)
            self.requests.append((request.method, request.raw_path))
            if fault := self.fault(request):
                return await fault.serve(request, lambda: handler(request))
            return await handler(request)

        app = web.Application(middlewares=[record_and_fault])
        app.add_routes(routes)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        self._servers.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, _HOST, 0, backlog=1024).start()
        return f"http://{_HOST}:{runner.addresses[0][1]}"
