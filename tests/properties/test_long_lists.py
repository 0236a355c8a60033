"""The walk takes a short cut through lists of numbers or words, which must change nothing."""

from hypothesis import given
from hypothesis import strategies as st

from jobbot.backends.extraction.ending import completed
from jobbot.backends.extraction.walk import Contents
from jobbot.core.snapshot import Media
from tests.backends.exchanges import FILES, RED_BASE64

NAMES = st.sampled_from(["score", "image", "input", "apiKey", "error", "bell\a", RED_BASE64])
LEAVES = st.sampled_from([0, 1.5, float("nan"), None, True, "cat", "\a", FILES, RED_BASE64])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@given(VALUES)
def test_a_value_is_read_alike_alone_and_among_many(value):
    alone, among = Contents([value]), Contents([0] * 100 + [value])
    assert among.data == [0] * 100 + alone.data
    assert among.files.outputs == alone.files.outputs


@given(st.lists(LEAVES | st.just(""), max_size=3))
def test_a_list_is_read_alike_with_the_short_cut_and_without(values):
    assert Contents(values).values == Contents([*values, None]).values


def test_a_picture_is_found_at_the_end_of_a_great_table():
    rows = [{"x": number} for number in range(20_000)]
    picture, table = completed([*rows, {"x": FILES + "a.png"}]).outputs
    assert table.name == "output.json"
    assert picture.media is Media.IMAGE


def test_a_great_table_comes_whole_as_a_file():
    (file,) = completed([{"id": 7}] * 20_000).outputs
    assert (file.name, file.data.count(b"7")) == ("output.json", 20_000)
