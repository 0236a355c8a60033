"""What people, scripts, the poller and the sender can change, each change in one transaction."""

from jobbot.alerts.channels import Channels
from jobbot.backends.registry import Backends
from jobbot.core.addresses import Directory
from jobbot.core.clock import Clock
from jobbot.core.policy import Policy
from jobbot.core.secrets import Scrubber
from jobbot.store import Store
from jobbot.store.change import Context
from jobbot.tracker.adopting import Adopting
from jobbot.tracker.api_watches import ApiWatches
from jobbot.tracker.feed_watches import FeedWatches
from jobbot.tracker.feeds import Feeds
from jobbot.tracker.job_actions import JobActions
from jobbot.tracker.listing import Listing
from jobbot.tracker.recorder import Recorder
from jobbot.tracker.reruns import Reruns
from jobbot.tracker.threads import Threads
from jobbot.tracker.timers import Housekeeping, Timers
from jobbot.tracker.unwatching import Unwatching
from jobbot.tracker.watching import Watching


class Tracker:
    """The package's entry point, with one attribute for each kind of change."""

    def __init__(
        self, store: Store, backends: Backends, policy: Policy, scrubber: Scrubber, clock: Clock
    ) -> None:
        self._context = context = Context(store, backends, policy, clock)
        self.policy = policy
        self.housekeeping = Housekeeping(context)
        self.watching = Watching(context)
        self.unwatching = Unwatching(context)
        self.job_actions = JobActions(context)
        self.reruns = Reruns(context)
        self.listing = Listing(context)
        self.recorder = Recorder(context, scrubber)
        self.threads = Threads(context)
        self.api_watches = ApiWatches(context)
        self.feeds = Feeds(context)
        self.feed_watches = FeedWatches(context)
        self.channels = Channels(context)
        self.timers = Timers(context, self.channels)

    def adopting(self, directory: Directory) -> Adopting:
        return Adopting(self._context, directory)

    async def was_handled(self, delivery: str) -> bool:
        """Whether this delivery from Slack came before. Slack may repeat one."""
        return await self._context.store.read.receipts.has(delivery)

    async def mark_handled(self, delivery: str) -> None:
        async with self._context.change() as change:
            await change.db.receipts.add(delivery, change.now)
