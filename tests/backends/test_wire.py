import pytest

from jobbot.backends.wire import retry_after

NOON = "Fri, 01 May 2026 12:00:00 GMT"


@pytest.mark.parametrize(
    ("value", "date", "seconds"),
    [
        ("7", "", 7),
        (" 0.5 ", "", 0.5),
        ("999999999", "", 3600),
        ("Fri, 01 May 2026 12:01:30 GMT", NOON, 90),
        ("Fri May  1 12:01:30 2026", NOON, 90),
        ("Fri, 01 May 2026 11:00:00 GMT", NOON, 0),
        (NOON, "", None),
        *((value, NOON, None) for value in ("", "soon", "-1", "nan", "inf")),
    ],
)
def test_retry_after(value, date, seconds):
    assert retry_after({"retry-after": value, "date": date}) == seconds
