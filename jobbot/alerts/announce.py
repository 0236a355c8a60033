"""Decide which subscribed channels hear of a job or an outage."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from jobbot.alerts import recoveries, rules, storms
from jobbot.core.alert import Outage
from jobbot.core.job import Job
from jobbot.core.message import Urgency, WantedMessage
from jobbot.core.subscription import Subscription
from jobbot.core.watch import Watch
from jobbot.store.change import Change

CARD_WAIT = 1.0  # so that an alert can link to a thread that is just being posted


async def publish(change: Change, job: Job, watch: Watch) -> Job:
    """Mark a job public and announce it. For a watch that is public or has no channel."""
    if not job.public:
        job = replace(job, public=True)
        await change.db.jobs.save(job)
        await change.db.outcomes.publish(job.key)
    if not rules.is_old_news(job, watch):
        await announce(change, job)
    return job


async def announce(change: Change, job: Job) -> None:
    """Alert each subscribed channel to a public job, unless the job has a thread there."""
    event = rules.event_of(job)
    if not (job.public and (event or job.state.ended)):
        return
    subscriptions = await change.db.subscriptions.to_backend(job.key.backend)
    if subscriptions and job.state.ended:
        await recoveries.note_ending(change, job)
    matching = [
        each
        for each in subscriptions
        if each.event is event and each.endpoint in ("", job.key.endpoint)
    ]
    if not (event and matching):
        return
    watches = [w for w in await change.db.watches.of_job(job.key) if not w.stopped]
    labels = {watch.label for watch in watches if watch.public}
    threads = {watch.channel for watch in watches}
    card_is_coming = any(watch.public and watch.channel and not watch.card_ts for watch in watches)
    wait = CARD_WAIT if card_is_coming else 0
    told = (each for each in matching if each.takes(labels) and each.channel not in threads)
    for channel, mentions in _mentions_by_channel(told).items():
        async with change.part(f"the alerts of channel {channel}"):
            await storms.open_or_join(change, channel, event, job, mentions, wait)


async def note_retry(change: Change, job: Job) -> None:
    """Word again the alerts of the job's earlier attempt, which may have nothing left to retry."""
    for channel, key in await change.db.alerts.of_attempt(job.key, job.attempt - 1):
        if alert := await storms.stored(change, key):
            async with change.part(f"message {key}"):
                await storms.want(change, channel, key, alert, storms.COUNT_DELAY)


async def announce_outage(change: Change, outage: Outage) -> None:
    """Tell a backend's subscribers that an outage began or ended."""
    subscriptions = await change.db.subscriptions.to_backend(outage.backend)
    if outage.endpoint:
        subscriptions = [each for each in subscriptions if each.endpoint in ("", outage.endpoint)]
    for channel_id, mentions in _mentions_by_channel(subscriptions).items():
        channel = await change.db.subscriptions.channel(channel_id)
        if channel.muted_until:
            # Only the latest outage of each backend or endpoint is held.
            place = outage.backend, outage.endpoint
            held = (*(o for o in channel.held_outages if (o.backend, o.endpoint) != place), outage)
            await change.db.subscriptions.save_channel(
                replace(channel.pinging(mentions), held_outages=held)
            )
        else:
            news = replace(outage, mentions=mentions)
            want = WantedMessage(storms.new_key("outage"), channel_id, news, urgency=Urgency.ENDING)
            await change.db.messages.want(want, change.now)


def _mentions_by_channel(subscriptions: Iterable[Subscription]) -> dict[str, tuple[str, ...]]:
    mentions = defaultdict[str, set[str]](set)
    for each in subscriptions:
        mentions[each.channel].add(each.mention)
    return {channel: tuple(sorted(names - {""})) for channel, names in mentions.items()}
