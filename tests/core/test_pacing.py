from itertools import pairwise
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobbot.core import pacing
from jobbot.core.clock import DAY, HOUR
from jobbot.core.pacing import Wait
from jobbot.core.snapshot import Snapshot, State
from jobbot.core.timetable import Timetable

QUEUED, RUNNING, DONE = (
    Snapshot(state=state) for state in (State.QUEUED, State.RUNNING, State.SUCCEEDED)
)


def learned(runs):
    return Timetable(runs, pacing.LONGEST_GAP)


def polls(timetable, until, reply=RUNNING, expect_webhook=False):
    wait, times = Wait(0), [0]
    while times[-1] < until:
        wait.saw(reply, times[-1])
        times.append(times[-1] + pacing.gap(wait, times[-1], timetable, expect_webhook))
    return times


def gap_around(moment, times):
    return next(after - before for before, after in pairwise(times) if after >= moment)


def watched(*sightings):
    wait = Wait(1000)
    for now, snapshot in sightings:
        wait.saw(snapshot, now)
    return wait


def test_failures_double_the_gap_up_to_the_longest():
    assert [pacing.after_failures(n) for n in (1, 2, 3, 4, 5, 5000)] == [1, 2, 4, 8, 15, 15]


def test_with_no_run_times_short_jobs_are_seen_promptly_and_long_ones_cheaply():
    times = polls(None, HOUR)
    assert times[:4] == [0, 1, 2, 3]
    assert gap_around(100, times) == 15


@pytest.mark.parametrize(
    ("age", "spare", "gap"),
    [(60, 8, 1), (300, 8, 3), (HOUR, 8, 15), (60, 0.5, 2), (60, 0.1, 10), (60, 0.001, 15)],
)
def test_with_no_run_times_spare_requests_go_to_young_jobs(age, spare, gap):
    assert pacing.gap(Wait(0), age, None, expect_webhook=False, spare=spare) == gap


def test_a_low_limit_or_a_small_server_has_few_requests_to_spare():
    assert pacing.spare_rate(per_second=2, at_once=8) == 0.2
    assert pacing.spare_rate(per_second=10, at_once=2) == 0.5


def test_polls_are_densest_where_jobs_have_ended():
    times = polls(learned([100] * 200), 1000)
    assert gap_around(50, times) > 10
    assert gap_around(100, times) < 2
    assert gap_around(1000, times) > 10


def test_each_kind_of_job_in_mixed_run_times_gets_its_polls():
    times = polls(learned([3, 60, 1200] * 60), 1200)
    assert gap_around(3, times) < 1.5
    assert gap_around(60, times) < 2.5
    assert gap_around(400, times) > 14
    assert gap_around(1200, times) < pacing.LONGEST_GAP / 2


def test_even_hour_long_jobs_get_early_polls():
    assert polls(learned([HOUR] * 200), 10) == pytest.approx([0, 1.9, 5.7, 13.3])


@pytest.mark.parametrize("run", [0, 5, 45])
@pytest.mark.parametrize("reply", [QUEUED, RUNNING])
def test_a_stuck_job_costs_little_more_than_the_longest_gap(run, reply):
    assert len(polls(learned([run] * 200), HOUR, reply)) < 1.4 * HOUR / pacing.LONGEST_GAP


def test_time_in_the_queue_does_not_count_towards_the_run():
    timetable = learned([45] * 200)
    assert gap_around(45, polls(timetable, 50, QUEUED)) == 15
    assert pacing.gap(Wait(0, started_at=300), 345, timetable, expect_webhook=False) < 2


def test_with_webhooks_a_long_job_is_polled_once_a_minute():
    assert polls(learned([HOUR] * 200), 180, expect_webhook=True) == [0, 60, 120, 180]


def test_with_webhooks_a_short_job_that_sends_none_is_still_soon_seen():
    assert 5 < polls(learned([4, 5, 6, 7, 8] * 40), 1, expect_webhook=True)[1] < 15


def test_a_status_that_trails_its_webhook_is_soon_asked_again():
    wait, timetable = Wait(0, started_at=0, webhook_at=100), learned([HOUR] * 200)
    assert pacing.gap(wait, 100.1, timetable, expect_webhook=True) < 2
    assert pacing.gap(wait, 106, timetable, expect_webhook=True) == 60


@given(
    runs=st.lists(st.floats(-1, 30 * DAY) | st.sampled_from([inf, nan]), min_size=1),
    started_at=st.none() | st.floats(0, DAY),
    now=st.floats(-DAY, 30 * DAY),  # the clock may jump either way
    expect_webhook=st.booleans(),
)
def test_gaps_stay_within_bounds_whatever_the_run_times(runs, started_at, now, expect_webhook):
    gap = pacing.gap(Wait(0, started_at), now, learned(runs), expect_webhook)
    assert 0.5 <= gap <= (60 if expect_webhook else 15)


def test_the_backends_times_place_the_start_and_the_end():
    wait = watched((1010, QUEUED), (1020, Snapshot(state=State.RUNNING, queued_for=12)))
    assert wait.started_at == 1012
    assert wait.ending(Snapshot(state=State.SUCCEEDED, ran_for=9), 1030) == (9, False)


def test_without_times_each_moment_is_put_midway_between_two_polls():
    wait = watched((1010, QUEUED), (1020, RUNNING), (1040, RUNNING))
    assert wait.started_at == 1015
    assert wait.ending(DONE, 1050) == (30, False)


def test_a_job_first_watched_late_teaches_only_the_part_that_we_followed():
    running = Snapshot(state=State.RUNNING, queued_for=300)
    wait = watched((1000, running), (1004, running))
    assert wait.ending(Snapshot(state=State.SUCCEEDED, ran_for=60), 1006) == (5, False)


def test_after_a_restart_the_backends_time_in_the_queue_places_the_start():
    assert watched((1500, Snapshot(state=State.RUNNING, queued_for=300))).started_at == 1300


def test_a_job_may_start_and_end_between_two_polls():
    done = Snapshot(state=State.SUCCEEDED, queued_for=12, ran_for=3)
    assert watched((1010, QUEUED)).ending(done, 1020) == (3, False)


def test_a_job_that_had_already_ended_was_not_waited_for():
    assert watched((1000, DONE)).ending(DONE, 1000) == (None, False)


@pytest.mark.parametrize(
    ("webhook_at", "now", "ending"),
    [
        (1045, 1045.1, (45, True)),
        (1045, 1060, (45, True)),  # the rate limit held the poll back
        (1039, 1042, (39, True)),  # the status trailed the webhook
        (1001, 1060, (50, False)),  # that webhook was about something else
    ],
)
def test_a_webhook_counts_if_it_came_just_before_the_end_was_seen(webhook_at, now, ending):
    wait = watched((1000, RUNNING), (1040, RUNNING))
    wait.webhook_at = webhook_at
    assert wait.ending(DONE, now) == ending
