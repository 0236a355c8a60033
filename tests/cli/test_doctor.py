import socket
import sqlite3

import pytest

from jobbot.app import running
from jobbot.backends.registry import BUILT_IN
from jobbot.cli.doctor import DIRECT_MESSAGES, doctor
from jobbot.core.errors import NeedsAdmin
from jobbot.settings import Settings
from jobbot.slack.manifest import SCOPES
from jobbot.slack.post_check import channel_id
from jobbot.testing.backends import BackendStandIns, Scripted
from jobbot.testing.slack import Fault, SlackStandIn
from tests.net.raw_server import RawServer, response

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
def settings(slack, backends):
    usual = slack.env | backends.env | {"JOBBOT_PORT": "0"}
    return lambda **changes: Settings.from_env(usual | changes)


@pytest.fixture
def examine(settings, clock, tmp_path, monkeypatch, capsys):
    async def call(post=None, **changes):
        code = await doctor(settings(**changes), post, clock)
        return code, capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    return call


def only_fault(report):
    code, lines = report
    [line] = [line for line in lines if line.startswith(("WRONG", "UNSURE"))]
    assert code == 1
    return line


async def test_all_is_well(examine, tmp_path):
    assert await examine(FINEDATA_API_KEY="") == (
        0,
        [
            "ok     Bot token       Signs in as @jobbot in Demo.",
            "ok     Scopes          All 17 are granted.",
            "ok     App token       Slack offers it a Socket Mode connection.",
            f"note   Events          {DIRECT_MESSAGES}",
            "ok     Port            Can listen on 127.0.0.1 port 0.",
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


async def test_a_second_base_that_cannot_be_used_is_noted_and_fails_nothing(examine, backends):
    backends.runpod.may_list_endpoints = False
    code, lines = await examine(FAL_API_URL="")
    assert code == 0
    assert [line.partition(". ")[2] for line in lines if " are off" in line] == [
        "Endpoints' names are off: RunPod gave no list of endpoints (HTTP 403).",
        "Feeds are off until FAL_API_URL is set too.",
    ]


async def test_a_missing_scope_names_what_it_costs(examine, clock):
    async with SlackStandIn(clock, set(SCOPES) - {"files:write"}) as older:
        report = await examine(**older.env)
    assert "files:write, which is needed for copying results into Slack" in only_fault(report)
    assert "Paste the output of `jobbot manifest`" in "".join(report[1])


async def test_warnings_come_first_and_fail_nothing(examine, settings, capsys):
    warned = settings().model_copy(update={"warnings": ("JOBBOT_PROT is not a setting.",)})
    assert await doctor(warned) == 0
    assert capsys.readouterr().out.startswith("warn   Settings        JOBBOT_PROT is not")


async def test_the_rest_is_checked_without_slack(examine):
    report = await examine(SLACK_BOT_TOKEN="")
    assert "SLACK_BOT_TOKEN is not set" in only_fault(report)
    assert "Accepts RUNPOD_API_KEY" in "".join(report[1])


async def test_a_signing_secret_stands_in_for_the_app_token(examine, slack):
    code, lines = await examine(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET=slack.signing_secret)
    assert code == 0
    assert lines[2].startswith("ok     Signing secret")


@pytest.mark.parametrize("fault", Fault)
async def test_slacks_own_fault_is_not_blamed_on_the_token(examine, slack, fault):
    slack.fault = lambda method, args: fault if method == "auth.test" else None
    assert "Could not tell whether Slack accepts SLACK_BOT_TOKEN" in only_fault(await examine())


async def test_backends_are_asked_together(examine, backends, clock):
    backends.fault = lambda request: Scripted(status=503, delay=20)
    started = clock()
    code, lines = await examine()
    assert code == 1
    assert all(f"accepts {key}: HTTP 503" in "".join(lines) for key in KEYS)
    assert clock() - started < 21


async def test_one_backend_at_least_must_be_on(examine):
    all_off = {backend.key_variable: "" for backend in BUILT_IN}
    assert "None is on" in only_fault(await examine(**all_off))


async def test_a_file_that_is_no_database(examine, tmp_path):
    (tmp_path / "jobbot.db").write_text("These are my notes, not a database.")
    assert "JOBBOT_DATABASE" in only_fault(await examine())


async def test_a_file_that_another_program_has_locked(examine, settings, clock, monkeypatch):
    monkeypatch.setattr("jobbot.store.drivers.sqlite.LOCK_WAIT", 0.001)
    async with running(settings(), clock):
        pass
    other = sqlite3.connect("jobbot.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    assert "locked" in only_fault(await examine())
    other.close()


async def test_a_running_bot_is_no_fault(examine, settings, slack, clock):
    async with running(settings(), clock) as url:
        port = url.rpartition(":")[2]
        code, lines = await examine(JOBBOT_PORT=port)
        assert await slack.command(slack.add_user("ada"), slack.add_channel("art"), "help")
    assert code == 0
    assert any(f"A jobbot is running on port {port}" in line for line in lines)


async def test_a_port_that_another_program_holds(examine):
    async with RawServer(response(status=200)) as other:
        line = only_fault(await examine(JOBBOT_PORT=other.url.rpartition(":")[2]))
    assert "Address already in use. Change JOBBOT_HOST or JOBBOT_PORT" in line


async def test_a_host_name_that_is_not_valid(examine):
    assert "Change JOBBOT_HOST" in only_fault(await examine(JOBBOT_HOST="x" * 64))


@pytest.mark.parametrize(
    ("reply", "finding"),
    [
        (b'{"ok": true, "user_id": "U1"}', "SLACK_BOT_TOKEN is not a bot's token"),
        (b"<h1>Sign in to the network</h1>", "Could not tell whether Slack accepts"),
    ],
)
async def test_a_reply_that_run_would_not_accept(examine, reply, finding):
    async with RawServer(*[response(reply, content_type="application/json")] * 2) as other:
        code, lines = await examine(SLACK_API_URL=other.url)
    assert code == 1
    assert finding in lines[0]
    assert "Could not tell whether Slack accepts SLACK_APP_TOKEN" in lines[1]


async def test_a_socket_host_that_is_out_of_reach(examine, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        async def address(self, token):
            return f"ws://127.0.0.1:{closed.getsockname()[1]}/link?ticket=secret"

        monkeypatch.setattr("jobbot.slack.api.SlackApi.socket_url", address)
        assert "Cannot reach 127.0.0.1, where commands come from" in only_fault(await examine())


async def test_post_joins_a_channel_and_leaves_one_thread_with_a_picture(examine, slack):
    channel = slack.add_channel("art", member=False)
    code, lines = await examine(f"https://demo.slack.com/archives/{channel}")
    assert (code, lines[-5:]) == (
        0,
        [
            f"ok     Post            Joined {channel} and posted there.",
            "ok     Edit            Edited that post.",
            "ok     Upload          Uploaded a picture.",
            "ok     Picture         Posted it in the thread. "
            "Open the thread: you should see colour bars.",
            "ok     History         Found its own posts again by their metadata.",
        ],
    )
    [root] = [message for message in slack.messages(channel) if message.from_bot]
    [reply] = slack.replies(root)
    assert "can post and edit" in root.reads
    assert len(reply.images) == 1


@pytest.mark.parametrize(
    ("method", "code", "step", "fix"),
    [
        ("chat.postMessage", "channel_not_found", "Post", "/invite @jobbot"),
        ("chat.postMessage", "a_new_code", "Post", "docs.slack.dev"),
        ("chat.update", "edit_window_closed", "Edit", "allows messages to be edited"),
        ("files.getUploadURLExternal", "file_uploads_disabled", "Upload", "come as links"),
        ("conversations.history", "missing_scope", "History", "jobbot manifest"),
        ("conversations.replies", "internal_error", "History", "Try again"),
    ],
)
async def test_post_names_the_step_that_fails(examine, slack, method, code, step, fix):
    slack.fault = lambda called, _: code if called == method else None
    line = only_fault(await examine(slack.add_channel("art")))
    assert line.split()[1] == step
    assert code in line
    assert fix in line


async def test_post_notices_that_slack_dropped_the_metadata(examine, slack):
    slack.fault = lambda _, args: args.pop("metadata", None) and None
    assert "no post with the metadata" in only_fault(await examine(slack.add_channel("art")))


async def test_post_sits_out_a_rate_limit_and_never_posts_twice(examine, slack):
    faults = [Fault.LOSE_REPLY, Fault.RATE_LIMIT]
    slack.fault = lambda method, _: faults.pop() if method == "chat.postMessage" else None
    channel = slack.add_channel("art")
    assert "Post            Failed" in only_fault(await examine(channel))
    assert len(slack.messages(channel)) == 1


@pytest.mark.parametrize(
    "typed",
    [
        " C012AB3CD\n",
        "#C012AB3CD",
        "<#C012AB3CD|art>",
        "https://acme.slack.com/archives/C012AB3CD/p1780000000000100?thread_ts=1.2",
        "https://app.slack.com/client/T012AB3CD/C012AB3CD",
        "slack://channel?team=T012AB3CD&id=C012AB3CD",
    ],
)
def test_a_channel_as_people_paste_it(typed):
    assert channel_id(typed) == "C012AB3CD"


@pytest.mark.parametrize("typed", ["#general", "design", "U012AB3CD", ""])
async def test_a_channels_name_is_refused_before_any_call(examine, slack, typed):
    with pytest.raises(NeedsAdmin, match="copy its link"):
        await examine(typed)
    assert not slack.calls
