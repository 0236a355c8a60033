import os
import ssl

import pytest
import trustme

from jobbot.core.errors import NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.slack.api import open_api, proxy_for
from jobbot.testing.slack import SlackStandIn
from tests.net.raw_server import RawServer, response


@pytest.fixture(autouse=True)
def no_proxy_settings(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


async def test_the_scopes_are_those_of_the_latest_reply_to_the_bot_token(clock):
    async with SlackStandIn(clock, ["chat:write", "commands"]) as slack:
        url, token = slack.env["SLACK_API_URL"], slack.env["SLACK_BOT_TOKEN"]
        async with open_api(url, token, Scrubber([])) as api:
            assert api.scopes is None
            await api.call("auth.test")
            await api.socket_url(slack.env["SLACK_APP_TOKEN"])
            assert api.scopes == {"chat:write", "commands"}


async def test_a_certificate_file_that_is_set_after_import_is_trusted(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(file := tmp_path / "authority.pem")

    async with RawServer(response(b"ok"), tls=tls) as server:
        url = f"https://127.0.0.1:{server.port}/"
        async with open_api(url, "xoxb-test", Scrubber([])) as api:
            with pytest.raises(TryLater):
                await api.respond(url, {"text": "hello"})
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        async with open_api(url, "xoxb-test", Scrubber([])) as api:
            await api.respond(url, {"text": "hello"})
    assert any(request.startswith("POST / ") for request in server.requests)


async def test_calls_and_answers_go_through_a_proxy_that_has_no_scheme(monkeypatch):
    async with RawServer(response(b'{"ok": true}', content_type="application/json")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy.port}")
        async with open_api("http://slack.test/api/", "xoxb-test", Scrubber([])) as api:
            await api.call("auth.test")
            await api.respond("http://hooks.slack.test/1", {"text": "hello"})
    assert [request.split()[1] for request in proxy.requests] == [
        "http://slack.test/api/auth.test",
        "http://hooks.slack.test/1",
    ]


async def test_no_proxy_applies_to_each_of_slacks_hosts(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy := "http://127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", "api.slack.test,direct.slack.test")
    async with open_api("https://api.slack.test/", "xoxb-test", Scrubber([])) as api:
        assert api.client.proxy is None
    assert proxy_for("wss://direct.slack.test/link") is None
    assert proxy_for("wss://other.slack.test/link") == proxy


async def test_a_malformed_proxy_is_named_at_once(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:port")
    with pytest.raises(NeedsAdmin, match="must look like http://host:port"):
        async with open_api("https://slack.test/", "xoxb-test", Scrubber([])):
            pass
