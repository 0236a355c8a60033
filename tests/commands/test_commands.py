from datetime import time

import pytest

from jobbot.commands import parse
from jobbot.core.commands import (
    Act,
    Action,
    Digest,
    Event,
    Filter,
    Help,
    ListJobs,
    ListSubscriptions,
    Mute,
    Stats,
    Subscribe,
    Unmute,
    Unsubscribe,
    Unwatch,
)
from jobbot.core.snapshot import State
from tests.commands.samples import CATALOG, OWN, SEEDREAM, URL, A, all_of, catalog_with, refusal

FAILED = frozenset({Event.FAILED})
HOUR, DAY = 3600, 86_400


@pytest.mark.parametrize(
    "text", ["", " \u200b", "help", "HELP!", "`help`", "--help", "-h", "?", "help me", "/jobstatus"]
)
def test_help(text):
    assert parse(text, CATALOG) == Help()


@pytest.mark.parametrize(
    ("words", "states", "search"),
    [
        ("", "", ""),
        ("all jobs", "", ""),
        ("Running, queued", "running queued", ""),
        ("active", "unseen queued running", ""),
        ("failed", "failed timed_out", ""),
        ("timed out", "timed_out", ""),
        ("`done`", "succeeded", ""),
        ("canceled jobs", "cancelled", ""),
        ("state=queued,running", "queued running", ""),
        ("succeeded a red fox, at dawn", "succeeded", "a red fox, at dawn"),
        ("portraits failed", "failed timed_out", "portraits"),
        ("“dog running”", "", "dog running"),
        ('label="spring sweep" state=done', "succeeded", "spring sweep"),
        ("7f3a91c2…", "", "7f3a91c2"),
        ("salt &amp; pepper", "", "salt & pepper"),
        (URL, "", A),
    ],
)
def test_list(words, states, search):
    expected = ListJobs(frozenset(map(State, states.split())), search)
    assert parse(f"List {words}", CATALOG) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("all my jobs", ListJobs(mine=True)),
        ("fox today mine", ListJobs(search="fox", mine=True, today=True)),
        ("<@U1|ada>, <@W2> <@U1>", ListJobs(people=("U1", "W2"))),
        ("portrait of my cat", ListJobs(search="portrait of my cat")),
        ('"@ada gold mine today"', ListJobs(search="@ada gold mine today")),
    ],
)
def test_list_by_person_and_day(words, expected):
    assert parse(f"list {words}", CATALOG) == expected


@pytest.mark.parametrize(
    ("words", "job_id"),
    [
        *((words, A) for words in [A, f"seedream {A}", f"{A} nano banana", f"<{URL}>"]),
        *((words, A) for words in [f"runpod ep0llm {A}", f"{A} runpod ep0llm", f"job {A} please"]),
        *((words, "7f3a91c2") for words in ["`7f3a91c2`", "7f3a91c2…", "7f3a91c2..."]),
        ("runpod ep 7f3a91c2", "7f3a91c2"),
        ("abcdefab", "abcdefab"),
        ("sync-7f3", "sync-7f3"),
    ],
)
def test_commands_on_one_job(words, job_id):
    assert parse(f"unwatch {words}", CATALOG) == Unwatch(job_id)
    assert parse(f"stop watching {words}", CATALOG) == Unwatch(job_id)
    assert parse(f"Cancel {words}", CATALOG) == Act(Action.CANCEL, job_id)
    assert parse(f"*retry* {words}", CATALOG) == Act(Action.RETRY, job_id)


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("", Filter()),
        ("all", Filter(events=frozenset(Event))),
        ("to failures", Filter(events=FAILED)),
        ("Stuck,failed", Filter(events=FAILED | {Event.STUCK})),
        ("seedream failed", Filter(*SEEDREAM, events=FAILED)),
        ("failed runpod", Filter("runpod", events=FAILED)),
        ("runpod failed", Filter("runpod", events=FAILED)),
        ("runpod ep0llm failed", Filter(*OWN, events=FAILED)),
        ("stream endpoint=`ep0llm`", Filter(*OWN)),
        ("runpod seedream", Filter(*SEEDREAM)),
        ("endpoint=ep0llm", Filter(endpoint="ep0llm")),
        ("endpoint=seedream", Filter(endpoint=SEEDREAM[1])),
        ("nanobanana", Filter("acedata")),
        ("sidearm label=“nightly run”", Filter("sidearm", label="nightly run")),
    ],
)
def test_filters(words, wanted):
    assert parse(f"subscribe {words}", CATALOG) == Subscribe(wanted)
    assert parse(f"unsubscribe {words}", CATALOG) == Unsubscribe(wanted)
    assert parse(f"stats {words}", CATALOG) == Stats(wanted, DAY)
    assert parse(f"stats {words} 7d", CATALOG) == Stats(wanted, 7 * DAY)


def test_only_subscribing_needs_the_backend_on():
    catalog = catalog_with("ACEDATACLOUD_API_TOKEN")
    assert "SDRM_API_KEY" in refusal("subscribe sidearm", catalog).cause
    assert parse("unsubscribe sidearm", catalog) == Unsubscribe(Filter("sidearm"))
    assert parse("subscribe nano_banana", catalog) == Subscribe(Filter("acedata"))
    assert parse("unsubscribe nano_banana", catalog) == Unsubscribe(Filter("acedata"))


@pytest.mark.parametrize(
    ("typed", "mention"),
    [
        *((typed, "U0ANN") for typed in ["<@U0ANN>", "<@U0ANN|Ann Lee>", "@U0ANN", "U0ANN"]),
        ("&lt;@W012&gt;", "W012"),
        ("<!subteam^S0OPS|@on-call>", "S0OPS"),
        *((typed, "here") for typed in ["<!here>", "<!here|here>", "@Here", '"@here"']),
        *((typed, "channel") for typed in ["<!channel>", "@channel"]),
    ],
)
def test_mentions(typed, mention):
    expected = Subscribe(Filter(events=FAILED), mention)
    assert parse(f"subscribe mention={typed} failed", CATALOG) == expected


@pytest.mark.parametrize("words", ["mention=@ann", "mention=@SAM", "@on-call", "mention=<#C1|x>"])
def test_a_name_that_slack_did_not_resolve(words):
    assert "pick the person" in all_of(refusal(f"subscribe {words}"))


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("subscribe <@U0ANN>", Subscribe(Filter(), "U0ANN")),
        ("Subscriptions", ListSubscriptions()),
        ("subscribe list", ListSubscriptions()),
        ("mute", Mute(HOUR)),
        ("mute 2H", Mute(2 * HOUR)),
        *((f"mute {typed}", Mute(5400)) for typed in ["90m", "1h30m", "1h 30 min", "1.5h"]),
        ("mute “2 hours”", Mute(2 * HOUR)),
        ("mute for an hour", Mute(HOUR)),
        ("mute 30d", Mute(30 * DAY)),
        ("unmute", Unmute()),
        ("mute off", Unmute()),
        *((f"digest {typed}", Digest(time(9))) for typed in ["09:00", "9am", "at 9 A.M.", "0900"]),
        ("digest 9:30 pm", Digest(time(21, 30))),
        ("digest 12am", Digest(time(0))),
        ("digest 00:00", Digest(time(0))),
        ("digest 12pm", Digest(time(12))),
        ("digest OFF", Digest(None)),
        ("stats last 2 days runpod", Stats(Filter("runpod"), 2 * DAY)),
        ("stats week", Stats(Filter(), 7 * DAY)),
    ],
)
def test_channel_commands(text, command):
    assert parse(text, CATALOG) == command


@pytest.mark.parametrize(
    ("text", "cause", "example"),
    [
        ("unwatch", "id is missing", "unwatch <id>"),
        ("cancel j1 j2", "one job id at a time", "cancel j1"),
        ("list state=faild", 'no state called "faild"', "list failed"),
        ("list " + "x" * 201, "at most 200", "list"),
        ("subscribe sedream failed", "Did you mean", "subscribe seedream failed"),
        ("subscribe runpod faild label=x", "Did you mean", 'subscribe runpod failed label="x"'),
        ("subscribe pineapple", '"pineapple"', "subscribe failed"),
        ("subscribe sidearm finedata", "one backend at a time", "subscribe finedata"),
        ("subscribe sidearm endpoint=x", "not a valid endpoint id for sidearm", ""),
        ("subscribe endpoint=../x", "not a valid endpoint", ""),
        *((f"mute {typed}", "not a length", "mute 2h") for typed in ["2", "0h", "-1h", "ever"]),
        ("mute 1,5h", "not a length", "mute 2h"),
        ("mute 31d", "at most 30 days", "mute 2h"),
        ("stats 5w", "at most 30 days", "stats 7d"),
        ("digest", "missing", "digest 09:00"),
        *((f"digest {at}", "not a time", "digest 09:00") for at in ["24:00", "9:60", "13pm"]),
    ],
)
def test_mistakes(text, cause, example):
    mistake = refusal(text)
    assert cause in mistake.cause
    assert mistake.example == example


def test_words_that_would_be_misread_are_refused():
    assert "one backend at a time" in refusal("subscribe runpod sidearm").cause
    assert "for subscriptions" in refusal(f"seedream {A} mention=<@U012AB3CD>").cause
