from pathlib import Path
from urllib.parse import parse_qs

import pytest
import yaml

from jobbot.slack.manifest import SCOPES


def test_the_shipped_file_is_the_commands_output(jobbot):
    shipped = Path(__file__).parents[2] / "manifest.yml"
    assert jobbot("manifest") == (0, shipped.read_text(), "")


def test_socket_mode_needs_no_address(jobbot):
    _, out, _ = jobbot("manifest")
    manifest = yaml.safe_load(out)
    assert manifest["settings"]["socket_mode_enabled"]
    assert manifest["oauth_config"]["scopes"]["bot"] == list(SCOPES)
    assert "url" not in out


@pytest.mark.parametrize("ending", ["", "/", "/slack/events"])
def test_with_an_address_every_request_goes_to_one_path(jobbot, ending):
    manifest = yaml.safe_load(jobbot("manifest", "--url", f"https://bot.example{ending}")[1])
    settings = manifest["settings"]
    assert not settings["socket_mode_enabled"]
    assert {
        manifest["features"]["slash_commands"][0]["url"],
        settings["event_subscriptions"]["request_url"],
        settings["interactivity"]["request_url"],
    } == {"https://bot.example/slack/events"}


@pytest.mark.parametrize("options", [(), ("--url", "https://bot.example/a+b&c")])
def test_the_link_carries_the_whole_manifest(jobbot, options):
    (link,) = jobbot("manifest", "--link", *options)[1].split()
    page, query = link.split("?")
    assert page == "https://api.slack.com/apps"
    assert parse_qs(query) == {"new_app": ["1"], "manifest_yaml": [jobbot("manifest", *options)[1]]}


def test_an_address_that_slack_would_refuse_is_refused(jobbot):
    code, out, err = jobbot("manifest", "--url", "bot.example")
    assert (code, out) == (2, "")
    assert "Slack needs an https address" in err
