import pytest

from jobbot.runtime.tasks import Failures


@pytest.mark.parametrize(
    ("failed_at", "now", "is_lasting"),
    [
        ([0, 5, 10], 11, True),
        ([0, 62, 124], 180, True),  # a loop that sleeps for a minute before each try
        ([0, 30], 31, False),  # too few
        ([0, 0, 0, 1, 1], 1, False),  # workers that met one short fault together
        ([0, 600, 1200], 1201, False),  # too far apart
        ([0, 5, 10], 21, False),  # the next failure is overdue
    ],
)
def test_only_work_that_keeps_failing_is_reported(failed_at, now, is_lasting):
    failures = Failures()
    for moment in failed_at:
        failures.failed("send", "KeyError", moment)
        failures.succeeded("poll")
    assert failures.lasting(now) == ({"send": "KeyError"} if is_lasting else {})
    failures.succeeded("send")
    assert failures.lasting(now) == {}
