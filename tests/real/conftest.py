import os

import pytest

from tests.real.runpod_queue import queue_with_workers
from tests.real.workspace import PROGRAMS, bot_in_workspace


@pytest.fixture(scope="session", autouse=True)
def _emulator_is_installed():
    if not (PROGRAMS / "emulate").exists() and not os.environ.get("CI"):
        pytest.skip("the Slack emulator is not installed: run `make test-real`")


@pytest.fixture(scope="session")
def runpod(tmp_path_factory):
    with queue_with_workers(tmp_path_factory.mktemp("runpod")) as queue:
        yield queue


@pytest.fixture(scope="session")
def workspace(tmp_path_factory, runpod):
    settings = {"RUNPOD_API_KEY": "rpa_0123456789", "RUNPOD_ENDPOINT_BASE_URL": runpod.url}
    with bot_in_workspace(tmp_path_factory.mktemp("bot"), **settings) as workspace:
        yield workspace


@pytest.fixture(autouse=True)
def _bot_logs_no_error(workspace):
    before = len(workspace.bot_log.read_text())
    yield
    log = workspace.bot_log.read_text()[before:]
    print(log)  # shown if the test fails
    assert "ERROR" not in log and "Traceback" not in log
