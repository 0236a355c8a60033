"""A small team, its Slack and its backends, around the real bot."""

import asyncio
import contextlib
import math
from dataclasses import dataclass

import aiohttp

from jobbot.app import running
from jobbot.core.snapshot import State
from jobbot.settings import Settings
from jobbot.testing.backends import Plan
from tests import postgres

FOREVER = math.inf
API_TOKEN, HOOK_SECRET = "api-token-for-tests", "hook-secret-for-tests"


async def until(probe, seconds=60):
    """Waits, in virtual time, for the probe to give something."""
    for _ in range(int(seconds * 4)):
        if found := probe():
            return found
        await asyncio.sleep(0.25)
    raise AssertionError(f"still nothing after {seconds} s")


@dataclass
class Thread:
    slack: object
    card: object

    @property
    def replies(self):
        return self.slack.replies(self.card)

    @property
    def endings(self):
        return [reply for reply in self.replies if reply.from_bot and reply.pings]

    async def ending(self, seconds=60):
        """The one ending, once time has shown that no other follows."""
        await until(lambda: self.endings, seconds)
        await asyncio.sleep(10)
        (ending,) = self.endings
        return ending


class Team:
    def __init__(self, slack, backends, clock, database):
        self.slack, self.backends, self.clock, self.database = slack, backends, clock, database
        self.ada, self.grace = slack.add_user("ada"), slack.add_user("grace")
        self.admin = slack.add_user("root")
        self.channel = slack.add_channel("renders")
        self._bot = contextlib.AsyncExitStack()
        self.url = ""

    async def start(self, **changes):
        own = {
            "JOBBOT_DATABASE": str(self.database),
            "JOBBOT_PORT": "0",
            "JOBBOT_ADMINS": self.admin,
            "JOBBOT_API_TOKEN": API_TOKEN,
            "JOBBOT_HOOK_SECRET": HOOK_SECRET,
        }
        settings = Settings.from_env(self.slack.env | self.backends.env | own | changes)
        self.url = await self._bot.enter_async_context(running(settings, self.clock))
        await asyncio.sleep(0.1)

    async def stop(self):
        await self._bot.aclose()

    async def restart(self, **changes):
        await self.stop()
        await self.start(**changes)

    def job(self, backend="runpod", endpoint="", id=None, **plan):
        return self.backends.submit(backend, endpoint, Plan(**plan), id)

    def failing(self, error="CUDA out of memory", **more):
        return self.job(ends=State.FAILED, error=error, **more)

    async def type(self, text, user=None, channel=None):
        """What the person is told at once, if anything."""
        answer = await self.slack.command(user or self.ada, channel or self.channel, text)
        return answer and answer.reads

    async def watch(self, *jobs, text="", user=None, channel=None):
        channel = channel or self.channel
        before = len(self.posts(channel))
        text = text or " ".join([jobs[0].words, *(job.id for job in jobs[1:])])
        assert await self.type(text, user, channel) is None
        return await self.thread(channel, before)

    async def thread(self, channel, index=0):
        return Thread(self.slack, (await until(lambda: self.posts(channel)[index:]))[0])

    async def press(self, message, label, user=None):
        """The private answer."""
        user = user or self.ada
        before = len(self.slack.ephemerals(user))
        await until(lambda: label in message.buttons)
        await self.slack.press(user, message, label)
        return (await until(lambda: self.slack.ephemerals(user)[before:]))[0].reads

    def posts(self, channel=None):
        return [m for m in self.slack.messages(channel or self.channel) if m.from_bot]

    def calls(self, method):
        return [outcome for name, outcome in self.slack.calls if name == method]

    def on_disk(self):
        if isinstance(self.database, str):
            return postgres.contents(self.database)
        folder = self.database.parent
        paths = [*folder.glob("jobbot.db*"), *folder.glob("jobbot.db-files/*")]
        return b"".join(path.read_bytes() for path in paths if path.is_file())

    async def http(self, method, path, token=API_TOKEN, **request):
        """The status and the JSON."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with aiohttp.request(method, self.url + path, headers=headers, **request) as reply:
            return reply.status, await reply.json()

    async def submit(self, *jobs, **fields):
        key = jobs[0].key
        body = {"backend": key.backend, "endpoint": key.endpoint, "job_ids": [j.id for j in jobs]}
        return await self.http("POST", "/api/v1/watches", json=body | fields)

    async def hook(self, backend, body, **query):
        query = {"token": HOOK_SECRET} | query
        return await self.http("POST", f"/hooks/{backend}", "", params=query, json=body)
