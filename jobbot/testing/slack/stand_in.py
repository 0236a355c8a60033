"""Slack's HTTP server: checks tokens, scopes and rate limits, and injects faults."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Self

from aiohttp import BodyPartReader, web

from jobbot.core.clock import HOUR, MINUTE, Clock
from jobbot.testing.latency import delayed
from jobbot.testing.slack.methods import METHODS, files
from jobbot.testing.slack.model import BOT_USER, TEAM, TEAM_URL
from jobbot.testing.slack.people import LiveWorkspace
from jobbot.testing.slack.wire import Fault, FaultPicker, Json, RateLimited, Refusal

BOT_TOKEN = "xoxb-stand-in"
APP_TOKEN = "xapp-stand-in"
FAULT_RETRY_AFTER = 2

POST_BURST = 4
_ROUNDING = 1e-3  # a caller that waited exactly as long as it was told must get through


class SlackStandIn(LiveWorkspace):
    """Serves a workspace in an `async with` block. `env` points the bot at it."""

    bot_user = BOT_USER
    team = TEAM
    team_url = TEAM_URL
    signing_secret = "stand-in-signing-secret"

    def __init__(self, clock: Clock, scopes: Iterable[str]) -> None:
        super().__init__(clock, scopes)
        self.calls: list[tuple[str, str]] = []  # each method, with "ok" or its error
        self.fault: FaultPicker = lambda method, args: None
        self.revoked = False  # the bot token
        self.limits_rates = True
        self.latency = 0.0  # seconds added to each HTTP request
        self._rates = Rates(clock)

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=files.LARGEST_FILE)
        far = partial(delayed, latency=lambda: self.latency)
        app.router.add_route("*", "/api/{method}", far(self._serve_api))
        app.router.add_post("/upload/{file}", far(self._serve_upload))
        app.router.add_post("/respond/{token}", far(self._serve_response_url))
        app.router.add_get("/link", self._sockets.serve)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sockets.drop()
        await self._runner.cleanup()
        await self.stop_background()

    @property
    def env(self) -> dict[str, str]:
        return {
            "SLACK_API_URL": f"{self.url}/api/",
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
        }

    async def connected(self) -> None:
        await self._sockets.connected.wait()

    async def drop_sockets(self) -> None:
        self._sockets.drop()
        await asyncio.sleep(0)  # the transports close on the loop's next turn

    async def _serve_api(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        args = await _arguments(request)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        call = partial(self._call, name, token or args.get("token", ""), args)
        return await self._answer(request, name, args, call, refused_status=200)

    def _call(self, name: str, token: str, args: Json) -> web.Response:
        method = METHODS.get(name)
        if method is None:
            raise Refusal("unknown_method")
        self._check_token(token, APP_TOKEN if method.app_token else BOT_TOKEN)
        if method.scope:
            self.require_scope(method.scope)
        if self.limits_rates:
            if name == "chat.postMessage":
                self._rates.admit_post(str(args.get("channel")))
            self._rates.admit_call(name, method.per_minute)
        scopes = ["connections:write"] if method.app_token else self.scopes
        body = {"ok": True} | method.answer(self, args)
        return web.json_response(body, headers={"x-oauth-scopes": ",".join(scopes)})

    def _check_token(self, token: str, wanted: str) -> None:
        if not token:
            raise Refusal("not_authed")
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise Refusal("invalid_auth")
        if token != wanted:
            raise Refusal("not_allowed_token_type")
        if token == BOT_TOKEN and self.revoked:
            raise Refusal("token_revoked")

    async def _serve_upload(self, request: web.Request) -> web.Response:
        file_id = request.match_info["file"]
        body = await files.read_body(self, file_id, _uploaded_chunks(request))

        def call() -> web.Response:
            files.receive(self, file_id, body)
            return web.Response(text=f"OK - {body.length}")

        return await self._answer(request, "upload", {"file": file_id}, call, refused_status=400)

    async def _serve_response_url(self, request: web.Request) -> web.Response:
        body = await _arguments(request)

        def call() -> web.Response:
            self._responses.receive(request.match_info["token"], body)
            return web.Response(text="ok")

        return await self._answer(request, "response_url", body, call, refused_status=404)

    async def _answer(
        self,
        request: web.Request,
        name: str,
        args: Json,
        call: Callable[[], web.Response],
        refused_status: int,
    ) -> web.Response:
        fault = self.fault(name, args)
        try:
            outcome, response = _attempt(call, fault)
        except Refusal as refusal:
            outcome, response = refusal.code, web.json_response(refusal.body, status=refused_status)
        except RateLimited as limited:
            outcome, headers = "ratelimited", {"Retry-After": str(limited.retry_after)}
            response = web.json_response(Refusal(outcome).body, status=429, headers=headers)
        self.calls.append((name, outcome))
        if fault is Fault.HANG:
            await asyncio.sleep(HOUR)  # cancelled as soon as the caller gives up
        if fault in (Fault.HANG, Fault.LOSE_REPLY) and request.transport:
            request.transport.abort()
        return response


def _attempt(
    call: Callable[[], web.Response], fault: Fault | str | None
) -> tuple[str, web.Response]:
    match fault:
        case None:
            return "ok", call()
        case Fault.RATE_LIMIT:
            raise RateLimited(FAULT_RETRY_AFTER)
        case Fault.SERVER_ERROR | Fault.HANG:
            return fault.value, web.Response(status=503, text="Service Unavailable")
        case Fault.LOSE_REPLY:
            return fault.value, call()
        case Fault.ERROR_AFTER_WRITE:
            call()
            raise Refusal(fault.value)
        case _:
            raise Refusal(fault)


async def _arguments(request: web.Request) -> Json:
    if request.content_type != "application/json":
        return {**request.query, **await request.post()}
    try:
        return {**request.query, **(await request.json() if request.body_exists else {})}
    except (ValueError, TypeError):
        body = '{"ok": false, "error": "invalid_json"}'
        raise web.HTTPOk(text=body, content_type="application/json") from None


async def _uploaded_chunks(request: web.Request) -> AsyncIterator[bytes]:
    if request.content_type != "multipart/form-data":
        async for chunk in request.content.iter_any():
            yield chunk
        return
    async for part in await request.multipart():
        while isinstance(part, BodyPartReader) and part.filename and not part.at_eof():
            yield await part.read_chunk(2**18)


class Rates:
    """Slack's rate limits for each method and channel, as token buckets. Raises RateLimited."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}  # tokens, and when they were counted

    def admit_call(self, method: str, per_minute: int) -> None:
        self._take(method, per_second=per_minute / MINUTE, burst=per_minute)

    def admit_post(self, channel: str) -> None:
        self._take(channel, per_second=1, burst=POST_BURST)

    def _take(self, bucket: str, per_second: float, burst: int) -> None:
        now = self._clock()
        tokens, counted_at = self._buckets.get(bucket, (burst, now))
        tokens = min(burst, tokens + max(0, now - counted_at) * per_second)
        if tokens < 1 - _ROUNDING:
            self._buckets[bucket] = tokens, now
            raise RateLimited(math.ceil((1 - tokens) / per_second))
        self._buckets[bucket] = tokens - 1, now
