import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from jobbot.cli.arguments import parse_arguments

KEY = {"RUNPOD_API_KEY": "rpa_0123456789"}


def test_version(jobbot):
    assert jobbot("--version") == (0, f"jobbot {version('jobbot')}\n", "")


def test_no_command_shows_the_help(jobbot):
    code, out, _ = jobbot()
    assert code == 0
    assert all(f"    {name} " in out for name in ["run", "status", "doctor", "manifest", "demo"])


def test_options_may_come_among_a_jobs_words():
    arguments = parse_arguments(["status", "runpod", "--wait", "endpoint", "id", "--json"])
    assert arguments.words == ["runpod", "endpoint", "id"]
    assert arguments.wait and arguments.json


def test_an_unknown_option_is_not_taken_for_an_id(jobbot):
    code, _, err = jobbot("status", "seedream", "7f3a91c2", "--follow")
    assert code == 2
    assert "unrecognized arguments: --follow" in err


@pytest.mark.parametrize("words", [["run"], ["doctor"], ["status", "seedream", "7f3a91c2"]])
def test_a_wrong_setting_in_dotenv_is_one_line(jobbot, tmp_path, words):
    (tmp_path / ".env").write_text("JOBBOT_PORT=eighty\n")
    complaint = "jobbot: JOBBOT_PORT must be a number from 0 to 65535, such as 8080.\n"
    assert jobbot(*words) == (2, "", complaint)


def test_run_without_a_token_is_one_line(jobbot):
    code, out, err = jobbot("run")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("jobbot: SLACK_BOT_TOKEN is not set.")


def test_a_mistake_comes_with_a_command_to_copy(jobbot):
    code, out, err = jobbot("status", "sedream", "7f3a91c2-u1", **KEY)
    assert (code, out) == (2, "")
    assert err.splitlines()[1] == "Try: jobbot status seedream 7f3a91c2-u1"


def test_a_backend_that_is_off_names_its_variable(jobbot):
    code, _, err = jobbot("status", "seedream", "7f3a91c2-u1")
    assert code == 2
    assert "RUNPOD_API_KEY" in err


def test_slacks_other_commands_are_turned_away(jobbot):
    code, _, err = jobbot("status", "list", **KEY)
    assert code == 2
    assert "only in Slack" in err


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [sys.executable, "-m", "jobbot", "manifest"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_status_shows_warnings_apart_from_its_answer(jobbot):
    _, out, err = jobbot("status", "seedream", "job-1", RUNPOD_KEY="a")
    assert out == ""
    assert "RUNPOD_KEY is not a setting, and is ignored. Did you mean RUNPOD_API_KEY?" in err
