"""Telling subscribed channels of public jobs, without flooding them."""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from jobbot.alerts import rules as alert_rules
from jobbot.core.alert import JOBS_PER_PAGE, MOST_LIST_PAGES, Alert, HeldBack, JobList, Outage
from jobbot.core.clock import MINUTE
from jobbot.core.commands import Event
from jobbot.core.job import Job
from jobbot.core.message import Urgency, WantedMessage
from jobbot.core.subscription import Channel, Subscription
from jobbot.core.watch import Watch
from jobbot.store.change import Change

# A storm's changes are gathered for a moment, since edits are scarce.
COUNT_DELAY = 3.0
ROLL_DELAY = 10.0
CARD_WAIT = 1.0  # so that an alert can link to a thread that is just being posted
OLD_NEWS = 10 * MINUTE
MOST_HELD_CAUSES = 10


async def publish(change: Change, job: Job, watch: Watch) -> Job:
    """The watch is public or has no channel, so other channels may hear of its job."""
    if not job.public:
        job = replace(job, public=True)
        await change.db.jobs.save(job)
        await change.db.outcomes.publish(job.key)
    if not _is_old_news(job, watch):
        await announce(change, job)
    return job


def _is_old_news(job: Job, watch: Watch) -> bool:
    """It ended long before it was asked for again. A clock that jumps back must not seem so."""
    asked_at = min(job.asked_at, watch.created_at)
    return job.ended_at is not None and job.created_at <= job.ended_at <= asked_at - OLD_NEWS


async def announce(change: Change, job: Job) -> None:
    event = alert_rules.event_of(job)
    if event is None or not job.public:
        return
    subscriptions = await change.db.subscriptions.to_backend(job.key.backend)
    if subscriptions and event is Event.SUCCEEDED:
        await _note_success(change, job)
    matching = [
        each
        for each in subscriptions
        if each.event is event and each.endpoint in ("", job.key.endpoint)
    ]
    if not matching:
        return
    watches = [w for w in await change.db.watches.of_job(job.key) if not w.stopped]
    labels = {watch.label for watch in watches if watch.public}
    threads = {watch.channel for watch in watches}
    card_is_coming = any(watch.public and watch.channel and not watch.card_ts for watch in watches)
    wait = CARD_WAIT if card_is_coming else 0
    told = (each for each in matching if each.takes(labels) and each.channel not in threads)
    for channel, mentions in _mentions_by_channel(told).items():
        async with change.part(f"the alerts of channel {channel}"):
            if (await change.db.subscriptions.channel(channel)).muted_until:
                await change.db.alerts.hold(channel, job)
            else:
                await _tell(change, channel, event, job, mentions, wait)


async def announce_outage(change: Change, outage: Outage) -> None:
    subscriptions = await change.db.subscriptions.to_backend(outage.backend)
    for channel_id, mentions in _mentions_by_channel(subscriptions).items():
        channel = await change.db.subscriptions.channel(channel_id)
        if channel.muted_until:
            others = [held for held in channel.held_outages if held.backend != outage.backend]
            await change.db.subscriptions.save_channel(
                replace(channel, held_outages=(*others, outage))
            )
        else:
            news = outage if outage.ended_at else replace(outage, mentions=mentions)
            want = WantedMessage(_new_key("outage"), channel_id, news, urgency=Urgency.ENDING)
            await change.db.messages.want(want, change.now)


async def end_mute(change: Change, channel: Channel) -> None:
    causes = await change.db.alerts.held_causes(channel.id)
    if causes or channel.held_outages:
        key, count = _new_key("held"), sum(cause.count for cause in causes)
        held = HeldBack(tuple(causes[:MOST_HELD_CAUSES]), count, channel.held_outages)
        await change.db.alerts.release_held(channel.id, key)
        await change.db.messages.want(WantedMessage(key, channel.id, held), change.now)
        for page in range(math.ceil(count / JOBS_PER_PAGE)):
            await _want_roll(change, channel.id, key, page, change.now)
    await change.db.subscriptions.save_channel(replace(channel, muted_until=None, held_outages=()))


async def _tell(
    change: Change, channel: str, event: Event, job: Job, mentions: tuple[str, ...], wait: float
) -> None:
    key = await change.db.alerts.storm(channel, job)
    message = await change.db.messages.get(key) if key else None
    storm = message.content if message and isinstance(message.content, Alert) else None
    # An edit pings nobody, so someone new to mention needs a new message.
    joinable = storm and alert_rules.can_be_joined(storm, change.now)
    if key and storm and joinable and set(mentions) <= set(storm.mentions):
        alert = alert_rules.joined(storm, job, change.now)
    else:
        everyone = {*mentions, *(storm.mentions if storm and joinable else ())}
        key = _new_key("alert")
        alert = alert_rules.opened(event, job, tuple(sorted(everyone)), change.now)
    if await change.db.alerts.add(channel, job, key, alert.count - 1):
        await _save(change, channel, key, alert, COUNT_DELAY if alert.count > 1 else wait)
        if alert.count > alert_rules.LATEST_SHOWN + 1:
            page = (alert.count - 1) // JOBS_PER_PAGE
            await _want_roll(change, channel, key, page, change.now + ROLL_DELAY)


async def _note_success(change: Change, job: Job) -> None:
    for key in await change.db.alerts.storms_on(job.key.backend, job.key.endpoint):
        message = await change.db.messages.get(key)
        if not (message and isinstance(alert := message.content, Alert)):
            continue
        if (job.ended_at or 0) >= alert.last_at:
            async with change.part(f"message {key}"):
                alert = alert_rules.after_success(alert, job.key.endpoint, change.now)
                await _save(change, message.channel, key, alert, 0)


async def _save(change: Change, channel: str, key: str, alert: Alert, wait: float) -> None:
    want = WantedMessage(
        key, channel, alert, urgency=Urgency.MANY_JOBS, not_before=change.now + wait, edits=True
    )
    await change.db.messages.want(want, change.now)
    await change.db.alerts.save_storm(channel, key, alert)


async def _want_roll(change: Change, channel: str, parent: str, page: int, at: float) -> None:
    if page < MOST_LIST_PAGES:
        key = f"{parent}:{page}"
        want = WantedMessage(
            key,
            channel,
            JobList(page),
            parent=parent,
            urgency=Urgency.ENDING,
            not_before=at,
            edits=True,
        )
        await change.db.messages.want(want, change.now)


def _mentions_by_channel(subscriptions: Iterable[Subscription]) -> dict[str, tuple[str, ...]]:
    mentions = defaultdict[str, set[str]](set)
    for each in subscriptions:
        mentions[each.channel].add(each.mention)
    return {channel: tuple(sorted(names - {""})) for channel, names in mentions.items()}


def _new_key(kind: str) -> str:
    return f"{kind}:{secrets.token_hex(8)}"
