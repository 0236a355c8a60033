"""What a bot's process runs: `jobbot run` itself, on scaled time."""

import asyncio
import logging
import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import asyncpg

import jobbot.cli.run
from bench.chaos.scaled_time import ScaledLoop, ScaledTime, as_work
from jobbot.app import running

Sabotage = Callable[[], None]  # breaks the bot on purpose, to show that the audit notices


def launch(
    env: Mapping[str, str], log: Path, scaled: ScaledTime, seat: int, sabotage: Sabotage | None
) -> None:
    os.chdir(log.parent)  # away from any .env
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    _log_true_time(scaled)
    for name in "execute", "fetch", "fetchval":
        setattr(asyncpg.Connection, name, as_work(getattr(asyncpg.Connection, name)))
    if sabotage:
        sabotage()
    with (
        patch("asyncio.events.new_event_loop", partial(_new_loop, scaled, seat)),
        patch("jobbot.cli.run.running", partial(running, clock=scaled.bots_clock)),
    ):
        sys.exit(jobbot.cli.main(["run"]))


def _new_loop(scaled: ScaledTime, seat: int) -> asyncio.AbstractEventLoop:
    loop, harness = ScaledLoop(scaled, seat), multiprocessing.parent_process()
    assert harness
    loop.add_reader(harness.sentinel, os._exit, 1)  # never outlive the harness
    return loop


def _log_true_time(scaled: ScaledTime) -> None:
    def record(*args: Any, **fields: Any) -> logging.LogRecord:
        made = logging.LogRecord(*args, **fields)
        made.created = scaled.true_clock()
        made.msecs = made.created % 1 * 1000
        return made

    logging.setLogRecordFactory(record)
