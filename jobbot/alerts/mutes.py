"""Hold a muted channel's alerts back, and sum them up by cause when the mute ends."""

import math
from dataclasses import replace

from jobbot.alerts import storms
from jobbot.core.alert import JOBS_PER_PAGE, HeldBack, Outage
from jobbot.core.message import WantedMessage
from jobbot.core.subscription import Channel
from jobbot.store.change import Change

MOST_HELD_CAUSES = 10


async def hold_outage(change: Change, channel: Channel, outage: Outage) -> None:
    """Keep only the latest outage of each backend."""
    others = [held for held in channel.held_outages if held.backend != outage.backend]
    await change.db.subscriptions.save_channel(replace(channel, held_outages=(*others, outage)))


async def end_mute(change: Change, channel: Channel) -> None:
    causes = await change.db.alerts.held_causes(channel.id)
    if causes or channel.held_outages:
        key, count = storms.new_key("held"), sum(cause.count for cause in causes)
        held = HeldBack(tuple(causes[:MOST_HELD_CAUSES]), count, channel.held_outages)
        await change.db.alerts.release_held(channel.id, key)
        await change.db.messages.want(WantedMessage(key, channel.id, held), change.now)
        for page in range(math.ceil(count / JOBS_PER_PAGE)):
            await storms.want_job_list(change, channel.id, key, page, change.now)
    await change.db.subscriptions.save_channel(replace(channel, muted_until=None, held_outages=()))
