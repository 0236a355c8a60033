"""The only place where the parts are wired together."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from functools import partial
from pathlib import Path

from jobbot.core.clock import Clock
from jobbot.core.policy import Policy
from jobbot.core.secrets import Scrubber
from jobbot.net.client import BackendClient
from jobbot.net.downloads import Downloader
from jobbot.polling.poller import Poller
from jobbot.results.copier import Copier
from jobbot.runtime.loop_health import Failures
from jobbot.runtime.tasks import FAILURES, KeyedTasks, forever
from jobbot.settings import Settings
from jobbot.slack.api import open_api
from jobbot.slack.connection import Link, check_scopes, sign_in
from jobbot.slack.handlers.commands import JobHandlers
from jobbot.slack.handlers.listeners import Listeners
from jobbot.slack.outbox.sender import Sender
from jobbot.slack.uploads import Uploads
from jobbot.slack.workspace import Workspace
from jobbot.store import open_store
from jobbot.store.drivers.location import described, is_postgres
from jobbot.store.leases import Leases, serve, wait_for
from jobbot.tracker import Tracker
from jobbot.web.api import Api
from jobbot.web.health import Health
from jobbot.web.hooks import Hooks
from jobbot.web.server import serving

log = logging.getLogger(__name__)

Loop = Callable[[], Coroutine[None, None, None]]


class Bot:
    def __init__(self, url: str) -> None:
        self.url = url
        self._stopped = asyncio.Event()

    def stop(self) -> None:
        self._stopped.set()

    async def until_stopped(self) -> None:
        await self._stopped.wait()


class LeasedWork:
    """The work that is done under leases: one for each endpoint, and one for all the rest."""

    def __init__(self, poller: Callable[[Leases], Poller], beside_sender: Sequence[Loop]) -> None:
        self._poller, self._beside_sender = poller, beside_sender
        self.sender: asyncio.Future[Sender] = asyncio.Future()  # once Slack has been reached

    async def work(self, leases: Leases) -> None:
        async with asyncio.TaskGroup() as loops:
            loops.create_task(self._poller(leases).run())
            await wait_for(leases, "send")
            for loop in self._beside_sender:
                loops.create_task(loop())
            await (await asyncio.shield(self.sender)).run()

    async def have_last_posts_checked(self) -> None:
        if self.sender.done():
            await self.sender.result().have_last_posts_checked()


@contextlib.asynccontextmanager
async def running(settings: Settings, clock: Clock = time.time) -> AsyncIterator[Bot]:
    """The bot, for as long as the block lasts. Raises NeedsAdmin if it cannot start."""
    settings.require_slack()
    backends, scrubber = settings.backends, Scrubber(settings.secrets)
    FAILURES.set(failures := Failures())
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        store = await enter(open_store(settings.database))
        log.info("Opened the database %s", _location(settings.database))
        client = await enter(BackendClient(scrubber))
        downloader = await enter(Downloader(settings.media_allow_hosts, settings.media_max_bytes))
        api = await enter(open_api(settings.slack_api_url, settings.slack_bot_token, scrubber))
        tracker = Tracker(store, backends, _policy(settings), scrubber, clock)

        link = Link(api, settings.slack_app_token)
        routes = [
            *Health(store, link, failures).routes(),
            *Api(tracker, backends, scrubber).routes(settings.api_token),
            *Hooks(tracker.api_watches, backends, scrubber).routes(settings.hook_secret),
            *link.routes(),
        ]
        url = await enter(serving(routes, settings.host, settings.port))

        # Results expire, so nothing that can work without Slack waits for it.
        upload, copying = Uploads(api).upload, settings.copy_results
        copier = Copier(store, downloader, upload, backends, scrubber, clock, copying=copying)
        leased_work = LeasedWork(
            poller=lambda leases: Poller(store, leases, tracker.recorder, backends, client, clock),
            beside_sender=[copier.run, tracker.timers.run, tracker.housekeeping.run],
        )
        loops = await enter(KeyedTasks[str]())
        loops.start(
            "work",
            lambda: forever(
                partial(serve, store, leased_work.work, leased_work.have_last_posts_checked)
            ),
        )

        patiently = await store.read.watches.exist()
        has_work = any(await store.read.statistics.load())
        identity = await sign_in(api, patiently=patiently, has_work=has_work)
        check_scopes(api, has_work=has_work)
        workspace = Workspace(api, identity, backends, clock)
        leased_work.sender.set_result(Sender(store, tracker.threads, api, workspace, clock))
        loops.start("token", lambda: forever(api.check_token))

        handlers = JobHandlers(tracker, backends, workspace)
        listeners = Listeners(handlers, tracker.policy, tracker.receipts, api, workspace, scrubber)
        await enter(listeners.afterwards)
        bolt = listeners.bolt_app(settings.slack_signing_secret)
        await enter(link.leading_to(bolt, patiently=patiently, has_work=has_work))

        names = ", ".join(backend.title for backend in backends.on) or "none"
        log.info("Connected to %s and serving %s. Backends: %s", identity.url, url, names)
        yield Bot(url)


def _location(database: str) -> str:
    """A file's full path, since a relative one depends on the folder that the bot starts in."""
    name = described(database)
    return name if is_postgres(database) else str(Path(name).expanduser().absolute())


def _policy(settings: Settings) -> Policy:
    return Policy(
        admins=settings.admins,
        copying=settings.copy_results,
        keep_days=settings.keep_days,
        allowed_users=settings.allow_users,
        allowed_channels=settings.allow_channels,
    )
