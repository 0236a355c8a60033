import pytest

from jobbot.backends.envelope import Envelope, Flag, Items, Nested, Number, Object, Seconds, Text
from jobbot.backends.vendors.runpod import Job
from jobbot.core.errors import TryLater


class Inner(Envelope):
    count: Number = None


class Lenient(Envelope):
    text: Text = ""
    flag: Flag = None
    seconds: Seconds = None
    items: Items = ()
    names: Object | None = None
    inner: Nested[Inner] = Inner()


class Strict(Envelope):
    counts: dict[str, int]


def test_an_odd_field_is_absent_and_an_unknown_one_is_ignored():
    odd = {"text": 7, "flag": "yes", "seconds": -1, "items": {}, "names": [1], "inner": "?"}
    assert Lenient.read(odd | {"new": 1}) == Lenient(names={})


def test_free_form_data_is_not_copied():
    output = {"rows": [1, 2]}
    assert Job.read({"output": output}).output is output


@pytest.mark.parametrize("body", [{"counts": {"secret": "secret"}}, {}, ["secret"]])
def test_a_reply_that_does_not_fit_names_the_field_and_quotes_nothing(body):
    with pytest.raises(TryLater) as raised:
        Strict.read(body)
    assert str(raised.value) == 'a reply whose "counts" is missing or of the wrong shape'
