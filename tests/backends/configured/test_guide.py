"""docs/configured-backends.md tells the truth."""

import re

import pytest

from jobbot.backends.configured import defaults
from jobbot.backends.configured.schema import BackendTable
from jobbot.backends.registry import BUILT_IN
from tests.backends.configured.examples import GUIDE, SAMPLES
from tests.backends.exchanges import BACKENDS, poll


def test_every_example_has_samples():
    assert [backend.name for backend in BACKENDS.on[len(BUILT_IN) :]] == list(SAMPLES)


@pytest.mark.parametrize(
    ("name", "sample"), [(name, each) for name, samples in SAMPLES.items() for each in samples]
)
def test_an_example_reads_its_sample(name, sample):
    *replies, expected = sample
    assert poll(name, *replies) == expected


def test_every_key_is_in_the_reference():
    reference = GUIDE.partition("## Reference")[2]
    assert [
        key for key in BackendTable.model_fields if not re.search(f"`{key}[`.]", reference)
    ] == []


def test_the_usual_words_are_the_ones_listed():
    rows = re.findall(r"(?m)^\| `(\w+)` \| \w+ \| ([\w, ]+) \|$", GUIDE)
    listed = {
        defaults.normalize_state(word): state for state, words in rows for word in words.split(",")
    }
    assert listed == defaults.STATES
