"""People, backends and Slack do anything in any order, and the whole bot keeps its promise.

What Slack shows is compared with what the stand-in backend did, never with the bot's own records.
"""

import asyncio
import contextlib
import functools
import logging
import re
import tempfile
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from jobbot.core.clock import MINUTE
from jobbot.core.snapshot import State
from jobbot.slack.manifest import SCOPES
from jobbot.testing.backends import BackendStandIns, Plan, Scripted
from jobbot.testing.slack import Fault, SlackStandIn
from tests.team import FOREVER, Team
from tests.virtual_time import VirtualClock, VirtualTimeLoop

JOBS = st.integers(0, 2)
EITHER = st.integers(0, 1)
ENDS = st.sampled_from([State.FAILED, State.SUCCEEDED, State.TIMED_OUT, State.CANCELLED])
PAUSES = st.sampled_from([8, 0, 0.5, 2, 20])
ODD_REPLIES = [
    Scripted(404, json={"error": "job not found"}),  # too briefly to be believed
    Scripted(500),
    Scripted(429, b"{}", headers={"Retry-After": "3"}),
    Scripted(401, b"{}"),
    Scripted(body=b"<html>Bad gateway</html>"),
    Scripted(cut=True),
    Scripted(json={"status": "PONDERING"}),
    Scripted(json={"status": "IN_PROGRESS", "output": "<!channel> 40%"}),
    Scripted(json={"status": "IN_QUEUE"}),
]
SAID = {
    "finished": State.SUCCEEDED,
    "succeeded": State.SUCCEEDED,
    "failed": State.FAILED,
    "timed out": State.TIMED_OUT,
    "cancelled": State.CANCELLED,
    "expired": State.EXPIRED,
    "not found": State.EXPIRED,  # either way, the backend has forgotten it
}
VERDICT = re.compile(rf"(?:(\d+) )?({'|'.join(SAID)})", re.IGNORECASE)
RETENTION = 30 * MINUTE


def on_the_loop(method):
    @functools.wraps(method)
    def run(self, **arguments):
        self.runner.run(method(self, **arguments))

    return run


def key_of(message):
    return message.metadata["event_payload"]["key"]


def is_ending(message):
    return key_of(message).endswith(":ending")


def verdicts(message):
    """How many jobs it says ended in each way."""
    said = Counter()
    for number, word in VERDICT.findall(message.text.split(". ")[0]):
        said[SAID[word.lower()]] += int(number or 1)
    return said


class Workday(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner(loop_factory=VirtualTimeLoop)
        self.stack = contextlib.AsyncExitStack()
        self.faults = deque()
        self.watches_begun = 0
        self.threads_promised = 0  # each is new, or one whose card was not yet posted
        self.broken = False

    @initialize(history_delay=st.sampled_from([0, 4]), first=st.lists(JOBS, min_size=1))
    @on_the_loop
    async def begin(self, history_delay, first):
        clock, enter = VirtualClock(), self.stack.enter_async_context
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        slack = await enter(SlackStandIn(clock, SCOPES))
        slack.history_delay, slack.fault = history_delay, self.next_fault
        self.team = team = Team(slack, await enter(BackendStandIns(clock)), clock, folder / "db")
        self.stack.push_async_callback(team.stop)
        await team.start()
        self.people = [team.ada, team.grace]
        self.channels = [team.channel, slack.add_channel("other")]
        endless = Plan(running=FOREVER, images=0)
        endless = replace(endless, retried=replace(endless, retried=endless))
        self.jobs = [
            team.job(queued=queued, running=FOREVER, images=0, retried=endless)
            for queued in (0, 3, FOREVER)
        ]
        self.truths = {job.id: set() for job in self.jobs}  # each way in which it has ended
        for number in range(len(self.jobs)):
            await self.ask([number], team.ada, team.channel)
        await self.ask(first, team.grace, self.channels[1])

    # People

    @rule(jobs=st.lists(JOBS, min_size=1, max_size=3), who=EITHER, where=EITHER, pause=PAUSES)
    @on_the_loop
    async def watch(self, jobs, who, where, pause):
        await self.ask(jobs, self.people[who], self.channels[where])
        await asyncio.sleep(pause)

    @rule(word=st.sampled_from(["retry", "cancel", "unwatch"]), job=JOBS, who=EITHER, pause=PAUSES)
    @on_the_loop
    async def command(self, word, job, who, pause):
        await self.act(word, job, self.people[who])
        await asyncio.sleep(pause)

    @rule(nth=st.integers(0, 11), who=EITHER, pause=PAUSES)
    @on_the_loop
    async def press(self, nth, who, pause):
        if buttons := [(post, label) for post in self.shown() for label in post.buttons]:
            await self.team.slack.press(self.people[who], *buttons[nth % len(buttons)])
        await asyncio.sleep(pause)

    # The backend

    @rule(job=JOBS, ends=ENDS, pause=PAUSES)
    @on_the_loop
    async def end(self, job, ends, pause):
        self.finish(self.jobs[job], ends)
        await asyncio.sleep(pause)

    @rule(job=JOBS, seen_after=PAUSES, pause=PAUSES)
    @on_the_loop
    async def fail_and_be_retried(self, job, seen_after, pause):
        self.finish(self.jobs[job], State.FAILED)
        await asyncio.sleep(seen_after)
        await self.act("retry", job, self.team.admin)
        await asyncio.sleep(pause)

    @rule(job=JOBS, replies=st.permutations(ODD_REPLIES), times=st.integers(1, 3))
    @on_the_loop
    async def answer_oddly(self, job, replies, times):
        # A stale answer about a job that has ended cannot be told from a retry made elsewhere.
        if not self.jobs[job].state.ended and not self.jobs[job].is_scripted:
            self.jobs[job].script(*[replies[0]] * times, *replies[1:3])
            await asyncio.sleep(8)

    @rule(pause=PAUSES)
    @on_the_loop
    async def forget(self, pause):
        self.jobs[-1].forget()
        await asyncio.sleep(pause)

    # Slack, the process and time

    @rule(faults=st.lists(st.sampled_from(Fault), min_size=1, max_size=4))
    def spoil_the_next_posts(self, faults):
        self.faults = deque(faults)

    @rule(down_for=st.sampled_from([0, 16 * MINUTE]), pause=PAUSES)
    @on_the_loop
    async def restart(self, down_for, pause):
        await self.team.stop()
        self.team.clock.jump(down_for)
        await self.team.start()
        await asyncio.sleep(pause)

    # What must hold after every step

    @invariant()
    @on_the_loop
    async def slack_tells_the_truth_once(self):
        self.broken = True
        self.note_truths()
        shown = self.shown()
        assert [key for key, n in Counter(map(key_of, shown)).items() if n > 1] == []
        for message in shown:
            must_ping = is_ending(message) or "looks stuck" in message.text
            may_ping = must_ping or ":declined:" in key_of(message)
            assert message.pings <= {*self.people, self.team.admin}, message.reads
            assert may_ping if message.pings else not must_ping, message.reads
        for ending in filter(is_ending, shown):
            named = [job for job in self.jobs if job.id[:8] in ending.text] or self.jobs
            possible = set().union(*(self.truths[job.id] for job in named))
            assert verdicts(ending) and set(verdicts(ending)) <= possible, ending.text
        self.broken = False

    # What must hold once things have settled

    def teardown(self):
        try:
            if not self.broken and hasattr(self, "truths"):
                self.runner.run(self.settle())
                self.slack_tells_the_truth_once()
                self.runner.run(self.audit())
        finally:
            self.runner.run(self.stack.aclose())
            self.runner.close()

    async def settle(self):
        self.faults.clear()
        for _ in range(2):  # a retry that was still on its way starts a job again
            for job in self.jobs:
                self.finish(job, State.SUCCEEDED)
            await asyncio.sleep(2 * MINUTE)

    async def audit(self):
        cards = [card for channel in self.channels for card in self.team.posts(channel)]
        assert 0 <= len(cards) - self.watches_begun <= self.threads_promised
        for card in cards:
            watch_id = key_of(card).partition(":")[0]
            _, watch = await self.team.http("GET", f"/api/v1/watches/{watch_id}")
            endings = list(filter(is_ending, self.team.slack.replies(card)))
            rounds = [int(key_of(ending).split(":")[1]) for ending in endings]
            assert sorted(rounds) == list(range(1, len(rounds) + 1))
            assert len(endings) <= 1 + sum(job.actions.count("retry") for job in self.jobs)
            if watch["state"] == "stopped":
                assert "Stopped watching" in card.text
                continue
            assert endings, card.reads
            last = endings[rounds.index(len(rounds))]
            jobs = [job for job in self.jobs if job.id in {each["id"] for each in watch["jobs"]}]
            if not any(State.EXPIRED in self.truths[job.id] for job in jobs):
                assert verdicts(last) == Counter(job.state for job in jobs), last.text
            if len(verdicts(last)) == 1:
                assert verdicts(card).keys() == verdicts(last).keys(), (card.text, last.text)

    # Helpers

    async def ask(self, numbers, user, channel):
        ids = " ".join(self.jobs[number].id for number in numbers)
        answer = await self.team.type(f"seedream {ids}", user, channel)
        assert answer is None or "thread" in answer
        self.watches_begun += answer is None

    async def act(self, word, number, user):
        answer = await self.team.type(f"{word} {self.jobs[number].id}", user)
        self.threads_promised += "a new thread" in answer

    def finish(self, job, ends):
        if not job.state.ended:
            job.plan = replace(job.plan, ends=ends)
            job.finish()
        self.note_truths()

    def note_truths(self):
        for job in self.jobs:
            if job.state.ended:
                self.truths[job.id].add(job.state)
            if job.forgotten or self.team.clock() - job.ended_at > RETENTION:
                self.truths[job.id].add(State.EXPIRED)

    def next_fault(self, method, _):
        return self.faults.popleft() if self.faults and method == "chat.postMessage" else None

    def shown(self):
        cards = [card for channel in self.channels for card in self.team.posts(channel)]
        return cards + [reply for card in cards for reply in self.team.slack.replies(card)]


@pytest.mark.slow
def test_each_watch_has_one_truthful_ending_a_round(caplog):
    run_state_machine_as_test(
        Workday,
        settings=settings(
            max_examples=settings().max_examples // 5,
            stateful_step_count=20,
            phases=[Phase.generate],  # real sockets make shrinking slow, and a run is short
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
