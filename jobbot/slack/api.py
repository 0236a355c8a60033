"""Calls Slack's Web API. A failure's exception says whether to retry, give up or get an admin."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from jobbot.backends.wire import retry_after
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.net.transfer import Proxies, tls_context
from jobbot.runtime import metrics
from jobbot.runtime.tasks import steady_time

Json = dict[str, Any]

CALL_SECONDS = 15
TOKEN_CHECK_GAP = 15
UPLOAD_SECONDS = 300
TAKES_JSON = ("chat.postMessage", "chat.update", "chat.postEphemeral", "views.publish")

# Slack's error codes, by what they mean for the caller. Slack adds codes without notice.
RATE_LIMITED = ("ratelimited", "rate_limited")
# These may follow a write that took effect.
SLACKS_OWN_FAULTS = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")
TEMPORARY = ("team_added_to_org", "org_login_required", "message_limit_exceeded")
BAD_TOKEN = (
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("not_allowed_token_type", "accesslimited", "team_access_not_granted"),
)

# The rest are matched as prefixes, since `restricted_action` and others have many variants.
PLACE_IS_CLOSED = (
    *("channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action"),
    *("cannot_reply_to_message", "messages_tab_disabled", "ekm_access_denied", "no_permission"),
)
CANNOT_BE_EDITED = ("message_not_found", "cant_update_message", "edit_window_closed")
FORBIDS_FILES = "slack_connect_file_link_sharing_blocked"
# The same request would get the same answer again.
LASTING = (
    *PLACE_IS_CLOSED,
    *CANNOT_BE_EDITED,
    FORBIDS_FILES,
    *("missing_scope", "unknown_method", "method_not_supported", "not_enabled", "invalid_arg"),
    *("invalid_blocks", "invalid_metadata", "metadata_too_large", "no_text", "view_too_large"),
    *("msg_too_long", "msg_blocks_too_long", "thread_not_found", "cant_delete_message"),
    *("user_not_found", "user_not_visible", "user_disabled", "user_not_in_channel"),
    *("cannot_dm_bot", "users_not_found"),
    *("file_uploads_", "file_upload_size_restricted", "storage_limit_reached"),
    *("file_not_found", "file_deleted"),
)


class Refused(GiveUp):
    """Slack said no, with a code that is known to last."""

    def __init__(self, code: str, details: str = "", needed_scope: str = "") -> None:
        needs = f": the app needs {needed_scope}" if needed_scope else ""
        super().__init__(f"Slack refused it ({code}{needs})")
        self.code, self.details = code, details


class UnknownRefusal(TryLater):
    """Slack said no, with a code that we do not know. It may pass, or it may last."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Slack refused it ({code})", unsent=True)
        self.code = code


FAULTS = (TryLater, NeedsAdmin, Refused)  # all that a call can raise


class SlackApi:
    """The Web API client. It never resends a call. NeedsAdmin means a refused token."""

    def __init__(self, client: AsyncWebClient, scrubber: Scrubber) -> None:
        assert client.session
        self.client, self._session, self._scrubber = client, client.session, scrubber
        self._paused_until: dict[tuple[str, str], float] = {}
        self.token_fault = ""  # why Slack refused the bot token, until a call succeeds
        # What the bot token may do, by Slack's latest reply. None until a reply has said.
        self.scopes: frozenset[str] | None = None

    async def call(self, method: str, **args: Any) -> Json:
        """Call a method, first waiting out any rate limit that Slack has announced for it."""
        # Posts are limited by channel, and every other method by workspace.
        limit = (method, args.get("channel", "") if method == "chat.postMessage" else "")
        await self.wait_out_limit(*limit)
        try:
            reply = await self._call(method, args)
        except TryLater as fault:
            if fault.after:
                metrics.RATE_LIMITED.labels("slack").inc()
                self._paused_until[limit] = steady_time() + fault.after
            raise
        except NeedsAdmin as fault:
            self.token_fault = str(fault)
            raise
        self.token_fault = ""
        return reply

    async def wait_out_limit(self, method: str, channel: str) -> None:
        while (pause := self._paused_until.get((method, channel), 0) - steady_time()) > 0.001:
            await asyncio.sleep(pause)
        self._paused_until.pop((method, channel), None)

    async def write(self, method: str, **args: Any) -> Json:
        """Post or edit. A missing scope raises NeedsAdmin, since it would stop every message."""
        try:
            return await self.call(method, **args)
        except Refused as refusal:
            if refusal.code != "missing_scope":
                raise
        raise NeedsAdmin("The Slack app lacks the chat:write scope. Run `jobbot doctor`.")

    async def check_token(self) -> None:
        """Wait, then try the token, so that /healthz is right even with nothing to post."""
        await asyncio.sleep(TOKEN_CHECK_GAP)
        with contextlib.suppress(*FAULTS):
            await self.call("auth.test")

    async def socket_url(self, app_token: str) -> str:
        reply = await self._call("apps.connections.open", {}, app_token)
        return str(reply["url"])

    async def respond(self, response_url: str, body: Mapping[str, Any]) -> None:
        await self._post(response_url, json=self._scrubbed(body))

    async def send_file(
        self, upload_url: str, size: int, data: bytes | AsyncIterable[bytes]
    ) -> None:
        headers = {"Content-Length": str(size)}  # without it, pieces would be sent chunked
        timeout = aiohttp.ClientTimeout(UPLOAD_SECONDS, sock_connect=10, sock_read=30)
        await self._post(upload_url, data=data, headers=headers, timeout=timeout)

    async def _call(self, method: str, args: Json, app_token: str = "") -> Json:
        body: Json = {"json": self._scrubbed(args)} if method in TAKES_JSON else {"data": args}
        if app_token:
            body["headers"] = {"Authorization": f"Bearer {app_token}"}
        try:
            reply = await self.client.api_call(method, **body)
        except SlackApiError as error:
            if not app_token:
                self._note_scopes(error.response)
            variable = "SLACK_APP_TOKEN" if app_token else "SLACK_BOT_TOKEN"
            raise _classify(error.response, variable) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _network_fault(error) from None
        if not app_token:
            self._note_scopes(reply)
        if not isinstance(reply.data, dict):
            raise TryLater("an unreadable reply")
        return reply.data

    def _note_scopes(self, reply: Any) -> None:
        if (listed := _headers(reply).get("x-oauth-scopes")) is not None:
            self.scopes = frozenset(listed.replace(",", " ").split())

    async def _post(self, url: str, **request: Any) -> None:
        try:
            async with self._session.post(url, proxy=proxy_for(url), **request) as reply:
                if reply.status != 200:
                    raise TryLater(f"HTTP {reply.status}")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _network_fault(error) from None

    def _scrubbed(self, body: Mapping[str, Any]) -> Any:
        return json.loads(self._scrubber.text(json.dumps(body)))


@contextlib.asynccontextmanager
async def open_api(base_url: str, token: str, scrubber: Scrubber) -> AsyncIterator[SlackApi]:
    timeout, tls = aiohttp.ClientTimeout(CALL_SECONDS), tls_context()
    connector = aiohttp.TCPConnector(ssl=tls)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
        # The SDK's own retry would post a second time after a lost reply.
        client = AsyncWebClient(token, base_url, ssl=tls, session=session, retry_handlers=[])
        client.proxy = proxy_for(base_url)  # the SDK's own choice ignores NO_PROXY
        yield SlackApi(client, scrubber)


def proxy_for(url: str) -> str | None:
    """The proxy for one of Slack's URLs, by the same rule as for backends. Raises NeedsAdmin."""
    parts = urlsplit(url)
    scheme = parts.scheme.replace("ws", "http")  # a socket starts as an HTTP request
    return Proxies().for_backend(scheme, parts.hostname or "", parts.port)


def _classify(reply: Any, variable: str) -> Exception:
    """Choose the exception for a reply that is not ok. `variable` names the token used."""
    status = getattr(reply, "status_code", None) or getattr(reply, "status", 0)
    data = getattr(reply, "data", None)
    code = str(data.get("error", "")) if isinstance(data, dict) else ""
    if status == 429 or code in RATE_LIMITED:
        return TryLater("rate limited", after=retry_after(_headers(reply)) or 1, unsent=True)
    if status != 200 or not code or code in SLACKS_OWN_FAULTS:
        return TryLater(code or f"HTTP {status}")
    if code in BAD_TOKEN:
        return NeedsAdmin(f"Slack refused {variable} ({code}). Run `jobbot doctor` for the fix.")
    if code in TEMPORARY:
        return TryLater(f"Slack refused it for now ({code})", unsent=True)
    if not code.startswith(LASTING):
        return UnknownRefusal(code)
    assert isinstance(data, dict)
    details = json.dumps([data.get("errors"), data.get("response_metadata")])
    return Refused(code, details, str(data.get("needed", "")))


def _headers(reply: Any) -> dict[str, str]:
    return {name.lower(): value for name, value in reply.headers.items()}


def _network_fault(error: Exception) -> TryLater:
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return TryLater("no connection could be made", unsent=True)
    return TryLater("timed out" if isinstance(error, TimeoutError) else "the connection broke")
