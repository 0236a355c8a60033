"""What `Settings.load` says of a wrong set-up, and what it hands to the libraries."""

import os

import certifi
import pytest

from jobbot.core.errors import NeedsAdmin
from jobbot.settings import Settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(dotenv="", **exported):
        if dotenv is not None:
            (tmp_path / ".env").write_text(dotenv)
        monkeypatch.setattr(os, "environ", exported)
        return Settings.load()

    return load


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("JOBBOT_ALLOWED_USERS", "JOBBOT_ALLOW_USERS"),
        ("JOBBOT_DATABASE_URL", "JOBBOT_DATABASE"),
        ("JOBBOT_SLACK_BOT_TOKEN", "SLACK_BOT_TOKEN"),
        ("JOBOT_ADMINS", "JOBBOT_ADMINS"),
        ("ALLOW_USERS", "JOBBOT_ALLOW_USERS"),
        ("slack_bot_token", "SLACK_BOT_TOKEN"),
        ("SLACK_SIGNING_SECERT", "SLACK_SIGNING_SECRET"),
        ("RUNPOD_KEY", "RUNPOD_API_KEY"),
        ("REPLICATE_API_KEY", "REPLICATE_API_TOKEN"),
        ("FAL_API_KEY", "FAL_KEY"),
        ("COMFY_URL", "COMFYUI_URL"),
        ("SSL_CERTS_FILE", "SSL_CERT_FILE"),
    ],
)
def test_a_misspelt_name_is_given_with_the_likely_one(load, typed, meant):
    assert load(f"{typed}=hunter2").warnings == (
        f"{typed} is not a setting, and is ignored. Did you mean {meant}?",
    )


def test_an_unknown_name_of_ours_is_named_even_with_no_likely_one(load):
    assert load(JOBBOT_XYZZY="1").warnings == (
        "JOBBOT_XYZZY is not a setting, and is ignored. .env.example lists them.",
    )


def test_a_healthy_container_has_no_warnings(load):
    others = (
        "PATH HOST PORT DATABASE_URL OPENAI_API_KEY RUNPOD_ENDPOINT_ID SLACK_CLIENT_SECRET "
        "FTP_PROXY JOBBOT_SERVICE_HOST JOBBOT_SERVICE_PORT_HTTP JOBBOT_PORT_8080_TCP_ADDR"
    )
    services = dict.fromkeys(["JOBBOT_PORT", "JOBBOT_DB_PORT"], "tcp://10.0.0.1:80")
    settings = load(None, RUNPOD_API_KEY="a", **services, **dict.fromkeys(others.split(), "1"))
    assert (settings.warnings, settings.port) == ((), 8080)


@pytest.mark.parametrize("value", ["${CI_TOKEN}", "$CI_TOKEN", "${A:-hunter2}", "%CI_TOKEN%"])
@pytest.mark.parametrize("name", ["JOBBOT_API_TOKEN", "SLACK_SIGNING_SECRET", "RUNPOD_API_KEY"])
def test_a_reference_is_no_secret(load, name, value):
    settings = load(f"{name}={value}")
    (warning,) = settings.warnings
    assert warning.startswith(f"{name} only names another variable") and value not in warning
    assert settings.secrets == []


def test_a_secret_may_start_with_a_dollar(load):
    assert load("JOBBOT_API_TOKEN=$ecret4Us").api_token == "$ecret4Us"


@pytest.mark.parametrize(
    ("dotenv", "exported", "start"),
    [
        ("", {"FAL_KEY": '"hunter2"'}, "FAL_KEY has quotation marks"),
        ("FAL_KEY=hunter2\n\n# note\nFAL_KEY=", {}, "FAL_KEY is set on lines 1 and 4 of .env"),
        ("FAL_KEY=hunter2", {"FAL_KEY": "hunter22"}, "FAL_KEY is exported, which hides"),
        ("SSL_CERT_DIR=nowhere", {}, "SSL_CERT_DIR names no folder"),
    ],
)
def test_a_doubtful_value_is_named_and_not_repeated(load, dotenv, exported, start):
    (warning,) = load(dotenv, **exported).warnings
    assert warning.startswith(start) and "hunter2" not in warning


def test_exporting_the_files_own_value_is_no_mistake(load):
    assert load("FAL_KEY=a", FAL_KEY="a").warnings == ()


def test_a_missing_token_comes_with_its_likely_cause(load):
    with pytest.raises(NeedsAdmin, match=r"^SLACK_BOT_TOKEN is not set.* no \.env file"):
        load(None).require_slack()
    with pytest.raises(NeedsAdmin, match=r"page\. SLACK_BOT_TOKN is not a setting"):
        load("SLACK_BOT_TOKN=xoxb-1").require_slack()


def test_a_missing_file_is_mentioned_when_no_backend_is_on(load):
    assert load(None).warnings == (
        "No backend's key is set. There is no .env file in the current folder.",
    )


def test_proxies_and_certificates_reach_the_libraries(load):
    settings = load(
        f"SSL_CERT_FILE={certifi.where()}\nHTTPS_PROXY=http://ada:hunter2@proxy:3128\n"
        "no_proxy=saved\nFAL_KEY=a",
        NO_PROXY="exported",
    )
    assert os.environ == {
        "SSL_CERT_FILE": certifi.where(),
        "HTTPS_PROXY": "http://ada:hunter2@proxy:3128",
        "NO_PROXY": "exported",
    }
    assert "hunter2" in settings.secrets


@pytest.mark.parametrize(
    ("path", "reason"), [("nowhere.pem", "No such file"), (".", "directory"), (".env", "PEM")]
)
def test_an_unusable_certificate_file_is_named(load, path, reason):
    with pytest.raises(NeedsAdmin, match=f"^SSL_CERT_FILE .*{reason}"):
        load(f"SSL_CERT_FILE={path}")
