"""A team's day: who asks for which jobs, where, and how."""

import asyncio
from collections.abc import Coroutine, Iterator
from random import Random
from typing import Any

from bench.chaos.jobs import OWN_WORKER, PLACES, STREAM_SHARE, JobMaker
from bench.chaos.people import People
from bench.chaos.slack import UnreliableSlack
from bench.chaos.truth import Job, Request, Subscription, Truth, Way

USERS, PUBLIC_CHANNELS, PRIVATE_CHANNELS = 20, 8, 2
FAILURE_SHARE, RETRY_SHARE, CANCEL_SHARE, SHARED_SHARE = 0.15, 0.8, 0.03, 0.04
NEW_ID_UNKNOWN_FOR = 8.0
BURST_SIZE = 60

Errand = Coroutine[Any, Any, None]


class Workload:
    def __init__(self, slack: UnreliableSlack, people: People, maker: JobMaker, dice: Random):
        self._slack, self._people, self._maker, self._dice = slack, people, maker, dice
        self.truth = Truth()
        self.jobs_made = 0
        self._users = [slack.add_user(f"person{number}") for number in range(USERS)]
        self.channels = [
            slack.add_channel(f"work{number}", private=number < PRIVATE_CHANNELS)
            for number in range(PRIVATE_CHANNELS + PUBLIC_CHANNELS)
        ]
        self._runpod_team = slack.add_channel("runpod-team")  # has both threads and alerts
        self.truth.subscriptions = [
            Subscription(slack.add_channel("failures")),
            Subscription(self._runpod_team, "runpod"),
            Subscription(slack.add_channel("scrapes"), "finedata", to_successes=True),
        ]

    async def subscribe(self) -> None:
        for each in self.truth.subscriptions:
            while await self._people.type(self._users[0], each.channel, each.command) is None:
                await asyncio.sleep(5)

    def next_errand(self, most_jobs: int) -> Errand:
        """Submits some jobs. The errand is to ask for them, and to act on what comes back."""
        draw = self._dice.random()
        if draw < 0.05 and most_jobs > 1:
            return self._batch(min(self._dice.randint(3, 30), most_jobs))
        if draw < 0.2:
            job = self._maker.job(self._maker.place(), failure_share=0.5)
            return self._people.ask(self._request([job], Way.API, channel=""))
        return self._single()

    def burst(self) -> Iterator[Errand]:
        """Single jobs that end together in one channel, faster than Slack takes posts."""
        channel = self._dice.choice(self.channels)
        for _ in range(BURST_SIZE):
            job = self._maker.job(OWN_WORKER, failure_share=0.3, running=30)
            yield self._people.ask(self._request([job], Way.API, channel))

    def one_on_each_backend(self) -> Iterator[Errand]:
        """The bot learns that a backend has recovered only by having a job to ask it about."""
        for place in PLACES:
            job = self._maker.job(place, failure_share=0, running=90)
            yield self._people.ask(self._request([job], Way.COMMAND, self._channel()))

    def _single(self) -> Errand:
        dice, place, channel = self._dice, self._maker.place(), self._channel()
        if place == OWN_WORKER and dice.random() < STREAM_SHARE:
            return self._people.ask(self._request([self._maker.stream()], Way.COMMAND, channel))
        if dice.random() < 0.01:
            return self._people.ask(self._request([self._maker.mistyped()], self._way(), channel))
        job = self._maker.job(place, FAILURE_SHARE)
        request = self._request([job], self._way(), channel)
        if dice.random() < 0.05:
            job.at_backend.forget()
            asyncio.get_running_loop().call_later(NEW_ID_UNKNOWN_FOR, _become_known, job)
        elif channel != self._runpod_team and dice.random() < SHARED_SHARE:
            return self._ask_from_two_channels(request)
        elif dice.random() < CANCEL_SHARE:
            return self._ask_and_cancel(request)
        return self._ask_and_retry(request, wanted=dice.random() < RETRY_SHARE)

    def _batch(self, size: int) -> Errand:
        place = self._maker.place()
        jobs = [self._maker.job(place, FAILURE_SHARE) for _ in range(size)]
        request = self._request(jobs, self._way(), self._channel(), f"sweep-{self.jobs_made}")
        return self._ask_and_retry(request, wanted=self._dice.random() < RETRY_SHARE)

    async def _ask_and_retry(self, request: Request, *, wanted: bool) -> None:
        await self._people.ask(request)
        jobs = [job.at_backend for job in request.jobs]
        can_be_retried = any(job.key.backend == "runpod" and job.plan.ends.failure for job in jobs)
        if wanted and can_be_retried and request.acknowledged:
            await self._people.retry_once_told(request)

    async def _ask_and_cancel(self, request: Request) -> None:
        await self._people.ask(request)
        await self._people.cancel(request)

    def _ask_from_two_channels(self, first: Request) -> Errand:
        channel = self._dice.choice([each for each in self.channels if each != first.channel])
        user = self._dice.choice([each for each in self._users if each != first.user])
        second = Request(first.jobs, self._way(), user, channel)
        self.truth.requests.append(second)

        async def one_then_the_other(pause: float) -> None:
            await self._people.ask(first)
            await asyncio.sleep(pause)
            await self._people.ask(second)

        return one_then_the_other(self._dice.uniform(0, 60))

    def _request(self, jobs: list[Job], way: Way, channel: str, label: str = "") -> Request:
        request = Request(jobs, way, self._dice.choice(self._users), channel, label)
        self.truth.requests.append(request)
        self.jobs_made += len(jobs)
        return request

    def _channel(self) -> str:
        return self._dice.choice([*self.channels, self._runpod_team])

    def _way(self) -> Way:
        return self._dice.choices(list(Way), [5, 2, 3])[0]


def _become_known(job: Job) -> None:
    job.at_backend.forgotten = False
