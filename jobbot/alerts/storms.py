"""Post an alert, or add the job to the alert for the same cause, so that a storm is one message."""

import secrets
from dataclasses import replace

from jobbot.alerts import rules
from jobbot.core.alert import JOBS_PER_PAGE, MOST_LIST_PAGES, Alert, JobList
from jobbot.core.causes import cause_of
from jobbot.core.commands import Event
from jobbot.core.job import Job
from jobbot.core.message import Urgency, WantedMessage
from jobbot.store.change import Change

# Edits are scarce, so a storm's count and job list wait a moment for more jobs.
COUNT_DELAY = 3.0
LIST_DELAY = 10.0


async def open_or_join(
    change: Change, channel: str, event: Event, job: Job, mentions: tuple[str, ...], wait: float
) -> None:
    """Count the job in an alert. During a mute, the alert is kept up to date but never posted."""
    state = await change.db.subscriptions.channel(channel)
    summary = (state.summary or new_key("held")) if state.muted_until else ""
    earlier_key = await change.db.alerts.storm(channel, job.key.backend, cause_of(job)) or ""
    earlier = await stored(change, earlier_key) if earlier_key else None
    if (
        earlier
        and earlier.summary == summary
        and (summary or rules.can_be_joined(earlier, job, mentions, change.now))
    ):
        key, alert = earlier_key, rules.joined(earlier, job, change.now)
        alert = replace(alert, mentions=tuple(sorted({*alert.mentions, *mentions})))
    else:
        key = new_key("alert")
        alert = replace(rules.opened(event, job, mentions, change.now), summary=summary)
        if earlier and rules.is_going_on(earlier, change.now):
            alert = rules.taking_over(earlier, alert)
    if summary and await change.db.alerts.hold(channel, job):
        await save(change, channel, key, alert, COUNT_DELAY)
        still_true = tuple(
            each for each in state.held_recoveries if each.last_stuck or each.alert != earlier_key
        )
        held = replace(state.pinging(mentions), summary=summary, held_recoveries=still_true)
        if held != state:
            await change.db.subscriptions.save_channel(held)
    elif not summary and await change.db.alerts.add(channel, job, key, alert.count - 1):
        await save(change, channel, key, alert, COUNT_DELAY if alert.count > 1 else wait)
        if alert.count > rules.LATEST_SHOWN + 1:
            page = (alert.count - 1) // JOBS_PER_PAGE
            await want_job_list(change, channel, key, page, change.now + LIST_DELAY)


async def stored(change: Change, key: str) -> Alert | None:
    message = await change.db.messages.get(key)
    return message.content if message and isinstance(message.content, Alert) else None


async def save(change: Change, channel: str, key: str, alert: Alert, wait: float) -> None:
    """Store the alert as its storm's latest."""
    await want(change, channel, key, alert, wait)
    await change.db.alerts.save_storm(channel, key, alert)


async def want(change: Change, channel: str, key: str, alert: Alert, wait: float) -> None:
    wanted = WantedMessage(
        key, channel, alert, urgency=Urgency.MANY_JOBS, not_before=change.now + wait, edits=True
    )
    await change.db.messages.want(wanted, change.now)


async def want_job_list(change: Change, channel: str, alert: str, page: int, at: float) -> None:
    """Post or update one page of the reply that lists an alert's jobs."""
    if page < MOST_LIST_PAGES:
        key = f"{alert}:{page}"
        # A page is posted as promptly as an ending, but its edits must not hold up final states.
        before = await change.db.messages.get(key)
        wanted = WantedMessage(
            key,
            channel,
            JobList(page),
            parent=f"{alert}:{page - 1}" if page else alert,  # so that they are posted in order
            urgency=Urgency.MANY_JOBS if before and before.ts else Urgency.ENDING,
            not_before=at,
            edits=True,
        )
        await change.db.messages.want(wanted, change.now)


def new_key(kind: str) -> str:
    return f"{kind}:{secrets.token_hex(8)}"
