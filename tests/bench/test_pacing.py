import pytest

from bench.pacing import __main__ as pacing
from bench.pacing.simulator import Endpoint, back_off, best_fixed_gap
from bench.pacing.trials import Trials
from bench.pacing.workloads import FAST, IMAGE, LONG, SHORT, VIDEO, Fate
from jobbot.core import timetable
from jobbot.core.run_times import RunTimes


@pytest.mark.parametrize(
    ("workload", "jobs"),
    [(IMAGE, 3000), (FAST, 1000), (SHORT, 1000), (VIDEO, 1000), (LONG, 400)],
    ids=["image", "fast", "short", "video", "long"],
)
@pytest.mark.slow
def test_every_target_holds(workload, jobs):
    assert [row for row in Trials(jobs, seed=1).with_targets(workload) if not row.holds] == []


def test_a_burst_stays_prompt_though_its_run_times_lag():
    requests, delay = Trials(2000, seed=1).bursts(IMAGE).jobbot
    assert requests < 30
    assert delay < 1.5


@pytest.mark.slow
def test_a_missed_target_fails_the_run(monkeypatch, capsys):
    monkeypatch.setattr(timetable, "REQUEST_PRICE", 1)
    monkeypatch.setattr(pacing, "WORKLOADS", [IMAGE])
    monkeypatch.setattr("sys.argv", ["pacing", "--jobs", "100"])
    assert pacing.main() == 1
    assert "| ≤ 1.0 s, ≤ 19 requests | NO |" in capsys.readouterr().out


def test_every_request_is_counted():
    # With no run times, polls come at 0, 0.85, 1.7 and 2.55 s. A webhook makes the last sooner.
    silent, announced = Fate(0, 2), Fate(0, 2, sends_webhook=True)
    costs = Endpoint(RunTimes()).follow_together([announced, silent])
    assert costs == [(4, pytest.approx(0.2)), (4, pytest.approx(0.55))]


def test_the_rivals():
    assert back_off([Fate(0, 5)]) == (2, 1)
    assert back_off([Fate(10, 30)]) == (5, 4)
    assert best_fixed_gap([Fate(0, 10), Fate(0, 19)], 3) == pytest.approx((3, 0.5), abs=0.01)
