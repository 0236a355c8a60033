from jobbot.core.clock import HOUR, MINUTE
from jobbot.core.run_times import ENOUGH, REMEMBERED, History, Outlook, Timing
from jobbot.core.wait import Wait

HINTED = Timing(HOUR, HOUR, HOUR, hinted=True)
SILENT = Timing(HOUR, HOUR, HOUR)


def gap_at(age, history):
    return history.gap(Wait(0, started_at=0), age)


def taught(timings):
    history = History()
    for timing in timings:
        history.add(timing)
    return history


def test_nothing_is_concluded_from_too_few_jobs():
    history = taught([Timing(45, 45)] * (ENOUGH - 1))
    assert history.outlook == Outlook()
    assert gap_at(45, history) == 15
    history.add(Timing(45, 45))
    assert history.outlook.usual_run == 45
    assert gap_at(45, history) < 2


def test_a_job_is_stuck_after_three_times_the_slow_ones_but_never_at_once():
    assert History([Timing(600, 500)] * 10).outlook == Outlook(500, 30 * MINUTE)
    assert History([Timing(2, 1)] * 10).outlook == Outlook(1, 5 * MINUTE)


def test_old_jobs_are_forgotten():
    history = taught([Timing(45, 45)] * REMEMBERED + [Timing(600, 600)] * (REMEMBERED + 10))
    assert history.outlook.usual_run == 600
    assert gap_at(45, history) > 14


def test_a_few_jobs_of_a_new_length_draw_polls_to_it():
    history = History([Timing(300, 300)] * REMEMBERED)
    before = gap_at(95, history)
    for _ in range(10):
        history.add(Timing(100, 100))
    assert gap_at(95, history) < 0.6 * before


def test_pacing_follows_how_long_we_waited_rather_than_how_long_jobs_ran():
    history = History([Timing(600, 600, waited=30)] * 20)
    assert gap_at(30, history) < 2
    assert gap_at(600, history) > 10


def test_a_reloaded_history_paces_as_before():
    timings = [Timing(run, run, run, hinted=True) for run in range(20, 40)]
    running, reloaded = taught(timings), History(timings)
    assert reloaded.expects_hints
    assert [gap_at(age, reloaded) for age in range(60)] == [
        gap_at(age, running) for age in range(60)
    ]


def test_webhooks_are_trusted_after_ten_endings():
    assert gap_at(100, taught([HINTED] * 9)) <= 15
    assert gap_at(100, taught([HINTED] * 10)) == 60


def test_trust_survives_the_odd_lost_webhook():
    assert taught([*[HINTED] * 19, SILENT] * 5).expects_hints


def test_three_silent_endings_end_the_longest_trust():
    assert gap_at(100, taught([HINTED] * 1000 + [SILENT] * 3)) <= 15


def test_webhooks_for_only_some_jobs_earn_no_trust():
    assert not taught([SILENT, HINTED, HINTED, HINTED] * 50).expects_hints


def test_jobs_that_had_already_ended_say_nothing_about_webhooks():
    assert taught([HINTED] * 10 + [Timing(HOUR, HOUR)] * 10).expects_hints
