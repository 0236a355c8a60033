import pytest

from jobbot.cli.doctor import doctor
from jobbot.demo.backends import BackendStandIns, Scripted
from jobbot.demo.slack import Fault, SlackStandIn
from jobbot.settings import Settings
from jobbot.slack.manifest import SCOPES
from jobbot.store import open_store

KEYS = ["RUNPOD_API_KEY", "SDRM_API_KEY", "ACEDATACLOUD_API_TOKEN", "FINEDATA_API_KEY"]
KEYS += ["REPLICATE_API_TOKEN", "FAL_KEY"]


@pytest.fixture
async def slack(clock):
    async with SlackStandIn(clock, SCOPES) as stand_in:
        yield stand_in


@pytest.fixture
async def backends(clock):
    async with BackendStandIns(clock) as stand_ins:
        yield stand_ins


@pytest.fixture
def examine(slack, backends, tmp_path, monkeypatch, capsys):
    async def call(**changes):
        code = await doctor(Settings.from_env(slack.env | backends.env | changes))
        return code, capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    return call


def only_fault(report):
    code, lines = report
    [line] = [line for line in lines if line.startswith("WRONG")]
    assert code == 1
    return line


async def test_all_is_well(examine, tmp_path):
    assert await examine(FINEDATA_API_KEY="") == (
        0,
        [
            "ok     Bot token       Signs in as @jobbot in Demo.",
            "ok     Scopes          All 16 are granted.",
            "ok     App token       Slack offers it a Socket Mode connection.",
            "ok     Database        jobbot.db will be created",
            "ok     RunPod          Accepts RUNPOD_API_KEY.",
            "ok     Sidearm         Accepts SDRM_API_KEY.",
            "ok     AceData         Accepts ACEDATACLOUD_API_TOKEN.",
            "off    FineData        Set FINEDATA_API_KEY to turn it on.",
            "ok     Replicate       Accepts REPLICATE_API_TOKEN.",
            "ok     fal             Accepts FAL_KEY.",
            "ok     ComfyUI         Accepts COMFYUI_URL.",
        ],
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("variable", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", *KEYS])
async def test_a_wrong_key_is_named_and_not_shown(examine, variable):
    line = only_fault(await examine(**{variable: "not-the-right-one"}))
    assert "refused" in line
    assert variable in line
    assert "not-the-right-one" not in line


async def test_missing_scopes_are_listed(examine, clock):
    async with SlackStandIn(clock, set(SCOPES) - {"files:read", "im:read"}) as older:
        line = only_fault(await examine(**older.env))
    assert "Missing files:read, im:read. Paste the output of `jobbot manifest`" in line


async def test_the_rest_is_checked_without_slack(examine):
    report = await examine(SLACK_BOT_TOKEN="")
    assert "SLACK_BOT_TOKEN is not set" in only_fault(report)
    assert "Accepts RUNPOD_API_KEY" in "".join(report[1])


async def test_a_signing_secret_stands_in_for_the_app_token(examine, slack):
    code, lines = await examine(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET=slack.signing_secret)
    assert code == 0
    assert lines[2].startswith("ok     Signing secret")


@pytest.mark.parametrize("fault", Fault)
async def test_slacks_own_trouble_is_not_blamed_on_the_token(examine, slack, fault):
    slack.fault = lambda method, args: fault if method == "auth.test" else None
    assert "Could not check SLACK_BOT_TOKEN" in only_fault(await examine())


async def test_backends_are_asked_together(examine, backends, clock):
    backends.fault = lambda request: Scripted(status=503, delay=20)
    started = clock()
    code, lines = await examine()
    assert code == 1
    assert all(f"Could not check {key}: HTTP 503" in "".join(lines) for key in KEYS)
    assert clock() - started < 21


async def test_one_backend_at_least_must_be_on(examine):
    assert "None is on" in only_fault(await examine(**dict.fromkeys([*KEYS, "COMFYUI_URL"], "")))


async def test_a_file_that_is_no_database(examine, tmp_path):
    (tmp_path / "jobbot.db").write_text("These are my notes, not a database.")
    assert "JOBBOT_DATABASE" in only_fault(await examine())


async def test_it_is_safe_beside_a_running_bot(examine):
    async with open_store("jobbot.db"):
        assert (await examine())[0] == 0
