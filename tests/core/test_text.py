import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobbot.core.text import clip, clip_start, count, dollars, duration, progress_bar, short_id


@pytest.mark.parametrize(
    ("seconds", "words"),
    {
        -1: "0s",
        0.44: "0.4s",
        9.96: "10s",
        59.6: "1m",
        112: "1m 52s",
        3601: "1h",
        11_130: "3h 5m",
        604_800: "7d",
    }.items(),
)
def test_a_duration_has_its_two_largest_units(seconds, words):
    assert duration(seconds) == words


@pytest.mark.parametrize(
    ("amount", "words"),
    {
        0: "$0.00",
        0.03: "$0.03",
        0.027: "$0.027",
        0.1 + 0.2: "$0.30",
        0.9999: "$1.00",
        0.0000125: "$0.0000125",
        1234.5: "$1,234.50",
    }.items(),
)
def test_dollars_keep_a_fraction_of_a_cent(amount, words):
    assert dollars(amount) == words


@given(st.text(), st.integers(1, 20))
def test_clipped_text_fits_and_shows_where_it_was_cut(text, most):
    head, tail = clip(text, most), clip_start(text, most)
    if len(text) <= most:
        assert head == tail == text
    else:
        assert len(head) <= most and head.endswith("…") and text.startswith(head[:-1])
        assert len(tail) <= most and tail.startswith("…") and text.endswith(tail[1:])


def test_an_id_is_shortened_only_where_that_saves_something():
    assert (short_id("abcdefghijkl"), short_id("abcdefghijklm")) == ("abcdefghijkl", "abcdefgh")


def test_counts():
    assert [count(n, "job") for n in (0, 1, 1000)] == ["0 jobs", "1 job", "1,000 jobs"]


def test_a_bar_is_full_only_at_the_end():
    assert [progress_bar(each, 4) for each in (0, 0.99, 1)] == ["░░░░", "███░", "████"]
