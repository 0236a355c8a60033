import asyncio

import pytest

from jobbot.demo.tour import ExpectedEnding, play_tour, problems
from jobbot.testing.backends import StandInJob
from jobbot.testing.slack import SlackStandIn

FINISHED = "<@{ada}> job 7f3a91c2 finished"


async def test_the_tour_passes_in_under_twenty_seconds(clock, capsys):
    began = asyncio.get_running_loop().time()
    assert await play_tour(clock)
    assert asyncio.get_running_loop().time() - began < 20
    printed = capsys.readouterr().out
    assert "/jobstatus sidearm " in printed
    assert printed.endswith("12 of 12 threads ended rightly.\n")


async def test_the_tour_fails_when_pictures_go_missing(clock, capsys, monkeypatch):
    monkeypatch.setattr(StandInJob, "images_as_sent", lambda job: [])
    assert not await play_tour(clock)
    assert "WRONG  the ending should show 2 images, not 0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("cards", "replies", "expected", "problem"),
    [
        (1, ["started", FINISHED], {}, None),
        (0, [], {}, "one card, not 0"),
        (2, [FINISHED], {}, "one card, not 2"),
        (1, ["job 7f3a91c2 finished"], {}, "one ending, not 0"),
        (1, [FINISHED, FINISHED], {}, "one ending, not 2"),
        (1, ["<@{ada}> job 00000000 finished"], {}, "should say '7f3a91c2'"),
        (1, ["<@{ada}> job 7f3a91c2 failed"], {}, "should say 'finished'"),
        (1, [FINISHED], {"failed": True}, "should say 'failed'"),
        (1, [FINISHED], {"says": ("a fox",)}, "should say 'a fox'"),
        (1, [FINISHED], {"images": 1}, "images, not 0"),
    ],
)
def test_each_problem_with_an_ending_is_named(cards, replies, expected, problem):
    slack = SlackStandIn(lambda: 1.0, scopes=[])
    ada, channel = slack.add_user("ada"), slack.add_channel("renders")
    posted = [slack.say(slack.bot_user, channel, "card") for _ in range(cards)]
    for reply in replies:
        slack.say(slack.bot_user, channel, reply.format(ada=ada), thread_ts=posted[0].ts)
    found = problems(slack, channel, ada, ExpectedEnding("7f3a91c2-0000", **expected))
    assert [each.endswith(problem) for each in found] == ([True] if problem else [])
