from dataclasses import replace

import pytest

from jobbot.core.clock import DAY, HOUR, MINUTE
from jobbot.core.commands import Action
from jobbot.core.job import ActionRequest, Missing, PollError, Stream
from jobbot.core.job_rules import action_accepted, asked_for, is_news, next_timed_change
from jobbot.core.run_times import Expectations
from jobbot.core.snapshot import Snapshot, State
from tests.core.jobs import KEY, NO_RUN_TIMES, START, after, seen

GONE = Missing(final=True)
DOWN = PollError("HTTP 503")
CRASH = Snapshot(state=State.FAILED, error="out of memory")
HALF_DONE = Snapshot(state=State.RUNNING, progress=0.5)
A_MINUTE_EACH = Expectations(usual_run=MINUTE)


def asked_again(job):
    return asked_for(KEY, job, "grace", START + 5)


def asked_to(action, job):
    return replace(job, pending_action=ActionRequest(action, "ada", START))


# Asking


def test_the_first_person_to_ask_owns_the_job():
    assert asked_again(seen(State.RUNNING)).owner == "ada"
    assert asked_again(asked_for(KEY, None, "", START)).owner == "grace"


def test_asking_again_for_a_job_that_was_never_found_starts_afresh():
    assert asked_again(seen(GONE)) == asked_for(KEY, None, "grace", START + 5)


def test_asking_again_for_a_lost_job_resumes_from_its_last_snapshot():
    job = asked_again(seen(State.RUNNING, GONE))
    assert (job.state, job.ended_at, job.missing, job.polled) == (State.RUNNING, None, None, True)


def test_asking_again_for_an_ended_job_polls_it_once_more():
    job = asked_again(seen(CRASH))
    assert (job.state, job.polled) == (State.FAILED, True)
    assert not after(job, CRASH).polled


# Progress


def test_a_start_is_timed_only_if_the_job_was_seen_queued():
    assert after(seen(State.QUEUED), State.RUNNING, at=START + 9).started_at == START + 9
    assert seen(State.RUNNING).started_at is None


def test_a_running_job_does_not_go_back_to_the_queue():
    assert seen(HALF_DONE, State.QUEUED).snapshot == HALF_DONE


def test_the_reason_for_a_wait_lasts_while_the_job_is_queued():
    job = replace(seen(State.QUEUED), wait_reason="no workers")
    assert after(job, State.QUEUED).wait_reason == "no workers"
    assert after(job, State.RUNNING).wait_reason == ""


def test_a_job_is_stuck_after_15_minutes_in_which_only_its_timers_change():
    job, later = seen(State.RUNNING), Snapshot(state=State.RUNNING, ran_for=900)
    assert not after(job, later, at=START + 15 * MINUTE - 1).stuck
    assert after(job, later, at=START + 15 * MINUTE).stuck
    assert not after(job, later, HALF_DONE, at=START + 15 * MINUTE).stuck


def test_the_estimate_is_dropped_once_the_job_is_overdue():
    job = seen(State.RUNNING, expecting=A_MINUTE_EACH)
    assert job.expected_end == START + MINUTE
    assert not after(job, HALF_DONE, at=START + MINUTE, expecting=A_MINUTE_EACH).expected_end


def test_a_poll_that_changes_nothing_visible_is_not_news():
    job = seen(State.RUNNING)
    assert not is_news(job, after(job, State.RUNNING, at=START + 5))
    assert not is_news(job, replace(job, stream=Stream(reading=True)))
    assert is_news(job, after(job, HALF_DONE))


@pytest.mark.parametrize(
    ("job", "wait"),
    [
        pytest.param(seen(State.RUNNING, expecting=A_MINUTE_EACH), MINUTE, id="it is overdue"),
        pytest.param(seen(State.RUNNING), 15 * MINUTE, id="it is stuck"),
        pytest.param(seen(State.RUNNING, DOWN), HOUR, id="its last poll is due to be saved"),
        pytest.param(replace(seen(), asked_at=START - 7 * DAY + 5), 5, id="it is abandoned"),
    ],
)
def test_the_same_answer_is_judged_again_when(job, wait):
    assert next_timed_change(job, NO_RUN_TIMES, START) == START + wait


# Not knowing


@pytest.mark.parametrize("poll", [DOWN, Missing()])
def test_a_poll_with_no_snapshot_ends_nothing_and_the_next_snapshot_clears_it(poll):
    job = seen(State.RUNNING, poll)
    assert (job.state, job.poll_error or job.missing) == (State.RUNNING, poll)
    assert after(job, State.RUNNING) == seen(State.RUNNING)


def test_a_missing_job_has_expired_only_if_it_was_ever_there():
    assert seen(GONE).state is State.NOT_FOUND
    assert seen(DOWN, GONE).state is State.NOT_FOUND
    assert seen(State.QUEUED, GONE).state is State.EXPIRED
    assert seen(PollError("too large", unreadable=True), Missing(), GONE).state is State.EXPIRED


def test_a_job_is_abandoned_after_7_days_unless_that_poll_ends_it():
    assert seen(State.RUNNING, at=START + 7 * DAY - 1).state is State.RUNNING
    assert seen(State.RUNNING, at=START + 7 * DAY).state is State.ABANDONED
    assert seen(State.SUCCEEDED, at=START + 7 * DAY).state is State.SUCCEEDED


# Endings


@pytest.mark.parametrize("poll", [State.RUNNING, State.SUCCEEDED, GONE, DOWN])
def test_an_ending_that_nobody_has_asked_about_is_final(poll):
    assert seen(CRASH, poll) == seen(CRASH)


@pytest.mark.parametrize("poll", [State.RUNNING, CRASH, GONE, DOWN])
def test_a_success_is_final_even_when_rechecked(poll):
    job = after(asked_again(seen(State.SUCCEEDED)), poll)
    assert (job.state, job.attempt, job.settled) == (State.SUCCEEDED, 1, True)


def test_a_recheck_replaces_the_result_only_with_another_result():
    old, new, none = (Snapshot(state=State.SUCCEEDED, text=text) for text in ("old", "new", ""))
    job = asked_again(seen(old))
    assert after(job, new).snapshot == new
    assert after(job, none).snapshot == old


# Cancelling and retrying


def test_a_job_that_vanishes_after_a_cancel_was_cancelled_unless_we_were_away():
    job = action_accepted(asked_to(Action.CANCEL, seen(State.QUEUED)), START)
    assert (job.state, job.pending_action) == (State.QUEUED, None)
    assert after(job, GONE).state is State.CANCELLED
    assert after(job, Missing(final=True, while_away=True)).state is State.EXPIRED


def test_an_accepted_retry_queues_the_next_attempt():
    job = action_accepted(asked_to(Action.RETRY, seen(CRASH)), START)
    assert (job.state, job.attempt, job.owner, job.ended_at) == (State.QUEUED, 2, "ada", None)


def test_just_after_a_retry_the_same_failure_is_taken_for_the_old_one():
    job = action_accepted(asked_to(Action.RETRY, seen(CRASH)), START)
    assert after(job, CRASH, at=START + 7) == job
    assert after(job, CRASH, at=START + 8).state is State.FAILED
    assert after(job, State.RUNNING, CRASH).state is State.FAILED
    assert after(job, Snapshot(state=State.FAILED, error="another")).state is State.FAILED


def test_a_retry_whose_reply_was_lost_is_known_by_its_effect():
    asked = asked_to(Action.RETRY, seen(CRASH))
    job = after(asked, State.RUNNING)
    assert (job.attempt, job.pending_action, job.accepted_action) == (2, None, asked.pending_action)


def test_a_recheck_finds_a_retry_that_was_made_elsewhere():
    job = after(asked_again(seen(CRASH)), State.SUCCEEDED)
    assert (job.state, job.attempt) == (State.SUCCEEDED, 2)
