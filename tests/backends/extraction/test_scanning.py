import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobbot.backends.extraction import scanning
from jobbot.backends.extraction.values import clean
from tests.backends.exchanges import RED_BASE64

PIECES = [
    *("word ", "\n", "x" * 190, "\x1b[1;31m", "\x00", "\ud800", "data:", "https://a.io/", "=="),
    *(RED_BASE64, "aB3" * 30, "data:image/png;" + "a" * 80 + ";base64,"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(1, 300))
def test_text_is_cleaned_alike_wherever_the_windows_fall(text, window):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "WINDOW", len(text))
        at_once = clean(text)
        patch.setattr(scanning, "WINDOW", window)
        assert clean(text) == at_once
