"""People and scripts, who ask again until they are acknowledged."""

import asyncio
import contextlib
import re
from collections import defaultdict
from collections.abc import Sequence
from random import Random

import aiohttp

from bench.chaos import reading
from bench.chaos.slack import UnreliableSlack
from bench.chaos.truth import Attempt, Request, Way
from jobbot.core.clock import HOUR, MINUTE
from jobbot.testing.slack import Message, NotAcknowledged

API_TOKEN = "api-token-for-chaos"
MOST_TRIES = 30
REFUSAL = re.compile("Please try again|If nothing follows, ask again")
REFUSAL_COMES_WITHIN = 30.0


class People:
    def __init__(
        self,
        slack: UnreliableSlack,
        http: aiohttp.ClientSession,
        api_urls: Sequence[str],
        dice: Random,
    ) -> None:
        self._slack, self._http, self._api_urls, self._dice = slack, http, api_urls, dice
        self._endings = defaultdict[str, asyncio.Future[Message]](asyncio.Future)
        self.waiting = 0  # to be acknowledged
        self.events_delivered_twice = 0
        slack.observers.append(self._notice)

    async def ask(self, request: Request) -> None:
        self.waiting += 1
        while not request.acknowledged and request.times_asked < MOST_TRIES:
            await asyncio.sleep(min(5 * request.times_asked, MINUTE))
            request.times_asked += 1
            if request.way is Way.API:
                request.acknowledged = await self._call_api(request)
            elif request.way is Way.MENTION and request.channel not in self._slack.closed:
                request.acknowledged = await self._mention(request)
            else:
                answer = await self.type(request.user, request.channel, _words(request))
                request.acknowledged = answer is not None
        self.waiting -= 1

    async def retry_once_told(self, request: Request) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2 * HOUR):
                await self._retry(request, await self._endings[request.name])

    async def cancel(self, request: Request) -> None:
        await asyncio.sleep(10)
        await self.type(request.user, request.channel, f"cancel {request.jobs[0].name}")

    async def type(self, user: str, channel: str, text: str) -> str | None:
        """The private answer, which may be empty. None if the command was not taken."""
        if self._slack.down:
            return None
        try:
            answer = await self._slack.command(user, channel, text)
        except NotAcknowledged:
            return None
        said = answer.reads if answer else ""
        return None if REFUSAL.search(said) else said

    async def _retry(self, request: Request, ending: Message) -> None:
        for job in request.jobs:
            job.retried_attempt = Attempt(job.at_backend.state, job.at_backend.ended_at)
        await asyncio.sleep(self._dice.uniform(1, 20))
        buttons = [label for label in ending.buttons if label.startswith("Retry")]
        if buttons and (request.label or self._dice.random() < 0.5):
            with contextlib.suppress(NotAcknowledged):
                await self._slack.press(request.user, ending, buttons[0])
        elif not request.label:
            answer = await self.type(request.user, request.channel, f"retry {request.name}")
            request.retry_acknowledged = reading.takes_retry(answer or "")

    async def _mention(self, request: Request) -> bool:
        slack, deliveries = self._slack, self._dice.choice([1, 1, 2])
        self.events_delivered_twice += deliveries > 1
        seen = len(slack.ephemerals(request.user))
        said = await slack.mention(request.user, request.channel, _words(request), None, deliveries)
        if said.ts not in slack.acknowledged_events:
            await asyncio.sleep(2 * MINUTE)  # Slack itself tries again
        acknowledged = said.ts in slack.acknowledged_events
        await asyncio.sleep(REFUSAL_COMES_WITHIN)
        answers = slack.ephemerals(request.user)[seen:]
        refused = any(
            each.channel == said.channel and REFUSAL.search(each.text) for each in answers
        )
        return acknowledged and not refused

    async def _call_api(self, request: Request) -> bool:
        key = request.jobs[0].at_backend.key
        body = {
            "backend": key.backend,
            "endpoint": key.endpoint,
            "job_ids": [job.at_backend.id for job in request.jobs],
            "channel": request.channel,
            "user": request.user,
            "label": request.label,
        }
        url = f"{self._dice.choice(self._api_urls)}/api/v1/watches"
        headers = {"Authorization": f"Bearer {API_TOKEN}"}
        try:
            async with self._http.post(url, json=body, headers=headers) as reply:
                if 400 <= reply.status < 429:
                    raise ValueError(f"The API refused {body}: {await reply.text()}")
                return reply.ok
        except (aiohttp.ClientError, TimeoutError):
            return False

    def _notice(self, message: Message) -> None:
        for ending in reading.endings_in(message):
            if not (told := self._endings[ending.name]).done():
                told.set_result(message)


def _words(request: Request) -> str:
    first, *others = (job.at_backend for job in request.jobs)
    label = [f'label="{request.label}"'] if request.label else []
    return " ".join([first.words, *(job.id for job in others), *label])
