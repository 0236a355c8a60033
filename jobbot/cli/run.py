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
    keep_bolt_off_oauth()
    _collect_garbage_gently()
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(run(settings))
    return Exit.SUCCESS


def keep_bolt_off_oauth() -> None:
    """If Bolt sees these two, even empty, it discards the bot token."""
    os.environ.pop("SLACK_CLIENT_ID", None)
    os.environ.pop("SLACK_CLIENT_SECRET", None)


async def run(settings: Settings) -> None:
    """A signal stops the bot, or cancels this task if the bot is still starting."""
    task = asyncio.current_task()
    assert task
    _on_signal(lambda: task.cancelling() or task.cancel())
    async with running(settings) as bot:
        _on_signal(bot.stop)
        await bot.until_stopped()


def _collect_garbage_gently() -> None:
    """A full collection stops the loop to walk every job, and all that was imported."""
    gc.freeze()
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)


def _on_signal(stop: Callable[[], object]) -> None:
    with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C cancels the task
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop)
