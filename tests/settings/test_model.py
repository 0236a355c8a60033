import os
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from jobbot.core.errors import NeedsAdmin
from jobbot.settings import Settings, environment
from jobbot.settings.environment import Environment

EXAMPLE = Path(__file__).parents[2] / ".env.example"
SECRETS = {
    "SLACK_BOT_TOKEN": "xoxb-bot-token",
    "SLACK_APP_TOKEN": "xapp-app-token",
    "SLACK_SIGNING_SECRET": "signing-secret",
    "JOBBOT_API_TOKEN": "the-api-token",
    "JOBBOT_HOOK_SECRET": "the-hook-secret",
    "RUNPOD_API_KEY": "rpa_runpod-key",
}
DEFAULTS = {
    "slack_bot_token": "",
    "slack_app_token": "",
    "slack_signing_secret": "",
    "slack_api_url": "https://slack.com/api/",
    "host": "127.0.0.1",
    "port": 8080,
    "url": "http://127.0.0.1:8080",
    "database": "jobbot.db",
    "admins": frozenset(),
    "allow_users": frozenset(),
    "allow_channels": frozenset(),
    "keep_days": 30,
    "json_logs": False,
    "copy_results": True,
    "media_allow_hosts": frozenset(),
    "media_max_bytes": 100 * 1024 * 1024,
    "api_token": "",
    "hook_secret": "",
    "log_level": "INFO",
}


def values(env):
    settings = Settings.from_env(env)
    return {name: getattr(settings, name) for name in DEFAULTS} | {"on": list(settings.backends.on)}


def parse_dotenv(data):
    return {line.name: line.value for line in environment.parse_dotenv(data)}


def test_defaults():
    assert values({"JOBBOT_PORT": " ", "RUNPOD_API_KEY": ""}) == DEFAULTS | {"on": []}


@pytest.mark.parametrize(
    ("variable", "typed", "field", "value"),
    [
        ("SLACK_BOT_TOKEN", " xoxb-1\u200b\r\n", "slack_bot_token", "xoxb-1"),
        ("SLACK_API_URL", "http://127.0.0.1:9/api", "slack_api_url", "http://127.0.0.1:9/api/"),
        ("SLACK_API_URL", "http://127.0.0.1:9/api/", "slack_api_url", "http://127.0.0.1:9/api/"),
        ("JOBBOT_PORT", "0", "port", 0),
        ("JOBBOT_HOST", "0.0.0.0", "url", "http://127.0.0.1:8080"),
        ("JOBBOT_HOST", "[::1]", "url", "http://[::1]:8080"),
        ("JOBBOT_URL", "https://bot.example/", "url", "https://bot.example"),
        ("JOBBOT_ADMINS", "U01, W02 U03,", "admins", {"U01", "W02", "U03"}),
        ("JOBBOT_COPY_RESULTS", "Off", "copy_results", False),
        (
            "JOBBOT_MEDIA_ALLOW_HOSTS",
            "NAS.lan., [fd00:0::1]",
            "media_allow_hosts",
            {"nas.lan", "fd00::1"},
        ),
        ("JOBBOT_MEDIA_MAX_MB", "0.5 MB", "media_max_bytes", 512 * 1024),
        ("JOBBOT_LOG_FORMAT", "JSON", "json_logs", True),
        ("JOBBOT_ALLOW_CHANNELS", "C01, G02", "allow_channels", {"C01", "G02"}),
        ("JOBBOT_LOG_LEVEL", "warn", "log_level", "WARNING"),
    ],
)
def test_values_are_read_as_people_write_them(variable, typed, field, value):
    assert values({variable: typed})[field] == value


@pytest.mark.parametrize(
    ("variable", "typed"),
    [
        ("SLACK_BOT_TOKEN", "xoxb-123…"),
        ("SLACK_BOT_TOKEN", '"xoxb-123"'),
        ("JOBBOT_API_TOKEN", "two\nlines"),
        ("SLACK_API_URL", "slack.example/api"),
        ("JOBBOT_URL", "http://bot.example:port"),
        ("JOBBOT_HOST", "localhost:3000"),
        ("JOBBOT_PORT", "65536"),
        ("JOBBOT_PORT", "xoxb-pasted-in-the-wrong-place"),
        ("JOBBOT_DATABASE", "C:\new.db"),
        ("JOBBOT_ADMINS", "@ada"),
        ("JOBBOT_COPY_RESULTS", "maybe"),
        ("JOBBOT_MEDIA_ALLOW_HOSTS", "https://nas.lan"),
        ("JOBBOT_MEDIA_ALLOW_HOSTS", "*.lan"),
        ("JOBBOT_MEDIA_MAX_MB", "0.0"),
        ("JOBBOT_MEDIA_MAX_MB", "1,5"),
        ("JOBBOT_LOG_LEVEL", "loud"),
        ("JOBBOT_KEEP_DAYS", "1.000"),
        ("JOBBOT_ALLOW_USERS", "${TEAM}"),
    ],
)
def test_a_wrong_value_is_named_in_one_line_and_not_repeated(variable, typed):
    with pytest.raises(NeedsAdmin, match=rf"^{variable} [^\n]+\.$") as raised:
        Settings.from_env({variable: typed})
    assert typed not in str(raised.value)


def test_secrets_are_listed_and_kept_out_of_repr():
    settings = Settings.from_env(SECRETS)
    assert sorted(settings.secrets) == sorted(SECRETS.values())
    assert not [secret for secret in SECRETS.values() if secret in f"{settings!r} {settings}"]


def test_settings_are_frozen():
    with pytest.raises(ValidationError):
        Settings.from_env({}).port = 1


@pytest.mark.parametrize("way_in", ["SLACK_APP_TOKEN", "SLACK_SIGNING_SECRET"])
def test_slack_needs_the_bot_token_and_one_way_in(way_in):
    Settings.from_env({"SLACK_BOT_TOKEN": "xoxb-1", way_in: SECRETS[way_in]}).require_slack()


@pytest.mark.parametrize(
    ("bot", "app", "complaint"),
    [
        ("", "xapp-1", "SLACK_BOT_TOKEN is not set"),
        ("xoxb-1", "", "SLACK_APP_TOKEN is not set.*SLACK_SIGNING_SECRET"),
        ("xapp-1", "xoxb-1", "are swapped"),
        ("xoxp-1", "xapp-1", "SLACK_BOT_TOKEN holds another kind"),
        ("xoxb-1", "xoxb-1", "SLACK_APP_TOKEN holds another kind"),
    ],
)
def test_missing_and_misplaced_slack_tokens(bot, app, complaint):
    with pytest.raises(NeedsAdmin, match=complaint):
        Settings.from_env({"SLACK_BOT_TOKEN": bot, "SLACK_APP_TOKEN": app}).require_slack()


PLAIN = "# café\nA=one\n\nB=${A}$two\n"
SAVED = {
    "plain": PLAIN.encode(),
    "BOM": PLAIN.encode("utf-8-sig"),
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "UTF-16": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "ANSI": PLAIN.encode("cp1252"),
    "export": b"export A=one\n  export B = ${A}$two # note",
    "quotes": b"A='one'\nB=\"${A}$two\"\n",
    "curly quotes": "A=“one” # “note”\nB=\u00a0‘${A}$two’".encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_dotenv_reads_the_same_however_it_was_saved(data):
    assert parse_dotenv(data) == {"A": "one", "B": "${A}$two"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "José/€.db", "ÄÖÜ™"])
def test_a_short_value_keeps_its_accents(text, encoding):
    assert parse_dotenv(f"A={text}".encode(encoding)) == {"A": text}


@pytest.mark.parametrize("line", ["B: xoxb-1", "xoxb-1", 'B="xoxb-1', "set B=xoxb-1", "=xoxb-1"])
def test_an_unreadable_line_is_named_by_its_number(line):
    with pytest.raises(NeedsAdmin, match=r"^Cannot read line 4 of \.env") as raised:
        parse_dotenv(f"A=1\r\n\r\n\r\n{line}\r\nC=3".encode())
    assert "xoxb" not in str(raised.value)


def test_the_real_environment_wins_unless_it_is_empty(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("A=saved\nB=saved\nC=saved\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"A": "real", "B": ""})
    assert Environment.read().values == {"A": "real", "B": "saved", "C": "saved"}
    assert os.environ == {"A": "real", "B": ""}


def test_dotenv_may_be_absent_or_a_virtualenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    without = Environment.read().values
    (tmp_path / ".env").mkdir()
    assert Environment.read().values == without


def test_the_example_sets_nothing_and_shows_the_true_defaults():
    assert values(parse_dotenv(EXAMPLE.read_bytes())) == values({})
    uncommented = re.sub(rb"(?m)^# (?=[A-Z_]+=)", b"", EXAMPLE.read_bytes())
    assert values(parse_dotenv(uncommented)) == values({})


def test_the_example_names_every_variable():
    package = EXAMPLE.parent / "jobbot"
    sources = [package / "settings/model.py", *package.glob("backends/vendors/*.py")]
    pattern = r'"(JOBBOT_\w+|[A-Z]+_[A-Z_]*(?:KEY|TOKEN|SECRET|URL|ID|HOST))"'
    used = {name for source in sources for name in re.findall(pattern, source.read_text("utf-8"))}
    used |= set(map(str.upper, environment.NETWORK_VARIABLES))
    assert used == set(re.findall(r"(?m)^(?:# )?([A-Z_]+)=", EXAMPLE.read_text("utf-8")))
