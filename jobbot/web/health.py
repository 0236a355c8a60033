"""/healthz, /readyz and /metrics. They are open to all, and so name no job, person or channel."""

import contextlib
import math
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from jobbot import metrics
from jobbot.background import steady_time
from jobbot.core.errors import StoreUnavailable
from jobbot.store import Store

COUNTS_LAST = 2.0  # so that nobody can keep the database busy counting


class Health:
    """`token_fault` and `link_fault` say what is wrong with Slack, or nothing."""

    def __init__(
        self,
        store: Store,
        token_fault: Callable[[], str],
        link_fault: Callable[[], Awaitable[str]],
    ) -> None:
        self._store, self._token_fault, self._link_fault = store, token_fault, link_fault
        self._counted_at = -math.inf

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._healthz),
            web.get("/readyz", self._readyz),
            web.get("/metrics", self._metrics),
        ]

    async def _healthz(self, _: web.Request) -> web.Response:
        """Unwell means that someone must act."""
        return _report({"slack": self._token_fault(), "database": self._store.fault})

    async def _readyz(self, _: web.Request) -> web.Response:
        """Ready means that a command sent to this replica now would be stored."""
        database = self._store.fault
        try:
            await self._store.read.watches.exist()
        except StoreUnavailable as fault:
            database = str(fault)
        return _report({"slack": await self._link_fault(), "database": database})

    async def _metrics(self, _: web.Request) -> web.Response:
        if steady_time() - self._counted_at >= COUNTS_LAST:
            self._counted_at = steady_time()
            with contextlib.suppress(StoreUnavailable):
                load = await self._store.read.statistics.load()
                metrics.WATCHES.set(load.watches)
                metrics.JOBS.set(load.jobs)
                metrics.BACKLOG.labels("post").set(load.posts)
                metrics.BACKLOG.labels("edit").set(load.edits)
                metrics.BACKLOG.labels("copy").set(load.copies)
        body = generate_latest(metrics.REGISTRY)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _report(faults: Mapping[str, str]) -> web.Response:
    well = not any(faults.values())
    body = {"ok": well} | {part: fault or "ok" for part, fault in faults.items()}
    return web.json_response(body, status=200 if well else 503)
