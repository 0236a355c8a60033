"""Inputs with which coverage-guided fuzzing once broke the bot."""

import pytest

from jobbot.backends.extraction.ending import completed


@pytest.mark.parametrize("padding", range(4))
def test_an_empty_data_uri_in_a_sentence(padding):
    snapshot = completed(f"Got data:image/{'x' * padding}png;base64,.")
    assert (snapshot.text, snapshot.outputs) == ("Got [binary data].", ())
