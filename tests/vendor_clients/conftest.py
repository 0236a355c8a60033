"""The vendors' clients block, so here the stand-ins run in a thread, on a clock moved by hand."""

import asyncio
import threading
import time

import pytest

from jobbot.testing.backends import BackendStandIns
from tests.virtual_time import EPOCH


@pytest.fixture
def stand_ins(monkeypatch):
    """When a client sleeps between polls, the stand-ins' time passes instead."""
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    loop = asyncio.new_event_loop()
    running = loop.run_until_complete(BackendStandIns(lambda: EPOCH + sum(slept)).__aenter__())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield running
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(running.__aexit__())
    loop.close()
