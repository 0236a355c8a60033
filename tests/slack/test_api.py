import ssl

import pytest
import trustme

from jobbot.core.errors import TryLater
from jobbot.core.secrets import Scrubber
from jobbot.slack.api import open_api, tls_context
from jobbot.testing.slack import SlackStandIn
from tests.net.raw_server import RawServer, response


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
    monkeypatch.setattr("jobbot.slack.api.tls_context", tls_context.__wrapped__)  # uncached

    async with RawServer(response(b"ok"), tls=tls) as server:
        url = f"https://127.0.0.1:{server.port}/"
        async with open_api(url, "xoxb-test", Scrubber([])) as api:
            with pytest.raises(TryLater):
                await api.respond(url, {"text": "hello"})
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        async with open_api(url, "xoxb-test", Scrubber([])) as api:
            await api.respond(url, {"text": "hello"})
    assert any(request.startswith("POST / ") for request in server.requests)
