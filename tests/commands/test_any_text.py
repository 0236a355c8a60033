import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobbot.commands import LONGEST_COMMAND, find_jobs, parse
from jobbot.commands.grammar import COMMANDS
from jobbot.core.commands import MOST_JOBS, WatchJobs
from jobbot.core.errors import Mistake
from tests.commands.samples import CATALOG, URL, A, B, all_of, refusal

PIECES = [
    *(alias.word for alias in CATALOG.aliases),
    *COMMANDS,
    *(A, B, URL, "j1", "job", "curl", "failed", "2h", "9am", "https://", "[::", "&lt;", "<@U1>"),
    *("label=", "endpoint=", "mention=", "state=", "backend=", "id=", '{"id":', "Bearer", "1."),
    *("job_id", "\t", ";", "P(id=", "…"),
    *"\"'“”`*_~<>|{}[]:,./\\=@\n\u200b\ud800²",
]
TEXTS = st.lists(
    st.tuples(st.sampled_from(PIECES) | st.text(max_size=4), st.sampled_from(["", " ", " "])),
    max_size=10,
).map(lambda parts: "".join(piece + gap for piece, gap in parts))


def outcome(read, text):
    try:
        return repr(read(text, CATALOG))
    except Mistake as mistake:
        return all_of(mistake)


@settings(max_examples=300)
@given(TEXTS | st.text(), st.sampled_from([parse, find_jobs]))
def test_any_text_is_understood_or_refused_with_a_cause(text, read):
    assert_understood_or_refused(text, read)


def assert_understood_or_refused(text, read):
    try:
        command = read(text, CATALOG)
    except Mistake as mistake:
        assert mistake.cause
        assert len(all_of(mistake).encode()) < 3000
        return
    if isinstance(command, WatchJobs):
        assert 1 <= len(set(command.jobs)) == len(command.jobs) <= MOST_JOBS
        assert all(CATALOG.key(*key) == key for job in command.jobs for key in job.keys)


@pytest.mark.parametrize(
    "key",
    [
        *("rpa_X", "r8_X", "fd_X", "sk-X", "sk–X", "sk_live_X", "xoxb-1-X", "xapp-1-X", "_rpa_X_"),
        *("github_pat_X", "ghs_X", "AIzaSyXX"),
        *("rp\u200ba_X", "Bearer X", "bearer\u00a0`X`", "Key X", "Authorization: Basic X"),
        *("-H 'x-api-key: X'", "X-API-Key X", "api_key=X", "RUNPOD_API_KEY=“X”", "--api-key X"),
        *('{"apiKey": "X"}', "token: X", "https://example.com/?token=X", "https://me:X@a.io"),
    ],
)
def test_a_pasted_key_goes_nowhere(key):
    key = key.replace("X-API", "x-API").replace("X", "Pasted0123456789")
    forms = ["K", "seedream K", f"seedream {A} K", "runpod K j1", f"sedream K {A}", "list K"]
    forms += ["seedream j1 label=«K»", "seedream j1 label=K", "list label=K", "list state=K"]
    forms += ["cancel K", "subscribe K", "subscribe endpoint=K", "subscribe mention=K", "mute K"]
    forms += [f"curl K {URL}", "digest K", "stats runpod K", "backend=K j1"]
    for form in forms:
        for read in (parse, find_jobs):
            assert "Pasted" not in outcome(read, form.replace("K", key)), form


def test_text_over_the_limit_is_refused():
    for read in (parse, find_jobs):
        assert "150,000" in refusal("x" * (LONGEST_COMMAND + 1), read=read).cause
        assert "10,000 words" in refusal("x " * 10_001, read=read).cause


# bench.limits times these too.
OPENINGS = ["", "runpod ", "list ", "subscribe ", '{"id":']
REPEATED = [
    *("a", "a ", "_a ", "-", " ", "<", "<@", "<http://a|", "{", '{"', '\\"', "label=“", "://"),
    *("key ", "token:", "\u200d", "seedream ", "seedream j1 ", "1. ", ":a", "a?", "http://a,"),
    *("id,a\n", "1\t2\n", "a(b=", "job 1 ", "_a -runpod "),
]


@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("unit", REPEATED)
def test_repetitive_text_gets_a_short_answer(opening, unit):
    text = opening + unit * (2_000 // len(unit))
    assert len(outcome(parse, text)) + len(outcome(find_jobs, text)) < 3000
