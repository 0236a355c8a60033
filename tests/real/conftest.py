import os

import pytest

from tests.real.workspace import PROGRAMS


@pytest.fixture(scope="session", autouse=True)
def _emulator_is_installed():
    if not (PROGRAMS / "emulate").exists() and not os.environ.get("CI"):
        pytest.skip("the Slack emulator is not installed: run `make test-real`")


@pytest.fixture(autouse=True)
def _bot_logs_no_error(workspace):
    before = len(workspace.bot_log.read_text())
    yield
    log = workspace.bot_log.read_text()[before:]
    print(log)  # shown if the test fails
    assert "ERROR" not in log and "Traceback" not in log
