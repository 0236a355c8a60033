"""Post an alert, or add the job to the alert for the same cause, so that a storm is one message."""

import secrets

from jobbot.alerts import rules
from jobbot.core.alert import JOBS_PER_PAGE, MOST_LIST_PAGES, Alert, JobList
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
    key = await change.db.alerts.storm(channel, job)
    message = await change.db.messages.get(key) if key else None
    storm = message.content if message and isinstance(message.content, Alert) else None
    # An edit pings nobody, so someone new to mention needs a new message.
    joinable = storm and rules.can_be_joined(storm, change.now)
    if key and storm and joinable and set(mentions) <= set(storm.mentions):
        alert = rules.joined(storm, job, change.now)
    else:
        everyone = {*mentions, *(storm.mentions if storm and joinable else ())}
        key = new_key("alert")
        alert = rules.opened(event, job, tuple(sorted(everyone)), change.now)
    if await change.db.alerts.add(channel, job, key, alert.count - 1):
        await _save(change, channel, key, alert, COUNT_DELAY if alert.count > 1 else wait)
        if alert.count > rules.LATEST_SHOWN + 1:
            page = (alert.count - 1) // JOBS_PER_PAGE
            await want_job_list(change, channel, key, page, change.now + LIST_DELAY)


async def note_success(change: Change, job: Job) -> None:
    """Update the alerts that wait for this job's endpoint to succeed again."""
    for key in await change.db.alerts.storms_on(job.key.backend, job.key.endpoint):
        message = await change.db.messages.get(key)
        if not (message and isinstance(alert := message.content, Alert)):
            continue
        if (job.ended_at or 0) >= alert.last_at:
            async with change.part(f"message {key}"):
                alert = rules.after_success(alert, job.key.endpoint, change.now)
                await _save(change, message.channel, key, alert, 0)


async def _save(change: Change, channel: str, key: str, alert: Alert, wait: float) -> None:
    want = WantedMessage(
        key, channel, alert, urgency=Urgency.MANY_JOBS, not_before=change.now + wait, edits=True
    )
    await change.db.messages.want(want, change.now)
    await change.db.alerts.save_storm(channel, key, alert)


async def want_job_list(change: Change, channel: str, parent: str, page: int, at: float) -> None:
    """Post or update one page of the reply that lists an alert's jobs."""
    if page < MOST_LIST_PAGES:
        key = f"{parent}:{page}"
        # A page is posted as promptly as an ending, but its edits must not hold up final states.
        stored = await change.db.messages.get(key)
        want = WantedMessage(
            key,
            channel,
            JobList(page),
            parent=parent,
            urgency=Urgency.MANY_JOBS if stored and stored.ts else Urgency.ENDING,
            not_before=at,
            edits=True,
        )
        await change.db.messages.want(want, change.now)


def new_key(kind: str) -> str:
    return f"{kind}:{secrets.token_hex(8)}"
