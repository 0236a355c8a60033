from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobbot.core.clock import HOUR
from jobbot.core.subscription import DailyTime

NEW_YORK = "America/New_York"  # in 2026, forward on 8 March and back on 1 November


def next_three(at, start):
    daily, moment = DailyTime(at, NEW_YORK), datetime.fromisoformat(start).timestamp()
    moments = [moment := daily.after(moment) for _ in range(3)]
    return [f"{datetime.fromtimestamp(each, ZoneInfo(NEW_YORK)):%d %H:%M %Z}" for each in moments]


@pytest.mark.parametrize(
    ("at", "start", "expected"),
    [
        (time(9), "2026-03-07T00:00Z", ["07 09:00 EST", "08 09:00 EDT", "09 09:00 EDT"]),
        (time(9), "2026-10-31T00:00Z", ["31 09:00 EDT", "01 09:00 EST", "02 09:00 EST"]),
        (time(2, 30), "2026-03-07T00:00Z", ["07 02:30 EST", "08 03:30 EDT", "09 02:30 EDT"]),
        (time(1, 30), "2026-10-31T00:00Z", ["31 01:30 EDT", "01 01:30 EDT", "02 01:30 EST"]),
    ],
    ids=["spring", "autumn", "a skipped time comes late", "a repeated time comes once"],
)
def test_it_follows_the_wall_clock(at, start, expected):
    assert next_three(at, start) == expected


@given(
    st.times().map(lambda at: time(at.hour, at.minute)),
    st.sampled_from([NEW_YORK, "Australia/Lord_Howe", "America/Santiago", "Pacific/Kiritimati"]),
    st.sampled_from(["2026-03-08", "2026-04-05", "2026-09-06", "2026-10-04", "2026-11-01"]),
    st.floats(-36, 36),
)
def test_any_moment_lies_between_two_that_are_about_a_day_apart(at, zone, change, hours):
    daily = DailyTime(at, zone)
    moment = datetime.fromisoformat(f"{change}T00:00Z").timestamp() + hours * HOUR
    last, following = daily.by(moment), daily.after(moment)
    assert last <= moment < following == daily.after(last)
    assert 23 * HOUR <= following - last <= 25 * HOUR
