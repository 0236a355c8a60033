"""What people see past a limit."""

import asyncio

import pytest

from jobbot.core.watch import MOST_MENTIONS
from jobbot.testing.backends import Scripted
from tests.team import FOREVER, until


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (b'"%s"' % (b"x" * 2**20), "the reply is larger than 1 MB"),
        (b"[" * 5000 + b"]" * 5000, "the JSON nests too deeply"),
        (b"[%s[]]" % (b"[]," * 10_000), "the JSON has over 10,000 lists and objects"),
    ],
    ids=["large", "deep", "wide"],
)
async def test_a_reply_that_cannot_be_read_is_named_as_such(team, monkeypatch, output, cause):
    monkeypatch.setattr("jobbot.net.client.LARGEST_REPLY", 2**20)
    monkeypatch.setattr("jobbot.backends.wire.MOST_CONTAINERS", 10_000)
    await team.type("subscribe", channel=(alerts := team.slack.add_channel("alerts")))
    job = team.job()
    job.pin(Scripted(body=b'{"status":"COMPLETED","output":%s}' % output))
    thread = await team.watch(job)
    await asyncio.sleep(60)
    assert f"*Can't read RunPod's answer:* {cause}." in thread.card.reads
    assert not any("Can't reach" in post.reads for post in team.posts(alerts))

    job.pin(None)
    job.forget()
    ending = await thread.ending(120)
    assert "expired" in ending.text
    assert f"Its last answer could not be read: {cause}." in ending.reads


async def test_nobody_is_promised_a_mention_that_will_not_come(team):
    job = team.job(running=FOREVER)
    thread = await team.watch(job)
    *others, late = (team.slack.add_user(f"person{n}") for n in range(MOST_MENTIONS))
    for person in others:
        assert "I'll mention you" in await team.type(job.words, person)
    assert "already mentions 50 people" in await team.press(thread.card, "Follow", late)
    job.finish()
    assert (await thread.ending()).pings == {team.ada, *others}


async def test_a_long_stream_shows_its_end_and_its_whole_length(team):
    chunks = [f"{number:04} " * 100 for number in range(40)]
    thread = await team.watch(team.job(endpoint="llm", chunks=chunks, running=20, images=0))
    await thread.ending()
    assert "".join(chunks)[-4990:] in thread.replies[0].reads
    assert "the last 5,000 of 20,000 characters" in thread.replies[0].reads


async def test_the_endings_of_a_fold_that_slack_finds_too_long_go_one_by_one(team):
    team.slack.fault = lambda _, args: "msg_blocks_too_long" if "too fast" in str(args) else None
    for _ in range(30):
        await team.type(team.job(images=0).words)

    def endings():
        return [reply for post in team.posts() for reply in team.slack.replies(post) if reply.pings]

    await until(lambda: len(endings()) == 30, 200)
    assert "msg_blocks_too_long" in team.calls("chat.postMessage")
