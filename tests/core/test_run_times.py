from jobbot.core.clock import HOUR, MINUTE
from jobbot.core.pacing import Wait
from jobbot.core.run_times import ENOUGH, REMEMBERED, Expectations, RunTimes, Timing

ANNOUNCED = Timing(HOUR, HOUR, HOUR, had_webhook=True)
SILENT = Timing(HOUR, HOUR, HOUR)


def gap_at(age, run_times):
    return run_times.gap(Wait(0, started_at=0), age)


def taught(timings):
    run_times = RunTimes()
    for timing in timings:
        run_times.add(timing)
    return run_times


def test_nothing_is_concluded_from_too_few_jobs():
    run_times = taught([Timing(45, 45)] * (ENOUGH - 1))
    assert run_times.expectations == Expectations()
    assert gap_at(45, run_times) == 15
    run_times.add(Timing(45, 45))
    assert run_times.expectations.usual_run == 45
    assert gap_at(45, run_times) < 2


def test_a_job_is_stuck_after_three_times_the_slow_ones_but_never_at_once():
    assert RunTimes([Timing(600, 500)] * 10).expectations == Expectations(500, 30 * MINUTE)
    assert RunTimes([Timing(2, 1)] * 10).expectations == Expectations(1, 5 * MINUTE)


def test_old_jobs_are_forgotten():
    run_times = taught([Timing(45, 45)] * REMEMBERED + [Timing(600, 600)] * (REMEMBERED + 10))
    assert run_times.expectations.usual_run == 600
    assert gap_at(45, run_times) > 14


def test_a_few_jobs_of_a_new_length_draw_polls_to_it():
    run_times = RunTimes([Timing(300, 300)] * REMEMBERED)
    before = gap_at(95, run_times)
    for _ in range(10):
        run_times.add(Timing(100, 100))
    assert gap_at(95, run_times) < 0.6 * before


def test_pacing_follows_how_long_we_waited_rather_than_how_long_jobs_ran():
    run_times = RunTimes([Timing(600, 600, waited=30)] * 20)
    assert gap_at(30, run_times) < 2
    assert gap_at(600, run_times) > 10


def test_reloaded_run_times_pace_as_before():
    timings = [Timing(run, run, run, had_webhook=True) for run in range(20, 40)]
    running, reloaded = taught(timings), RunTimes(timings)
    assert reloaded.expects_webhooks
    assert [gap_at(age, reloaded) for age in range(60)] == [
        gap_at(age, running) for age in range(60)
    ]


def test_webhooks_are_trusted_after_ten_endings():
    assert gap_at(100, taught([ANNOUNCED] * 9)) <= 15
    assert gap_at(100, taught([ANNOUNCED] * 10)) == 60


def test_trust_survives_the_odd_lost_webhook():
    assert taught([*[ANNOUNCED] * 19, SILENT] * 5).expects_webhooks


def test_three_silent_endings_end_the_longest_trust():
    assert gap_at(100, taught([ANNOUNCED] * 1000 + [SILENT] * 3)) <= 15


def test_webhooks_for_only_some_jobs_earn_no_trust():
    assert not taught([SILENT, ANNOUNCED, ANNOUNCED, ANNOUNCED] * 50).expects_webhooks


def test_jobs_that_had_already_ended_say_nothing_about_webhooks():
    assert taught([ANNOUNCED] * 10 + [Timing(HOUR, HOUR)] * 10).expects_webhooks
