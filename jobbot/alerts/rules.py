"""Which event a job is, and when it joins an alert that is already posted. No I/O."""

from dataclasses import replace

from jobbot.core.alert import Alert
from jobbot.core.clock import MINUTE
from jobbot.core.commands import Event
from jobbot.core.job import Job
from jobbot.core.snapshot import State
from jobbot.core.watch import Watch

STORM_PAUSE = 30 * MINUTE  # after this much quiet, the same cause gets a new alert
RECOVERY_HOLDS = 2 * MINUTE  # a failure this soon after a recovery joins the old alert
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
    failing = () if event is Event.SUCCEEDED else endpoints
    return Alert(event, job, mentions, now, endpoints=endpoints, failing=failing)


def can_be_joined(alert: Alert, now: float) -> bool:
    if alert.recovered_at is not None and now - alert.recovered_at > RECOVERY_HOLDS:
        return False
    return now - alert.last_at < (SUCCESS_PAUSE if alert.event is Event.SUCCEEDED else STORM_PAUSE)


def joined(alert: Alert, job: Job, now: float) -> Alert:
    endpoint = job.key.endpoint
    return replace(
        alert,
        count=alert.count + 1,
        last_at=now,
        latest=(*alert.latest, job.key)[-LATEST_SHOWN:],
        endpoints=_with(alert.endpoints, endpoint),
        failing=() if alert.event is Event.SUCCEEDED else _with(alert.failing, endpoint),
        recovered_at=None,
    )


def after_success(alert: Alert, endpoint: str, now: float) -> Alert:
    """Note a success on the endpoint. The alert has recovered once all its endpoints have one."""
    if endpoint not in alert.failing:
        return alert
    failing = tuple(other for other in alert.failing if other != endpoint)
    return replace(alert, failing=failing, recovered_at=None if failing else now)


def _with(endpoints: tuple[str, ...], endpoint: str) -> tuple[str, ...]:
    return endpoints if endpoint in endpoints else (*endpoints, endpoint)
