"""A second account, and a server behind a password."""

import base64

import pytest

from jobbot.testing.backends import BackendStandIns, Plan
from tests.team import FOREVER, until

PASSWORD = "pass@word-of-gpu"
ENCODED = base64.b64encode(f"me:{PASSWORD}".encode()).decode()


async def test_a_second_account_is_asked_with_its_own_key(team, tmp_path):
    async with BackendStandIns(team.clock) as other:
        url, key = other.env["RUNPOD_ENDPOINT_BASE_URL"], other.env["RUNPOD_API_KEY"]
        table = f'[backends.acme]\nkind = "runpod"\nkey = "${{ACME_KEY}}"\nurl = "{url}"'
        (path := tmp_path / "backends.toml").write_text(table)
        await team.restart(JOBBOT_CONFIG=str(path), ACME_KEY=key, RUNPOD_API_KEY="another-key")

        job = other.submit("runpod", "ep1", Plan(running=FOREVER))
        thread = await team.watch(text=f"{url}/ep1/status/{job.id}")
        await team.press(thread.card, "Cancel")
        ending = await thread.ending()
        assert "acme" in ending.reads and "cancelled" in ending.reads

        job = other.submit("runpod", "ep1", Plan())
        await team.hook("acme", {"id": job.id}, endpoint="ep1", channel=team.channel, user=team.ada)
        assert "finished" in (await (await team.thread(team.channel, 1)).ending()).reads
        await team.stop()


@pytest.mark.parametrize("word", ["comfyui", "gpu2"])
async def test_a_password_reaches_its_server_and_nothing_else(team, tmp_path, caplog, word):
    caplog.set_level("DEBUG", "jobbot")
    comfyui, url = team.backends.comfyui, team.backends.env["COMFYUI_URL"]
    comfyui.authorization = f"Basic {ENCODED}"
    table = f'[backends.gpu2]\nkind = "comfyui"\nurl = "{url}"\nbasic_auth = "me:${{GPU_PASSWORD}}"'
    (path := tmp_path / "backends.toml").write_text(table)
    with_password = url.replace("://", f"://me:{PASSWORD.replace('@', '%40')}@")
    by_table = {"JOBBOT_CONFIG": str(path), "GPU_PASSWORD": PASSWORD, "COMFYUI_URL": ""}
    await team.restart(**by_table if word == "gpu2" else {"COMFYUI_URL": with_password})

    thread = await team.watch(text=f"{word} {team.job('comfyui', running=20).id}")
    await until(lambda: comfyui.sockets)
    assert (await thread.ending()).images
    await team.stop()
    shown = repr([(each.text, each.blocks) for each in (thread.card, *thread.replies)])
    written = shown + caplog.text + team.on_disk().decode("latin-1")
    assert "word-of-gpu" not in written and ENCODED not in written
