"""Serves /hooks/<backend>: a webhook has its job polled at once, and watched if it is new.

Anyone with the URL can write a body, so only the job's id is taken from it.
"""

import asyncio
import contextlib
import logging
from functools import partial

from aiohttp import web

from jobbot.backends.registry import Backends
from jobbot.commands import resolve
from jobbot.commands.keywords import Keywords
from jobbot.commands.resolving import checked_label, named_endpoints
from jobbot.core.commands import BackendAlias, Candidates
from jobbot.core.errors import Mistake, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.net.name_refresher import NameRefresher
from jobbot.runtime.tasks import LARGEST_ON_LOOP
from jobbot.tracker.adopting import Adopting
from jobbot.tracker.api_watches import ApiWatches
from jobbot.web.schemas import Destination
from jobbot.web.server import Guard, HttpError, read_json, validated

log = logging.getLogger(__name__)

LARGEST_HOOK = 32 * 1024 * 1024  # a backend may send a job's whole output
LARGE_AT_ONCE = 4


class Hooks:
    """The webhook route."""

    def __init__(
        self,
        api_watches: ApiWatches,
        adopting: Adopting,
        backends: Backends,
        names: NameRefresher,
        scrubber: Scrubber,
    ) -> None:
        self._adopting, self._names = adopting, names
        self._api_watches, self._backends, self._scrubber = api_watches, backends, scrubber
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)

    def routes(self, secret: str) -> list[web.RouteDef]:
        guard = Guard(secret, "JOBBOT_HOOK_SECRET", "token", _token)
        return [web.post("/hooks/{backend}", guard.around(self._receive))]

    async def _receive(self, request: web.Request) -> web.Response:
        word, scrub = request.match_info["backend"].lower(), self._scrubber.text
        alias = next((each for each in self._backends.aliases if each.word == word), None)
        if alias is None or alias.streams:
            names = ", ".join(each.word for each in self._backends.aliases if not each.streams)
            raise HttpError(404, "backend", f"There is no such backend. Use one of {names}.")
        # Some vendors add parameters of their own.
        query = {k: scrub(v) for k, v in request.query.items() if k in Destination.model_fields}
        to, job_id = validated(Destination, query), scrub(await self._job_id(request, word))

        needs_a_guess = alias.placeholder and not to.endpoint
        named = partial(self._named, alias, to, job_id)
        job = await (self._guess(word, job_id) if needs_a_guess else self._names.parse(named))
        endpoint = job.keys[0].endpoint if job and job.named else ""
        if not await self._api_watches.note_webhook(alias.backend, endpoint, job_id):
            if job is None:
                raise Mistake("Add endpoint=… to the webhook's URL.", field="endpoint")
            if problem := await self._adopting.adopt(to.asker, job, checked_label(to.label)):
                raise _adopted_despite(problem)
        return web.json_response({"ok": True})

    async def _job_id(self, request: web.Request, word: str) -> str:
        is_small = request.content_length is not None and request.content_length <= LARGEST_ON_LOOP
        async with contextlib.nullcontext() if is_small else self._large:
            job_id = self._backends.hook_job_id(word, await read_json(request, LARGEST_HOOK))
        if not job_id:
            raise Mistake("The body holds no job id.", field="body")
        return job_id

    def _named(self, alias: BackendAlias, to: Destination, job_id: str) -> Candidates:
        """The job's key at the vendor that the URL names. No other vendor is tried.

        Nobody can be asked which of two endpoints with one name is meant, so both are tried.
        """
        places = named_endpoints(alias.backend, to.endpoint, Keywords(self._backends))
        endpoints = [endpoint for _, endpoint in places] or [to.endpoint]
        watches = [resolve(alias.word, each, [job_id], self._backends) for each in endpoints]
        return Candidates(tuple(each.jobs[0].keys[0] for each in watches), named=len(watches) == 1)

    async def _guess(self, word: str, job_id: str) -> Candidates | None:
        """The endpoints where the job may have run, for a URL that names none."""
        if variable := self._backends.missing_variable(word):
            raise Mistake(f"That backend is off. Set {variable}.", field="backend")
        return await self._api_watches.places_for(word, job_id)


def _adopted_despite(problem: Mistake | TryLater) -> HttpError:
    """Log the problem too, since only a vendor reads a webhook's reply."""
    log.warning("A webhook's channel or user was not found: %s", problem)
    adopted = "The job is watched all the same."
    if isinstance(problem, TryLater):
        return HttpError(503, "", f"{problem} {adopted}", Retry_After="5")
    return HttpError(422, problem.field, f"{problem} {problem.hint} {adopted}")


def _token(request: web.Request) -> str:
    # A secret has no spaces, so one here was a + that was not escaped.
    return request.query.get("token", "").replace(" ", "+")
