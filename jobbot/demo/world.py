"""The real bot, wired to the stand-ins, in a workspace with two people and three channels."""

import os
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from jobbot.app import running
from jobbot.core.clock import Clock
from jobbot.settings import Settings
from jobbot.slack.manifest import SCOPES
from jobbot.testing.backends import BackendStandIns
from jobbot.testing.slack import SlackStandIn


@dataclass(frozen=True)
class World:
    """The running stand-ins and bot, and the ids of the two people and three channels."""

    slack: SlackStandIn
    backends: BackendStandIns
    bot_url: str
    api_token: str
    ada: str
    grace: str
    renders: str
    team_alerts: str
    studio: str


@asynccontextmanager
async def open_world(clock: Clock) -> AsyncIterator[World]:
    async with AsyncExitStack() as stack:
        stack.enter_context(_without_outside_settings())
        folder = stack.enter_context(TemporaryDirectory(prefix="jobbot-demo-"))
        slack = await stack.enter_async_context(SlackStandIn(clock, scopes=SCOPES))
        backends = await stack.enter_async_context(BackendStandIns(clock))
        api_token = secrets.token_urlsafe()
        own_env = {
            "JOBBOT_DATABASE": str(Path(folder, "jobbot.db")),
            "JOBBOT_PORT": "0",
            "JOBBOT_API_TOKEN": api_token,
        }
        settings = Settings.from_env(slack.env | backends.env | own_env)
        bot_url = await stack.enter_async_context(running(settings, clock=clock))
        await slack.connected()
        yield World(
            slack,
            backends,
            bot_url,
            api_token,
            ada=slack.add_user("ada", admin=True),
            grace=slack.add_user("grace"),
            renders=slack.add_channel("renders"),
            team_alerts=slack.add_channel("team-alerts"),
            studio=slack.add_channel("studio"),
        )


@contextmanager
def _without_outside_settings() -> Iterator[None]:
    """Hide the variables that libraries read. Slack's SDK would proxy even loopback calls."""
    names = [name for name in os.environ if _is_read_by_libraries(name.upper())]
    hidden = {name: os.environ.pop(name) for name in names}
    os.environ["NO_PROXY"] = "*"  # with no variable at all, Python asks the system for its proxy
    try:
        yield
    finally:
        del os.environ["NO_PROXY"]
        os.environ.update(hidden)


def _is_read_by_libraries(name: str) -> bool:
    return name.endswith("_PROXY") or name.startswith(("SLACK_", "SSL_CERT_"))
