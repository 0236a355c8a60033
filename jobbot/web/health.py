"""Serves /healthz, /readyz and /metrics. Anyone may read them, so they hold no names or ids."""

import asyncio
import contextlib
import math
from collections.abc import Mapping
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from jobbot.core.errors import StoreUnavailable
from jobbot.runtime import metrics
from jobbot.runtime.tasks import Failures, steady_time
from jobbot.store import Store

COUNTS_CACHE_SECONDS = 2.0  # so that nobody can keep the database busy counting
PROBE_SECONDS = 3


class SlackStatus(Protocol):
    """Each method says what is wrong with Slack, or returns an empty string."""

    async def fault(self) -> str:
        """Why a command could not arrive at this moment."""

    async def lasting_fault(self) -> str:
        """What a person must look into."""


class Health:
    """The monitoring routes."""

    def __init__(self, store: Store, slack: SlackStatus, failures: Failures) -> None:
        self._store, self._slack, self._failures = store, slack, failures
        self._counted_at = -math.inf
        self._probe: asyncio.Task[str] | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._healthz),
            web.get("/readyz", self._readyz),
            web.get("/metrics", self._metrics),
        ]

    async def _healthz(self, _: web.Request) -> web.Response:
        """Unhealthy means that the bot is not doing its job, and someone must act."""
        slack, database = await self._slack.lasting_fault(), await self._database_fault()
        failing = self._failures.lasting(steady_time())
        work = "; ".join(f"{name} keeps failing ({cause})" for name, cause in failing.items())
        return _report({"slack": slack, "database": database, "work": work})

    async def _readyz(self, _: web.Request) -> web.Response:
        """Ready means that a command sent to this replica now would be stored."""
        slack, database = await self._slack.fault(), await self._database_fault()
        return _report({"slack": slack, "database": database})

    async def _database_fault(self) -> str:
        """Say what is wrong with the database. Requests share one probe, in case it hangs."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._probe_database())
        done, _ = await asyncio.wait([self._probe], timeout=PROBE_SECONDS)
        return done.pop().result() if done else f"no answer in {PROBE_SECONDS} s"

    async def _probe_database(self) -> str:
        try:
            await self._store.read.watches.exist()
            if self._store.fault:
                # Only a write shows that writing works again, and an idle bot makes none.
                async with self._store.transaction() as db:
                    await db.replicas.enrol("probe")
                    await db.replicas.remove("probe")
        except StoreUnavailable as fault:
            return str(fault)
        except Exception as error:
            return type(error).__name__  # such as a damaged file, or a table that is gone
        return ""

    async def _metrics(self, _: web.Request) -> web.Response:
        if steady_time() - self._counted_at >= COUNTS_CACHE_SECONDS:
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
    ok = not any(faults.values())
    body = {"ok": ok} | {part: fault or "ok" for part, fault in faults.items()}
    return web.json_response(body, status=200 if ok else 503)
