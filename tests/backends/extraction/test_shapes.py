import pytest

from jobbot.backends.extraction import shapes
from tests.backends.exchanges import poll, saved


@pytest.mark.parametrize("row", shapes.SHAPES, ids=lambda row: row.reply)
def test_every_row_has_a_saved_reply_that_needs_it(row, monkeypatch):
    with_it = poll("runpod", saved("runpod", row.reply))
    monkeypatch.setattr(shapes, "SHAPES", [each for each in shapes.SHAPES if each is not row])
    assert poll("runpod", saved("runpod", row.reply)) != with_it
