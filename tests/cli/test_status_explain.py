import json
import re
import textwrap

import pytest

from jobbot.cli.status import explain
from jobbot.settings import Settings
from jobbot.testing.backends import BackendStandIns, Plan, Scripted
from tests.backends.configured.examples import GUIDE

FARM = """
[backends.farm]
url = "${SDRM_BASE_URL}/api/v1/jobs/{id}"
headers.Authorization = "Bearer ${SDRM_API_KEY}"
"""


@pytest.fixture
async def backends(clock):
    async with BackendStandIns(clock) as stand_ins:
        yield stand_ins


@pytest.fixture
def ask(backends, tmp_path, capsys):
    async def call(words, more="", **env):
        (config := tmp_path / "backends.toml").write_text(FARM + more)
        settings = Settings.from_env(backends.env | {"JOBBOT_CONFIG": str(config)} | env)
        code = await explain(settings, words.split())
        return code, capsys.readouterr().out

    return call


async def test_the_guides_transcript_is_what_is_printed(backends, ask):
    job = backends.submit("sidearm", id="7f3a91c2")
    body = json.dumps({"id": job.id, "status": "processing", "progress": 40}).encode()
    job.pin(Scripted(body=body, headers={"Content-Type": "application/json"}))
    code, out = await ask(f"farm {job.id}")
    shown = textwrap.dedent(re.search(r"(?s)--explain\n(.*?) *```", GUIDE)[1])
    ours = backends.env["SDRM_BASE_URL"] + "/api/v1"
    assert (code, out) == (3, shown.replace("https://farm.example.com", ours))


async def test_the_rule_that_matched_is_named_and_no_secret_is_shown(backends, ask):
    more = 'query.pin = "${PIN}"\nbasic_auth = "a:${PIN}"\n'
    more += 'rules = [{ http = 404, state = "queued" }, { http = 401, state = "running" }]'
    _, out = await ask("farm j1", more, PIN="s3/cr")
    assert "?pin=[hidden]\n> authorization: Basic [hidden]\n" in out
    assert 'Why: backends.farm.rules[2] matched: { http = 401, state = "running" }' in out


async def test_an_unknown_state_comes_with_its_fix(backends, ask):
    job = backends.submit("sidearm")
    job.pin(
        Scripted(json={"status": "Ready", "log": ["x"] * 999, "key": backends.env["SDRM_API_KEY"]})
    )
    code, out = await ask(f"farm {job.id}")
    assert code == 2
    assert (
        'states.running = ["Ready"]' in out and "… 994 more" in out and '"key": "[hidden]"' in out
    )


async def test_a_built_in_backend_shows_both_requests_and_no_base64(backends, ask):
    job = backends.submit("fal", plan=Plan(inline=True))
    code, out = await ask(job.words)
    assert code == 0
    assert out.count("> Authorization: Key [hidden]") == 2
    assert '"url": "[binary data]"' in out and len(out) < 2000
