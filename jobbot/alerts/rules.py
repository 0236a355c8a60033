"""Which event a job is, and when it joins an alert, and when an alert has recovered. No I/O."""

from collections.abc import Mapping
from dataclasses import replace

from jobbot.core.alert import Alert
from jobbot.core.clock import MINUTE
from jobbot.core.commands import Event
from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.watch import Watch

STORM_PAUSE = 30 * MINUTE  # after this much quiet, the same cause gets a new alert
RECOVERY_WAIT = 2 * MINUTE  # a success is a recovery if the failure stays away for this long
SUCCESS_PAUSE = MINUTE  # successes closer together than this share one alert
OLD_NEWS = 10 * MINUTE
LATEST_SHOWN = 5


def event_of(job: Job) -> Event | None:
    """The event to announce, if any. A job that we lost sight of goes with the failures."""
    if job.state is State.SUCCEEDED:
        return Event.SUCCEEDED
    if job.state.failure or (job.state.lost and job.found):
        return Event.FAILED
    return Event.STUCK if job.stuck and not job.state.ended else None


def is_old_news(job: Job, watch: Watch) -> bool:
    """Whether the job ended long before it was asked for again.

    If it seems to have ended before it was created, the clock has jumped back, and it is news.
    """
    asked_at = min(job.asked_at, watch.created_at)
    return job.ended_at is not None and job.created_at <= job.ended_at <= asked_at - OLD_NEWS


def opened(event: Event, job: Job, mentions: tuple[str, ...], now: float) -> Alert:
    endpoints = (job.key.endpoint,)
    failing = endpoints if event is Event.FAILED else ()
    return Alert(event, job, mentions, now, endpoints=endpoints, failing=failing)


def is_going_on(alert: Alert, now: float) -> bool:
    pause = SUCCESS_PAUSE if alert.event is Event.SUCCEEDED else STORM_PAUSE
    return alert.recovered_at is None and now - alert.last_at < pause


def can_be_joined(alert: Alert, job: Job, mentions: tuple[str, ...], now: float) -> bool:
    """Whether an edit will do. It pings nobody, and nobody would see it take back "Recovered"."""
    endpoint = job.key.endpoint
    relapsed = bool(alert.failing) and endpoint in alert.endpoints and endpoint not in alert.failing
    return is_going_on(alert, now) and not relapsed and set(mentions) <= set(alert.mentions)


def taking_over(earlier: Alert, alert: Alert) -> Alert:
    """A storm's new alert, with the pings and the failing endpoints of its earlier one."""
    return replace(
        alert,
        earlier=earlier.earlier + earlier.count,
        mentions=tuple(sorted({*earlier.mentions, *alert.mentions})),
        failing=tuple(dict.fromkeys((*earlier.failing, *alert.failing))),
        recovering=_without(earlier.recovering, alert.first.key.endpoint),
    )


def joined(alert: Alert, job: Job, now: float) -> Alert:
    endpoint = job.key.endpoint
    return replace(
        alert,
        count=alert.count + 1,
        last_at=now,
        latest=(*alert.latest, job.key)[-LATEST_SHOWN:],
        endpoints=_with(alert.endpoints, endpoint),
        failing=_with(alert.failing, endpoint) if alert.event is Event.FAILED else (),
        recovering=_without(alert.recovering, endpoint),
        recovered_at=None,
    )


def finished_at(job: Job) -> float | None:
    """When the backend finished the job, at the latest. None if that may have been long ago.

    Scripts, webhooks and feeds report jobs as they run. A pasted id may be of any age.
    """
    if job.snapshot.finished_at is not None:
        return job.snapshot.finished_at
    is_recent = job.seen_unfinished or job.webhook_at or job.listed or not job.has_thread
    if job.ended_at is None or not is_recent:
        return None
    if job.snapshot.queued_for is None or job.snapshot.ran_for is None:
        return job.ended_at
    # It was submitted before we heard of it. This tells if it ended while we could not poll.
    return min(job.ended_at, job.created_at + job.snapshot.queued_for + job.snapshot.ran_for)


def after_success(alert: Alert, job: Job, now: float) -> Alert:
    """Begin the wait on the job's endpoint, unless the job finished before the last failure."""
    endpoint, at = job.key.endpoint, finished_at(job)
    if endpoint not in alert.failing or at is None or at < alert.last_at:
        return alert
    return replace(alert, recovering={endpoint: now, **alert.recovering})


def after_failure(alert: Alert, job: Job, now: float) -> Alert:
    """Call off the wait on the job's endpoint, even if the alert does not count this job."""
    if (job.ended_at or now) < alert.recovering.get(job.key.endpoint, 0):
        return alert
    return replace(alert, recovering=_without(alert.recovering, job.key.endpoint))


def after_waiting(alert: Alert, now: float) -> Alert:
    """Take as recovered the endpoints whose wait is over, and the alert once they all are."""
    waiting = {
        endpoint: min(since, now)  # the clock may have jumped back
        for endpoint, since in alert.recovering.items()
        if now < since + RECOVERY_WAIT
    }
    failing = tuple(e for e in alert.failing if e in waiting or e not in alert.recovering)
    return replace(
        alert, failing=failing, recovering=waiting, recovered_at=None if failing else now
    )


def _without(recovering: Mapping[str, float], endpoint: str) -> dict[str, float]:
    return {other: since for other, since in recovering.items() if other != endpoint}


def _with(endpoints: tuple[str, ...], endpoint: str) -> tuple[str, ...]:
    return endpoints if endpoint in endpoints else (*endpoints, endpoint)
