"""Signals need a real process, so these few tests wait in real time."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time

from jobbot.slack.manifest import SCOPES
from jobbot.testing.slack import Fault, SlackStandIn
from tests.net.raw_server import RawServer, response

PATIENCE = 30

# With RunPod's own URL, the bot would ask RunPod for its endpoints' names as it starts.
RUNPOD = {"RUNPOD_API_KEY": "rpa_0123456789", "RUNPOD_ENDPOINT_BASE_URL": "http://127.0.0.1:9"}


@contextlib.asynccontextmanager
async def process(folder, *words, **env):
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "jobbot", *words),
        cwd=folder,
        env=kept | {"JOBBOT_PORT": "0"} | RUNPOD | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    try:
        async with asyncio.timeout(PATIENCE):
            yield child
    finally:
        if child.returncode is None:
            child.kill()
        unread, _ = await child.communicate()
        print(unread.decode())  # shown if the test fails


async def stop(child, number):
    child.send_signal(number)
    output, _ = await child.communicate()
    return child.returncode, output.decode()


def test_sigterm_stops_a_running_bot_whose_log_holds_no_secret(tmp_path):
    async def scenario():
        bolt_trap = {"SLACK_CLIENT_ID": "1.2", "SLACK_CLIENT_SECRET": "3"}
        async with (
            SlackStandIn(time.time, SCOPES) as slack,
            process(tmp_path, "run", **slack.env, **bolt_trap, JOBBOT_LOG_LEVEL="debug") as bot,
        ):
            await slack.connected()
            await slack.command(slack.add_user("ada"), slack.add_channel("art"), "typed-words")
            code, log = await stop(bot, signal.SIGTERM)
        assert code == 0
        for private in "typed-words", "xoxb-", "xapp-", slack.url, "Traceback":
            assert private not in log

    asyncio.run(scenario())


def test_ctrl_c_stops_a_bot_that_is_still_starting(tmp_path):
    async def scenario():
        asked = asyncio.Event()
        async with SlackStandIn(time.time, SCOPES) as slack:
            slack.fault = lambda method, args: asked.set() or Fault.HANG
            async with process(tmp_path, "run", **slack.env) as bot:
                await asked.wait()
                code, log = await stop(bot, signal.SIGINT)
        assert code == 0
        assert log.endswith(f"Opened the database {tmp_path / 'jobbot.db'}\n")

    asyncio.run(scenario())


def test_ctrl_c_ends_a_wait_quietly(tmp_path):
    async def scenario():
        async with RawServer(response(status=503)) as runpod:
            words = "status", "seedream", "7f3a91c2-u1", "--wait"
            async with process(tmp_path, *words, RUNPOD_ENDPOINT_BASE_URL=runpod.url) as status:
                await status.stdout.readline()
                code, output = await stop(status, signal.SIGINT)
        assert code == 130
        assert "Traceback" not in output

    asyncio.run(scenario())
