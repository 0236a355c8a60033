import logging
import os
import signal

import pytest

from jobbot.cli import main


@pytest.fixture(autouse=True)
def _process_state_is_put_back(monkeypatch):
    """A command owns its process, and so changes logging and signals for good."""
    loggers = logging.getLogger(), logging.getLogger("jobbot")
    levels = [logger.level for logger in loggers]
    on_sigterm = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    yield
    signal.signal(signal.SIGTERM, on_sigterm)
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)


@pytest.fixture
def jobbot(monkeypatch, tmp_path, capsys):
    """Runs a command line in an empty folder, with only the given environment."""

    def call(*words, **env):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(os, "environ", env)
        try:
            code = main(words)
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return call
