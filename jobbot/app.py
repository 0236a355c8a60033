"""The only place where the parts are wired together."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from aiohttp import web

from jobbot.background import Crew, forever
from jobbot.core.clock import Clock
from jobbot.core.secrets import Scrubber
from jobbot.polling.client import BackendClient
from jobbot.polling.copying.copier import Copier
from jobbot.polling.downloads import Downloader
from jobbot.polling.poller import Poller
from jobbot.settings import Settings
from jobbot.slack.api import SlackApi, open_api
from jobbot.slack.connection import SignedHttp, reach, socket_mode
from jobbot.slack.desk import Desk
from jobbot.slack.listeners import Listeners
from jobbot.slack.sending.sender import Sender
from jobbot.slack.uploads import Uploads
from jobbot.slack.workspace import Workspace, identify
from jobbot.store import Store, open_store
from jobbot.tracker import Policy, Tracker
from jobbot.web import health
from jobbot.web.api import Api
from jobbot.web.hooks import Hooks
from jobbot.web.server import serving

log = logging.getLogger(__name__)


class Bot:
    def __init__(self, url: str) -> None:
        self.url = url
        self._stopped = asyncio.Event()

    def stop(self) -> None:
        self._stopped.set()

    async def until_stopped(self) -> None:
        await self._stopped.wait()


@contextlib.asynccontextmanager
async def running(settings: Settings, clock: Clock = time.time) -> AsyncIterator[Bot]:
    """The bot, for as long as the block lasts. Raises NeedsAdmin if it cannot start."""
    settings.require_slack()
    backends, scrubber = settings.backends, Scrubber(settings.secrets)
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        store = await enter(open_store(settings.database))
        client = await enter(BackendClient(scrubber))
        downloader = await enter(Downloader(settings.media_allow_hosts, settings.media_max_bytes))
        api = await enter(open_api(settings.slack_api_url, settings.slack_bot_token, scrubber))
        tracker = Tracker(store, backends, _policy(settings), scrubber, clock)

        # Results expire, so nothing that can work without Slack waits for it.
        signed = SignedHttp()
        routes = [
            *health.routes(lambda: _faults(store, api)),
            *Api(tracker, backends, scrubber).routes(settings.api_token),
            *Hooks(tracker.scripts, backends, scrubber).routes(settings.hook_secret),
            *([] if settings.slack_app_token else [web.post("/slack/events", signed.handle)]),
        ]
        url = await enter(serving(routes, settings.host, settings.port))
        loops = await enter(Crew[Callable[[], Awaitable[None]]]())
        poller = Poller(store, tracker.recorder, backends, client, clock)
        upload, copying = Uploads(api).upload, settings.copy_results
        copier = Copier(store, downloader, upload, backends, scrubber, clock, copying=copying)
        for loop in poller.run, copier.run, tracker.timers.run, tracker.housekeeping.run:
            loops.start(loop, loop)

        patiently = await store.read.watches.exist()
        identity = await reach(lambda: identify(api), patiently=patiently)
        workspace = Workspace(api, identity, backends, clock)
        sender = Sender(store, tracker.threads, api, workspace, clock)
        for loop in sender.run, partial(forever, api.check_token):
            loops.start(loop, loop)

        desk = Desk(tracker, backends, workspace)
        listeners = Listeners(desk, tracker.policy, tracker.receipts, api, workspace, scrubber)
        await enter(listeners.afterwards)
        bolt = listeners.bolt_app(settings.slack_signing_secret)
        signed.app.set_result(bolt)
        if settings.slack_app_token:
            await enter(socket_mode(bolt, api, settings.slack_app_token, patiently=patiently))

        names = ", ".join(backend.title for backend in backends.on) or "none"
        log.info("Connected to %s and serving %s. Backends: %s", identity.url, url, names)
        yield Bot(url)


def _faults(store: Store, api: SlackApi) -> dict[str, str]:
    return {"slack": api.token_fault, "database": store.fault}


def _policy(settings: Settings) -> Policy:
    return Policy(
        admins=settings.admins,
        copying=settings.copy_results,
        keep_days=settings.keep_days,
        allowed_users=settings.allow_users,
        allowed_channels=settings.allow_channels,
    )
