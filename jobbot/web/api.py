"""Serves /api/v1/watches, through which scripts start, read and stop watches."""

from dataclasses import replace
from functools import partial
from typing import NoReturn

from aiohttp import web

from jobbot.backends.registry import Backends
from jobbot.commands import parse, resolve
from jobbot.commands.resolving import checked_label
from jobbot.core.addresses import Directory
from jobbot.core.commands import WatchJobs
from jobbot.core.errors import Mistake
from jobbot.core.secrets import Scrubber
from jobbot.core.watch import Asker
from jobbot.net.name_refresher import NameRefresher
from jobbot.tracker import Tracker
from jobbot.web import openapi
from jobbot.web.schemas import WatchDetails, WatchRequest, WatchView
from jobbot.web.server import LARGEST_BODY, Guard, HttpError, read_json, validated


class Api:
    """The API's routes."""

    def __init__(
        self,
        tracker: Tracker,
        backends: Backends,
        names: NameRefresher,
        directory: Directory,
        scrubber: Scrubber,
    ) -> None:
        self._tracker, self._backends, self._scrubber = tracker, backends, scrubber
        self._names, self._directory = names, directory

    def routes(self, token: str) -> list[web.RouteDef]:
        guard = Guard(token, "JOBBOT_API_TOKEN", "Authorization", _bearer)
        document = openapi.serve if token else guard.around(openapi.serve)
        return [
            web.post("/api/v1/watches", guard.around(self._create)),
            web.get("/api/v1/watches/{id}", guard.around(self._read)),
            web.delete("/api/v1/watches/{id}", guard.around(self._delete)),
            web.get("/api/v1/openapi.json", document),
        ]

    async def _create(self, request: web.Request) -> web.Response:
        asked = validated(WatchRequest, await read_json(request, LARGEST_BODY))
        command = await self._names.parse(partial(self._command, asked))
        scrub = self._scrubber.text
        channel = await self._directory.channel(scrub(asked.channel))
        user = await self._directory.user(scrub(asked.user))
        watched = await self._tracker.api_watches.watch(Asker(user, channel), command)
        return web.json_response(
            text=WatchView.of(watched.watch).model_dump_json(),
            status=201 if watched.is_new else 200,
            headers={"Location": f"/api/v1/watches/{watched.watch.id}"},
        )

    async def _read(self, request: web.Request) -> web.Response:
        found = await self._tracker.api_watches.describe(_watch_id(request))
        watch, jobs = found or _no_such_watch()
        return web.json_response(text=WatchDetails.of(watch).with_jobs(jobs).model_dump_json())

    async def _delete(self, request: web.Request) -> web.Response:
        watch = await self._tracker.unwatching.delete(_watch_id(request)) or _no_such_watch()
        return web.json_response(text=WatchView.of(watch).model_dump_json())

    def _command(self, asked: WatchRequest) -> WatchJobs:
        """Turn a request into the command that the same words would be in Slack."""
        scrub = self._scrubber.text
        if not asked.text:
            if not asked.backend:
                raise Mistake("backend is missing. Name one, such as seedream.", field="backend")
            job_ids = [scrub(job_id) for job_id in asked.job_ids]
            backend, endpoint, label = map(scrub, (asked.backend, asked.endpoint, asked.label))
            return resolve(backend, endpoint, job_ids, self._backends, label)
        if asked.backend or asked.endpoint or asked.job_ids:
            raise Mistake("Give either text, or backend and job_ids.", field="text")
        command = parse(scrub(asked.text), self._backends)
        if not isinstance(command, WatchJobs):
            raise Mistake("Give a backend and job ids. Other commands work only in Slack.")
        return replace(command, label=checked_label(scrub(asked.label)) or command.label)


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _watch_id(request: web.Request) -> str:
    watch_id = request.match_info["id"]
    return watch_id if watch_id.isascii() and watch_id.isalnum() else _no_such_watch()


def _no_such_watch() -> NoReturn:
    raise HttpError(404, "id", "No watch has this id. Use the id that creating it returned.")
