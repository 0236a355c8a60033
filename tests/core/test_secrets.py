import json
from urllib.parse import quote, quote_plus

import pytest

from jobbot.core.secrets import Scrubber

SECRET = 'k/ey+"é<\\ 0123='


@pytest.mark.parametrize(
    "written",
    [
        lambda text: text,
        json.dumps,
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: json.dumps(text).replace("/", "\\/"),
        lambda text: json.dumps(text).replace("<", "\\u003c"),
        lambda text: json.dumps(json.dumps(text)),
        lambda text: quote(text, safe="[]"),
        lambda text: quote(text, safe="[]").lower(),
        lambda text: quote_plus(text, safe="[]"),
    ],
)
def test_a_secret_is_hidden_however_it_is_written(written):
    scrubber = Scrubber([SECRET])
    assert scrubber.text(written(SECRET) * 2) == written("[hidden]") * 2
    assert scrubber.bytes(written(SECRET).encode()) == written("[hidden]").encode()


def test_a_secret_that_contains_another_leaves_no_remainder():
    assert Scrubber(["12345678", "12345678-and-more"]).text("12345678-and-more") == "[hidden]"


def test_short_secrets_are_left_alone():
    assert Scrubber(["", "failed"]).text("the job failed") == "the job failed"


def test_a_clean_body_is_not_copied():
    body = b"QUJD" * 1000
    assert Scrubber([SECRET]).bytes(body) is body


def test_a_secret_is_hidden_wherever_the_pieces_divide_it():
    scrubber = Scrubber([SECRET, f"{SECRET} and more"])
    data = f"{SECRET} a {json.dumps(SECRET)}{SECRET} and more{SECRET[:-1]}".encode()
    for size in range(1, len(data) + 1):
        scrub = scrubber.in_pieces().scrub
        pieces = [scrub(data[start : start + size]) for start in range(0, len(data), size)]
        whole = b"".join([*pieces, scrub(b"", last=True)])
        assert whole == f'[hidden] a "[hidden]"[hidden]{SECRET[:-1]}'.encode()
