from dataclasses import replace

import pytest

from jobbot.core.job import Missing, PollError, Stream
from jobbot.core.message import Urgency
from jobbot.core.run_times import Expectations
from jobbot.core.snapshot import JobKey, Media, Output, Snapshot, State
from jobbot.core.watch import Watch
from jobbot.core.watch_rules import ambiguous, reconcile
from tests.core.jobs import KEY, START, seen

WATCH = Watch("w", START, KEY, channel="C1")
QUEUED, RUNNING = seen(State.QUEUED), seen(State.RUNNING)
DONE, FAILED = seen(State.SUCCEEDED), seen(State.FAILED)
PICTURE = seen(Snapshot(state=State.SUCCEEDED, outputs=(Output(media=Media.IMAGE, name="a.png"),)))
ELSEWHERE = JobKey("fal", "flux", "job-2")


def decide(*jobs, watch=WATCH, at=START, copying=True):
    return reconcile(watch, dict(enumerate(jobs, 1)), at, copying=copying)


def wanted(decision):
    """The wanted messages by the last part of their keys, in order."""
    return {want.key.rpartition(":")[2]: want for want in decision.wants}


# While it is open


def test_an_open_watch_wants_only_its_card():
    decision = decide(RUNNING)
    assert (list(wanted(decision)), decision.reconcile_at) == (["card"], None)


@pytest.mark.parametrize("answer", [State.QUEUED, Missing(), PollError("HTTP 503")])
def test_the_card_waits_a_second_for_any_first_answer(answer):
    assert wanted(decide(seen()))["card"].not_before == START + 1
    assert wanted(decide(seen(answer)))["card"].not_before == 0


def test_a_watch_counts_its_jobs_and_notes_several_backends():
    watch = decide(RUNNING, RUNNING, DONE).watch
    assert (watch.tally, watch.mixed) == ({State.RUNNING: 2, State.SUCCEEDED: 1}, False)
    assert decide(RUNNING, seen(key=ELSEWHERE)).watch.mixed


def test_a_start_is_told_only_of_a_single_job_that_was_seen_queued():
    assert "started" in wanted(decide(RUNNING, watch=decide(QUEUED).watch))
    assert "started" not in wanted(decide(RUNNING, RUNNING, watch=decide(QUEUED, QUEUED).watch))


def test_stuck_jobs_are_named_in_one_reply():
    stuck = replace(RUNNING, stuck=True)
    decision = decide(stuck, RUNNING, replace(FAILED, stuck=True))
    assert wanted(decision)["stuck"].content.jobs == (stuck,)


@pytest.mark.parametrize(("usual_run", "refresh_at"), [(200, START + 100), (50, None)])
def test_a_long_estimate_is_refreshed_halfway(usual_run, refresh_at):
    job = seen(State.RUNNING, expecting=Expectations(usual_run))
    assert decide(job).reconcile_at == refresh_at


def test_streamed_text_is_shown_only_by_a_watch_that_asked_for_it():
    job, watch = replace(RUNNING, stream=Stream(5)), replace(WATCH, streaming=True)
    assert wanted(decide(job, watch=watch))["stream"].edits
    assert "stream" not in wanted(decide(job))
    assert "stream" not in wanted(decide(RUNNING, watch=watch))


# Ending


def test_a_watch_ends_once_when_all_its_jobs_have():
    decision = decide(DONE, FAILED, at=START + 9)
    assert (list(wanted(decision)), decision.watch.ended_at) == (["card", "ending"], START + 9)
    assert not decide(DONE, FAILED, watch=decision.watch).wants


def test_a_job_that_is_being_rechecked_holds_the_ending_back():
    assert decide(replace(FAILED, rechecking=True)).watch.open


def test_streamed_text_keeps_its_place_before_the_ending():
    decision = decide(replace(DONE, stream=Stream(5)), watch=replace(WATCH, streaming=True))
    assert list(wanted(decision)) == ["card", "stream", "ending"]
    assert {want.urgency for want in decision.wants} == {Urgency.ENDING}


@pytest.mark.parametrize(
    ("jobs", "copying", "waits"),
    [
        pytest.param([PICTURE], True, True, id="a picture"),
        pytest.param([PICTURE], False, False, id="copying is off"),
        pytest.param([DONE], True, False, id="no output"),
        pytest.param([DONE, DONE], False, True, id="a batch always has its list"),
    ],
)
def test_an_ending_waits_20_seconds_if_it_has_files(jobs, copying, waits):
    ending = wanted(decide(*jobs, copying=copying))["ending"]
    assert (ending.copies, ending.not_before) == (waits, START + 20 if waits else 0)


def test_only_a_single_jobs_ending_may_be_folded():
    assert wanted(decide(DONE))["ending"].foldable
    assert not wanted(decide(DONE, DONE))["ending"].foldable


def test_a_watch_that_accepts_more_jobs_ends_only_when_that_is_over():
    watch = replace(WATCH, accepts_jobs_until=START + 60)
    decision = decide(DONE, watch=watch)
    assert (decision.watch.open, decision.reconcile_at) == (True, START + 60)
    assert not decide(DONE, watch=watch, at=START + 60).watch.open


def test_a_clock_that_jumps_back_does_not_keep_it_accepting_jobs():
    watch = replace(WATCH, accepts_jobs_until=START + 60)
    assert not decide(DONE, watch=watch, at=START - 600).watch.open


def test_an_ambiguous_id_ends_the_watch_with_its_matches():
    decision = ambiguous(WATCH, (KEY, ELSEWHERE), START)
    assert not decision.watch.open
    assert wanted(decision)["ending"].content.matches == (KEY, ELSEWHERE)


# A batch's results so far


def test_a_slow_job_holds_the_others_results_for_45_seconds():
    assert decide(DONE, RUNNING).reconcile_at == START + 45
    decision = decide(DONE, RUNNING, at=START + 45)
    so_far = wanted(decision)["meanwhile"].content
    assert (so_far.fresh, so_far.final, decision.watch.open) == ((1,), False, True)


@pytest.mark.parametrize(("size", "few"), [(4, 2), (8, 3), (40, 10)])
def test_results_so_far_come_only_when_few_jobs_remain(size, few):
    assert decide(*[DONE] * (size - few), *[RUNNING] * few).reconcile_at
    assert not decide(*[DONE] * (size - few - 1), *[RUNNING] * (few + 1)).reconcile_at


def test_there_are_no_results_so_far_without_a_success_or_after_a_retry():
    assert not decide(FAILED, RUNNING).reconcile_at
    assert not decide(DONE, RUNNING, watch=replace(WATCH, round=2)).reconcile_at


# Rounds


def test_a_retry_opens_a_round_whose_ending_shows_only_what_is_new():
    first = decide(PICTURE, FAILED)
    reopened = decide(PICTURE, replace(RUNNING, attempt=2), watch=first.watch).watch
    assert (reopened.open, reopened.round) == (True, 2)
    ending = wanted(decide(PICTURE, replace(PICTURE, attempt=2), watch=reopened))["ending"]
    assert ending.content.fresh == (2,)
    assert ending.key != wanted(first)["ending"].key


def test_a_retry_does_not_reopen_a_stopped_watch():
    stopped = replace(decide(FAILED).watch, stopped=True)
    decision = decide(replace(RUNNING, attempt=2), watch=stopped)
    assert (decision.watch, decision.wants) == (stopped, [])
