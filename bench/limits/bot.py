"""The real bot in a child process with capped memory and CPU, measured from outside. Linux only."""

import asyncio
import contextlib
import os
import resource
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from jobbot.slack.manifest import SCOPES
from jobbot.testing.backends import BackendStandIns, Plan, Scripted
from jobbot.testing.backends.job import StandInJob
from jobbot.testing.slack import SlackStandIn
from jobbot.testing.slack.model import Message

MB = 1024 * 1024
MEMORY_CAP = 1536 * MB
CPU_CAP = 180  # seconds
PATIENCE = 120
TOKEN = "a-token-for-the-bench"


@dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    peak_mb: float = 0
    slowest_ack: float = 0  # of `help`, typed again and again: the longest stall, as people feel it


class CappedBot:
    def __init__(
        self, slack: SlackStandIn, backends: BackendStandIns, http: aiohttp.ClientSession, pid: int
    ) -> None:
        self.slack, self.backends, self._http = slack, backends, http
        self._proc = Path(f"/proc/{pid}")
        self.user, self.channel = slack.add_user("ada"), slack.add_channel("renders")
        self.cost = Cost()

    def job(self, **plan: Any) -> StandInJob:
        return self.backends.submit("runpod", "worker", Plan(**{"images": 0} | plan))

    def job_with_reply(self, body: bytes, **headers: str) -> StandInJob:
        job = self.job()
        job.pin(Scripted(body=body, headers={k.replace("_", "-"): v for k, v in headers.items()}))
        return job

    async def type(self, text: str, user: str = "") -> str:
        answer = await self.slack.command(user or self.user, self.channel, text)
        return answer.reads if answer else ""

    async def request(self, method: str, path: str, **more: Any) -> tuple[int, str]:
        async with self._http.request(method, path, **more) as reply:
            return reply.status, await reply.text()

    async def submit(self, job: StandInJob, **fields: str) -> None:
        body = {"text": job.words, "user": self.user} | fields
        status, answer = await self.request("POST", "/api/v1/watches", json=body)
        assert status in (200, 201), answer

    async def until(self, wanted: Callable[[Message], object], count: int = 1) -> Message:
        """The first such message, once there are `count` of them."""
        async with asyncio.timeout(PATIENCE):
            while True:
                cards = self.slack.messages(self.channel)
                replies = [reply for card in cards for reply in self.slack.replies(card)]
                if len(found := list(filter(wanted, cards + replies))) >= count:
                    return found[0]
                await asyncio.sleep(0.02)

    async def ending(self, count: int = 1) -> Message:
        return await self.until(lambda each: each.pings and "copying" not in each.reads, count)

    @contextlib.asynccontextmanager
    async def measured(self) -> AsyncIterator[None]:
        began, cpu = time.monotonic(), self._cpu()
        async with asyncio.TaskGroup() as tasks:
            typing = tasks.create_task(self._keep_typing())
            yield
            typing.cancel()
        self.cost.seconds, self.cost.cpu = time.monotonic() - began, self._cpu() - cpu
        status = (self._proc / "status").read_text()
        self.cost.peak_mb = int(status.partition("VmHWM:")[2].split()[0]) / 1024

    async def _keep_typing(self) -> None:
        while True:
            began = time.monotonic()
            await self.type("help")  # raises if Slack's three seconds pass
            self.cost.slowest_ack = max(self.cost.slowest_ack, time.monotonic() - began)
            await asyncio.sleep(0.05)

    def _cpu(self) -> float:
        user, system = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextlib.asynccontextmanager
async def capped_bot() -> AsyncIterator[CappedBot]:
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        slack = await enter(SlackStandIn(time.time, SCOPES))
        backends = await enter(BackendStandIns(time.time))
        port = _free_port()
        own = {"JOBBOT_PORT": str(port), "JOBBOT_LOG_LEVEL": "ERROR"}
        own |= {"JOBBOT_API_TOKEN": TOKEN, "JOBBOT_HOOK_SECRET": TOKEN}
        pid = await enter(_child(slack.env | backends.env | own))
        await asyncio.wait_for(slack.connected(), PATIENCE)
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        http = await enter(aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=bearer))
        yield CappedBot(slack, backends, http, pid)


@contextlib.asynccontextmanager
async def _child(env: Mapping[str, str]) -> AsyncIterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "jobbot", "run", env=env, cwd=folder, preexec_fn=_cap
        )
        try:
            yield child.pid
        finally:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            await child.wait()


def _cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def completed(output: bytes) -> bytes:
    return b'{"status":"COMPLETED","output":' + output + b"}"


def repeated(value: bytes, size: int) -> bytes:
    """A JSON list of about that many bytes."""
    return b"[" + (value + b",") * (size // (len(value) + 1)) + value + b"]"
