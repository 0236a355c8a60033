"""Wires the parts together. No other module does.

Slack -> Listeners -> Handlers --+               +-- Poller <- backends
                                 +-> Tracker -> Store <-> Copier -> Slack's files
HTTP  -> Api, Hooks -------------+               +-> Sender -> Slack
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from jobbot.core.clock import Clock
from jobbot.core.policy import Policy
from jobbot.core.secrets import Scrubber
from jobbot.net.client import BackendClient
from jobbot.net.downloads import Downloader
from jobbot.net.name_refresher import NameRefresher
from jobbot.polling.feed_poller import FeedPoller
from jobbot.polling.poller import Poller
from jobbot.polling.rerun_sender import RerunSender
from jobbot.results.copier import Copier
from jobbot.runtime.tasks import FAILURES, Failures, KeyedTasks, forever
from jobbot.settings import Settings
from jobbot.slack.api import open_api
from jobbot.slack.connection import Connection, Startup
from jobbot.slack.directory import SlackDirectory
from jobbot.slack.feed_channels import check_feed_channels
from jobbot.slack.handlers.listeners import Listeners
from jobbot.slack.outbox.sender import Sender
from jobbot.slack.uploads import Uploads
from jobbot.slack.workspace import Workspace
from jobbot.store import open_store
from jobbot.store.drivers.location import described, is_postgres
from jobbot.store.leases import Leases, serve, wait_for
from jobbot.tracker import Tracker
from jobbot.tracker.queues import Queues
from jobbot.web.api import Api
from jobbot.web.health import Health
from jobbot.web.hooks import Hooks
from jobbot.web.server import serving

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def running(settings: Settings, clock: Clock = time.time) -> AsyncIterator[str]:
    """Run the bot for as long as the block lasts, and yield the URL of its HTTP server.

    Raises NeedsAdmin if it cannot start.
    """
    settings.require_slack()
    backends, scrubber = settings.backends, Scrubber(settings.secrets)
    FAILURES.set(failures := Failures())
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context

        # The database, the clients, and the tracker, which makes every change to jobs and watches.
        store = await enter(open_store(settings.database, clock))
        log.info("Opened the database %s", _location(settings.database))
        client = await enter(BackendClient(scrubber))
        downloader = await enter(Downloader(settings.media_allow_hosts, settings.media_max_bytes))
        api = await enter(open_api(settings.slack_api_url, settings.slack_bot_token, scrubber))
        tracker = Tracker(store, backends, _policy(settings), scrubber, clock)

        # The names of endpoints, channels and people.
        refresher = NameRefresher(backends, client)
        await enter(refresher.background)
        directory = SlackDirectory(api)
        await enter(directory.background)

        # The HTTP server.
        adopting = tracker.adopting(directory)
        hooks = Hooks(tracker.api_watches, adopting, backends, refresher, scrubber)
        connection = Connection(api, settings.slack_app_token)
        routes = [
            *Health(store, connection, failures).routes(),
            *Api(tracker, backends, refresher, directory, scrubber).routes(settings.api_token),
            *hooks.routes(settings.hook_secret),
            *connection.routes(),
        ]
        url = await enter(serving(routes, settings.host, settings.port))

        # Background work. Results expire, so only the sender waits until Slack has been reached.
        upload, copying = Uploads(api).upload, settings.copy_results
        copier = Copier(store, downloader, upload, backends, scrubber, clock, copying=copying)
        sender = asyncio.Future[Sender]()

        async def leased_work(leases: Leases) -> None:
            """Poll under a lease for each endpoint or list. Do the rest under the "send" lease."""
            async with asyncio.TaskGroup() as group:
                poller = Poller(store, leases, tracker.recorder, backends, client, clock)
                group.create_task(poller.run())
                detector, sockets = poller.outage_detector, poller.sockets
                feed_poller = FeedPoller(
                    store, leases, tracker, backends, client, detector, sockets, clock
                )
                group.create_task(feed_poller.run())
                await wait_for(leases, "send")
                rerun_sender = RerunSender(store, tracker.reruns, backends, client, clock)
                group.create_task(rerun_sender.run())
                for part in copier, tracker.timers, tracker.housekeeping, adopting:
                    group.create_task(part.run())
                sending = await asyncio.shield(sender)  # by then there is a workspace
                group.create_task(forever(partial(check_feed_channels, tracker.feeds, workspace)))
                await sending.run()

        async def after_lease_lost() -> None:
            if sender.done():
                await sender.result().have_last_posts_checked()

        loops = await enter(KeyedTasks[str]())
        loops.start("names", partial(forever, refresher.refresh))
        loops.start("work", partial(forever, partial(serve, store, leased_work, after_lease_lost)))

        # Out to Slack.
        startup = Startup(
            has_watches=await store.read.watches.exist(),
            has_work=any(await store.read.statistics.load()),
        )
        identity = await startup.sign_in(api)
        workspace = Workspace(api, identity, backends, clock)
        sender.set_result(Sender(store, tracker.threads, api, workspace, clock))
        loops.start("token", partial(forever, api.check_token))

        # In from Slack.
        queues = Queues(store.read, backends, client)
        listeners = Listeners(tracker, api, workspace, refresher, scrubber, queues)
        await enter(listeners.background)
        bolt = listeners.bolt_app(settings.slack_signing_secret)
        await enter(connection.delivering_to(bolt, startup))

        names = ", ".join(backend.title for backend in backends.on) or "none"
        log.info("Connected to %s and serving %s. Backends: %s", identity.url, url, names)
        yield url


def _location(database: str) -> str:
    """Name the database for the log. A file gets its full path, to show which was opened."""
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
