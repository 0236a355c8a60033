from dataclasses import replace

import pytest

from jobbot.alerts.rules import (
    after_success,
    after_waiting,
    can_be_joined,
    event_of,
    is_old_news,
    joined,
    opened,
)
from jobbot.core.clock import HOUR, MINUTE
from jobbot.core.commands import Event
from jobbot.core.job import Missing, PollError
from jobbot.core.snapshot import JobKey, State
from jobbot.core.watch import Watch
from tests.core.jobs import KEY, START, seen

FAILED, DONE = seen(State.FAILED), seen(State.SUCCEEDED)
ALERT = opened(Event.FAILED, FAILED, (), START)


@pytest.mark.parametrize(
    ("job", "event"),
    [
        pytest.param(DONE, Event.SUCCEEDED, id="succeeded"),
        pytest.param(FAILED, Event.FAILED, id="failed"),
        pytest.param(seen(State.TIMED_OUT), Event.FAILED, id="timed out"),
        pytest.param(seen(State.RUNNING, Missing(final=True)), Event.FAILED, id="expired"),
        pytest.param(replace(seen(State.RUNNING), stuck=True), Event.STUCK, id="stuck"),
        pytest.param(seen(Missing(final=True)), None, id="never found"),
        pytest.param(replace(seen(State.CANCELLED), stuck=True), None, id="cancelled"),
        pytest.param(seen(State.RUNNING, PollError("HTTP 503")), None, id="unreachable"),
    ],
)
def test_a_jobs_event(job, event):
    assert event_of(job) is event


def is_old_news_at(moment, job):
    return is_old_news(replace(job, asked_at=moment), Watch("w", moment, KEY))


def test_a_job_that_ended_10_minutes_before_it_was_asked_for_is_old_news():
    assert is_old_news_at(START + 10 * MINUTE, FAILED)
    assert not is_old_news_at(START + 10 * MINUTE - 1, FAILED)
    assert not is_old_news_at(START + HOUR, seen(State.RUNNING))


def test_a_clock_that_jumps_back_makes_no_old_news():
    assert not is_old_news_at(START, seen(State.FAILED, at=START - HOUR))


def test_a_storm_counts_every_job_and_names_the_latest_five():
    alert = ALERT
    for number in range(7):
        alert = joined(alert, seen(State.FAILED, key=KEY._replace(id=f"{number}")), START)
    assert (alert.first, alert.count, alert.endpoints) == (FAILED, 8, ("sdxl",))
    assert [key.id for key in alert.latest] == list("23456")


def test_a_storm_is_over_30_minutes_after_its_last_failure():
    alert = joined(ALERT, FAILED, START + 20 * MINUTE)
    assert can_be_joined(alert, FAILED, (), START + 50 * MINUTE - 1)
    assert not can_be_joined(alert, FAILED, (), START + 50 * MINUTE)


def test_successes_share_an_alert_for_a_minute_and_have_nothing_to_recover_from():
    alert = opened(Event.SUCCEEDED, DONE, (), START)
    assert can_be_joined(alert, DONE, (), START + MINUTE - 1)
    assert not can_be_joined(alert, DONE, (), START + MINUTE)
    for each in alert, joined(alert, DONE, START):
        assert after_success(each, DONE, START) == each


def test_each_endpoint_recovers_after_its_own_wait_and_then_no_edit_takes_that_back():
    flux = JobKey("runpod", "flux", "job-2")
    alert = after_success(joined(ALERT, seen(State.FAILED, key=flux), START), DONE, START)
    alert = after_success(alert, seen(State.SUCCEEDED, key=flux), START + MINUTE)
    assert after_waiting(alert, START + 2 * MINUTE - 1) == alert
    assert can_be_joined(alert, FAILED, (), START + MINUTE)
    alert = after_waiting(alert, START + 2 * MINUTE)
    assert (alert.failing, alert.recovered_at) == (("flux",), None)
    assert not can_be_joined(alert, FAILED, (), START + 2 * MINUTE)
    assert after_waiting(alert, START + 3 * MINUTE).recovered_at == START + 3 * MINUTE


def test_a_success_that_the_backend_finished_while_we_were_away_is_no_recovery():
    timed = DONE.snapshot.model_copy(update={"queued_for": 5, "ran_for": 60})
    job = replace(DONE, snapshot=timed, created_at=START - HOUR, seen_unfinished=True)
    assert not after_success(ALERT, job, START).recovering
    assert after_success(ALERT, replace(job, created_at=START - MINUTE), START).recovering
