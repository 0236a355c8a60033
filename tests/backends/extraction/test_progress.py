import pytest

from jobbot.backends.extraction.progress import running
from tests.backends.exchanges import FILES, RED_BASE64


@pytest.mark.parametrize(
    ("report", "progress"),
    [
        ("6/20", 0.3),
        ("Step 6 of 20.", 0.3),
        ("40%", 0.4),
        (" 33%|███   | 1/3 [00:04<00:08, 2.1it/s]", 0.33),
        ({"progress": 0.4}, 0.4),
        ({"progress": 40}, 0.4),
        ({"progress": "40%"}, 0.4),
        ({"progress": 3, "total": 4}, 0.75),
        ({"progress": {"completed": 3, "total": 4}}, 0.75),
        ({"percent": 1}, 0.01),
        ({"currentStep": 5, "totalSteps": 10}, 0.5),
        ('{"progress": 40}', 0.4),
        ({"progress": 1}, None),
        ({"progress": 140}, None),
        (40, None),
        ("epoch 1/10, batch 40/50", None),
        ("started 3/4/2026", None),
        ("24/7", None),
        ("0/0", None),
        ("-5%", None),
        ("GPU at 95%", None),
        ("attempt 2/3", None),
    ],
)
def test_progress_is_given_only_when_it_is_plain(report, progress):
    assert running(report).progress == progress


@pytest.mark.parametrize(
    ("report", "note"),
    [
        ("loading\n weights", "loading weights"),
        ({"stage": "upscaling", "progress": "2/4"}, "upscaling · 2/4"),
        ({"progress": 40}, ""),
        ({"step": 3, "total": 8, "loss": 0.123456789}, "step 3 of 8 · loss 0.123457"),
        (FILES + "preview.png", ""),
        (RED_BASE64, ""),
    ],
)
def test_the_note_is_one_line_of_words(report, note):
    assert running(report).note == note
