"""Tell a channel that a storm is over, or that its stuck jobs have ended."""

from dataclasses import replace

from jobbot.alerts import rules, storms
from jobbot.core.alert import MOST_RECOVERED, Alert, Cause, HeldBack, Recovered, Recovery
from jobbot.core.causes import cause_of, error_of
from jobbot.core.commands import Event
from jobbot.core.job import Job
from jobbot.core.message import Urgency, WantedMessage
from jobbot.core.snapshot import State
from jobbot.store.change import Change


async def note_ending(change: Change, job: Job) -> None:
    """Update the alerts that wait for this job to end, or for its endpoint to succeed."""
    for channel, key, stuck in await change.db.alerts.last_stuck_in(job):
        async with change.part(f"message {key}"):
            await _end_stuck(change, channel, key, Recovered(key, stuck, job))
    # A success has no cause, so it finds every storm on its endpoint.
    for key in await change.db.alerts.storms_on(job.key, cause_of(job)):
        message = await change.db.messages.get(key)
        if not (message and isinstance(before := message.content, Alert)):
            continue
        rule = rules.after_success if job.state is State.SUCCEEDED else rules.after_failure
        if (alert := rule(before, job, change.now)) != before:
            async with change.part(f"message {key}"):
                await change.db.alerts.save_unshown(key, alert)
                await _wake_for(change, message.channel, alert)


async def announce_due(change: Change, channel: str) -> None:
    """Say which of the channel's alerts have recovered, now that their wait is over."""
    state = await change.db.subscriptions.channel(channel)
    await change.db.subscriptions.save_channel(replace(state, recovery_at=None))
    over, mentions = [], set[str]()
    for key in await change.db.alerts.storms_in(channel):
        before = await storms.stored(change, key)
        if not (before and before.recovering):
            continue
        alert = rules.after_waiting(before, change.now)
        if alert.failing == before.failing:
            await change.db.alerts.save_unshown(key, alert)
        else:
            await storms.save(change, channel, key, alert, 0)
        await _wake_for(change, channel, alert)
        # A success does not contradict one job's failure, so that alert is only edited. The
        # summary of a mute cannot be, and if it is still to come it will tell of the recovery.
        is_storm = alert.earlier + alert.count > 1
        is_news = alert.summary != state.summary if alert.summary else is_storm
        if alert.recovered_at is not None and is_news:
            job = alert.first
            cause = Cause(job.state, error_of(job), alert.count, job.key.backend, alert.endpoints)
            over.append(Recovered(key, cause))
            mentions.update(alert.mentions)
    if over:
        await _tell(change, channel, over, mentions)


async def _wake_for(change: Change, channel: str, alert: Alert) -> None:
    """Store when the alert's next wait ends, if that is the channel's first."""
    if alert.recovering:
        state = await change.db.subscriptions.channel(channel)
        due_at = min(alert.recovering.values()) + rules.RECOVERY_WAIT
        if state.recovery_at is None or due_at < state.recovery_at:
            await change.db.subscriptions.save_channel(replace(state, recovery_at=due_at))


async def _end_stuck(change: Change, channel: str, key: str, over: Recovered) -> None:
    message = await change.db.messages.get(key)
    told = message.content if message else None
    if isinstance(told, Alert) and told.event is Event.STUCK and told.recovered_at is None:
        await storms.want(change, channel, key, replace(told, recovered_at=change.now), 0)
        await _tell(change, channel, [over], set(told.mentions))
    elif isinstance(told, HeldBack):
        # Its key is the summary's, so that asking for the job again does not repeat it.
        await _tell(change, channel, [over], set(told.mentions), f"recovery:{key}")


async def _tell(
    change: Change, channel: str, over: list[Recovered], mentions: set[str], key: str = ""
) -> None:
    state = await change.db.subscriptions.channel(channel)
    if state.muted_until:
        held = (*(each for each in state.held_recoveries if each not in over), *over)[
            -MOST_RECOVERED:
        ]
        state = replace(state.pinging(mentions), held_recoveries=held)
        await change.db.subscriptions.save_channel(state)
        return
    for start in range(0, len(over), MOST_RECOVERED):
        news = Recovery(tuple(over[start : start + MOST_RECOVERED]), tuple(sorted(mentions)))
        post = WantedMessage(
            key or storms.new_key("recovery"), channel, news, urgency=Urgency.MANY_JOBS
        )
        await change.db.messages.want(post, change.now)
