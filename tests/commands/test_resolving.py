import pytest

from jobbot.commands import resolve
from jobbot.core.commands import WatchJobs
from jobbot.core.errors import Mistake
from tests.commands.samples import (
    ACEDATA,
    CATALOG,
    NANO_BANANA,
    OWN,
    SEEDREAM,
    A,
    B,
    all_of,
    job,
    watching,
)


@pytest.mark.parametrize(
    ("word", "endpoint", "ids", "expected"),
    [
        ("Seedream", "", [A, B, A], watching(SEEDREAM, A, B)),
        ("seedream", "seedream-v4-t2i", ["job"], watching(SEEDREAM, "job")),
        ("runpod", "ep0llm", ["_a_"], watching(OWN, "_a_")),
        ("stream", "ep0llm", [A], watching(OWN, A, streaming=True)),
        ("nano-banana", "", [A], WatchJobs((job(A, NANO_BANANA, ACEDATA),))),
    ],
)
def test_parts(word, endpoint, ids, expected):
    assert resolve(word, endpoint, ids, CATALOG) == expected


def test_a_label_is_one_line_and_was_never_escaped():
    assert resolve("seedream", "", [A], CATALOG, " a\n&amp;\0 b\ud800").label == "a &amp; b"


@pytest.mark.parametrize(
    ("word", "endpoint", "ids", "label", "field"),
    [
        *((word, "", [A], "", "backend") for word in ["", "sedream", "x" * 10_000]),
        *(("runpod", bad, [A], "", "endpoint") for bad in ["", "../x", "rpa_SECRET123"]),
        *((word, "other", [A], "", "endpoint") for word in ["seedream", "sidearm"]),
        *(
            ("seedream", "", [A, bad], "", "job_ids")
            for bad in ["", f" {A}", f"`{A}`", f"{A}\n", "a–b", "..", "rpa_SECRET123", "x" * 10_000]
        ),
        ("seedream", "", [], "", "job_ids"),
        ("seedream", "", [f"j{number}" for number in range(501)], "", "job_ids"),
        ("stream", "ep0llm", [A, B], "", "job_ids"),
        ("seedream", "", [A], "x" * 101, "label"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_field_at_fault_is_named(word, endpoint, ids, label, field):
    with pytest.raises(Mistake) as caught:
        resolve(word, endpoint, ids, CATALOG, label)
    assert caught.value.field == field
    assert len(all_of(caught.value)) < 300
    assert "SECRET" not in all_of(caught.value)
