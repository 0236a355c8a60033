"""`jobbot run`: the bot, until it is told to stop."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
from argparse import Namespace
from collections.abc import Callable

from jobbot.app import running
from jobbot.cli.logs import set_up_logging
from jobbot.cli.terminal import Exit
from jobbot.settings import Settings

log = logging.getLogger(__name__)


def main(_: Namespace) -> Exit:
    settings = Settings.load()
    settings.require_slack()
    set_up_logging(settings.log_level, settings.secrets, as_json=settings.json_logs)
    for warning in settings.warnings:
        log.warning("%s", warning)
    disable_bolt_oauth()
    _make_full_collections_rare()
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(run(settings))
    return Exit.SUCCESS


def disable_bolt_oauth() -> None:
    """Unset two variables that, even if empty, make Bolt use OAuth and drop the bot token."""
    os.environ.pop("SLACK_CLIENT_ID", None)
    os.environ.pop("SLACK_CLIENT_SECRET", None)


async def run(settings: Settings) -> None:
    """Run the bot until a signal comes. During start-up, the signal cancels this task instead."""
    task = asyncio.current_task()
    assert task
    _on_signal(lambda: task.cancelling() or task.cancel())
    async with running(settings):
        stopped = asyncio.Event()
        _on_signal(stopped.set)
        await stopped.wait()


def _make_full_collections_rare() -> None:
    """Tune the garbage collector. A full collection blocks the loop while it walks every job."""
    gc.freeze()
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)


def _on_signal(stop: Callable[[], object]) -> None:
    with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C cancels the task
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop)
