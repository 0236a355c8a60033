import json
import logging

import pytest

from jobbot.cli.logs import set_up_logging
from jobbot.core.errors import TryLater
from jobbot.core.secrets import Scrubber
from jobbot.net.client import BackendClient

KEY = "rpa_0123456789abcdef"


async def log_a_traceback(text):
    def exchange():
        yield int(text)

    with pytest.raises(TryLater):
        await BackendClient(Scrubber([])).run(exchange())


async def test_our_tracebacks_are_whole_but_for_the_key(capsys):
    set_up_logging("INFO", [KEY])
    await log_a_traceback(f"key {KEY}")
    log = capsys.readouterr().err
    assert "ERROR jobbot.net.client: A backend's adapter failed\nTraceback" in log
    assert log.endswith("'key [hidden]'\n")


async def test_the_level_is_obeyed(capsys):
    set_up_logging("CRITICAL", [])
    await log_a_traceback("x")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["httpx", "aiohttp.access", "slack_sdk.web", "jobbot:AsyncApp"])
def test_libraries_stay_quiet_even_at_debug(name, capsys):
    set_up_logging("DEBUG", [])
    logger = logging.Logger(name, logging.DEBUG)  # Bolt sets its loggers' levels itself
    logger.parent = logging.getLogger()
    logger.info("GET /hooks/runpod?token=typed")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Unhandled request ({'text': 'typed'})", "Unhandled request"),
        ("Failed to connect: wss://slack.test/?ticket=typed", "Failed to connect"),
        ("Could not reach https://files.test/typed", "Could not reach"),
        ("Could not reach files.test/typed", "Could not reach"),
        ("Unclosed client session", "Unclosed client session"),
    ],
)
def test_a_librarys_warning_keeps_only_its_opening_words(message, kept, capsys):
    set_up_logging("DEBUG", [])
    logging.getLogger("slack_bolt").warning("%s", message)
    assert capsys.readouterr().err.endswith(f" WARNING slack_bolt: {kept}\n")


def test_a_librarys_traceback_keeps_its_frames_and_not_its_text(capsys):
    set_up_logging("INFO", [])
    request_line = "GET /hooks?token=typed"
    try:
        raise ValueError(request_line)
    except ValueError:
        logging.getLogger("aiohttp.server").exception("Error handling request")
    log = capsys.readouterr().err
    assert "raise ValueError(request_line)" in log
    assert "typed" not in log


async def test_json_logs_are_one_object_a_line_with_no_key(capsys):
    set_up_logging("INFO", [KEY], as_json=True)
    await log_a_traceback(f"key {KEY}")
    (line,) = map(json.loads, capsys.readouterr().err.splitlines())
    assert (line["level"], line["logger"]) == ("error", "jobbot.net.client")
    assert line["message"].endswith("'key [hidden]'")
