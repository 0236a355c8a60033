import re
import sys

from tests.real.processes import PATIENCE, process
from tests.real.workspace import Thread


def test_the_trial_post_passes_and_leaves_one_thread_with_a_picture(workspace, tmp_path):
    channel, log = workspace.new_channel(), tmp_path / "doctor.log"
    command = [sys.executable, "-m", "jobbot", "doctor", "--post", channel]
    with process(command, log, workspace.settings | {"JOBBOT_PORT": "0"}) as doctor:
        doctor.wait(PATIENCE)
    # The emulator does not report a token's scopes, so doctor as a whole cannot pass.
    report = log.read_text()
    for step in "Post", "Edit", "Upload", "Picture", "History":
        assert re.search(rf"^ok +{step} ", report, re.MULTILINE), report
    (reply,) = Thread(workspace.user, channel).replies()
    assert "image" in [block["type"] for block in reply["blocks"]]
