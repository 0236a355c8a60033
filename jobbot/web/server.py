"""Runs the HTTP server, checks each request's token, rate and body, and gives errors as JSON."""

import asyncio
import contextlib
import functools
import hmac
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from jobbot.backends.wire import TooComplex, parse_json
from jobbot.core.errors import CommitInDoubt, Mistake, NeedsAdmin, StoreUnavailable, TryLater
from jobbot.core.text import clip
from jobbot.runtime import metrics
from jobbot.runtime.rate_limit import Bucket
from jobbot.runtime.tasks import LARGEST_ON_LOOP

log = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)

REQUESTS_A_SECOND = 1000
READ_SECONDS = 30

LARGEST_BODY = 1024 * 1024


@web.middleware
async def _every_request(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Answer an unknown route in JSON, and count a handler's unexpected errors."""
    if unrouted := request.match_info.http_exception:
        error = "No route has this method and path. See /api/v1/openapi.json."
        allow = {name: unrouted.headers[name] for name in ["Allow"] if name in unrouted.headers}
        return HttpError(unrouted.status, "", error, **allow).response
    try:
        return await handler(request)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        metrics.BUGS.inc()
        raise


@contextlib.asynccontextmanager
async def serving(routes: Iterable[web.RouteDef], host: str, port: int) -> AsyncIterator[str]:
    """Serve the routes until the block ends, and yield the server's URL. Raises NeedsAdmin."""
    app = web.Application(client_max_size=LARGEST_BODY, middlewares=[_every_request])
    app.add_routes(routes)
    # No access log: a webhook's URL holds its token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            reason = _reason(error)
            raise NeedsAdmin(
                f"Cannot listen on {host} port {port}: {reason}. Change JOBBOT_HOST or JOBBOT_PORT."
            ) from None
        yield http_url(host, runner.addresses[0][1])
    finally:
        await runner.cleanup()


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _reason(error: OSError | UnicodeError) -> str:
    if isinstance(error, UnicodeError):
        return "it is not a valid host name"
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or "this machine has no such address"


class HttpError(Exception):
    """Raised to answer a request with an error."""

    def __init__(self, status: int, field: str, error: str, **headers: str) -> None:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        body = {"error": error, "field": field}
        self.response = web.json_response(body, status=status, headers=headers)


class Guard:
    """Protects the routes that share a secret. With no secret set, they are off."""

    def __init__(
        self, secret: str, variable: str, field: str, token_in: Callable[[web.Request], str]
    ) -> None:
        self._secret, self._variable, self._field = secret, variable, field
        self._token_in = token_in
        self._rate = Bucket(REQUESTS_A_SECOND, burst=2 * REQUESTS_A_SECOND)

    def around(self, handler: Handler) -> Handler:
        """Wrap a handler: check the request first, and turn errors into JSON replies."""

        @functools.wraps(handler)
        async def guarded(request: web.Request) -> web.StreamResponse:
            try:
                self._admit(request)
                return await handler(request)
            except HttpError as http_error:
                return http_error.response
            except Mistake as mistake:
                error = " ".join(filter(None, [mistake.cause, mistake.hint]))
                return HttpError(422, mistake.field or "text", error).response
            except TryLater as fault:
                return HttpError(503, "", f"{fault} Send it again.", Retry_After="5").response
            except StoreUnavailable as fault:
                log.error("A request could not be stored: %s", fault)
                error = "The database is busy or full, and nothing was stored. Send it again."
                if isinstance(fault, CommitInDoubt):
                    error = "The database did not say if this was stored. A repeat does no harm."
                return HttpError(503, "", error, Retry_After="5").response

        return guarded

    def _admit(self, request: web.Request) -> None:
        if not self._secret:
            raise HttpError(404, self._field, f"This is off. Set {self._variable} on the bot.")
        given = self._token_in(request).encode(errors="replace")
        if not hmac.compare_digest(given, self._secret.encode()):
            error = f"The token is missing or wrong. Send the bot's {self._variable}."
            raise HttpError(401, self._field, error, WWW_Authenticate="Bearer")
        if not self._rate.try_take():
            error = f"Over {REQUESTS_A_SECOND:,} requests a second. Send several ids in each."
            raise HttpError(429, "", error, Retry_After="1")


async def read_json(request: web.Request, largest: int) -> Any:
    """Read a JSON body of at most `largest` bytes. A large one is parsed in a thread."""
    too_large = f"The body is larger than {largest >> 20} MB."
    if (request.content_length or 0) > largest:
        raise HttpError(413, "body", too_large)
    try:
        async with asyncio.timeout(READ_SECONDS):
            body = await request.clone(client_max_size=largest).read()
        small = len(body) <= LARGEST_ON_LOOP
        return parse_json(body) if small else await asyncio.to_thread(parse_json, body)
    except web.HTTPRequestEntityTooLarge:
        raise HttpError(413, "body", too_large) from None
    except TimeoutError:
        raise HttpError(408, "body", f"The body took over {READ_SECONDS} s to arrive.") from None
    except TooComplex as error:
        raise HttpError(413, "body", f"The body is too large: {error}.") from None
    except (ValueError, web.RequestPayloadError, ConnectionError):
        raise HttpError(422, "body", "The body is not valid JSON, or nests too deeply.") from None


def validated(schema: type[M], data: Any) -> M:
    """Check data against a schema. The error names the first wrong field, and describes it."""
    try:
        return schema.model_validate(data)
    except ValidationError as invalid:
        first = invalid.errors(include_input=False)[0]
        field = clip(str(first["loc"][0]), 60) if first["loc"] else "body"
        known = schema.model_fields.get(field)
        advice = known.description if known else f"The fields are {', '.join(schema.model_fields)}."
        problem = first["msg"] if first["loc"] else "It must be a JSON object"
        raise HttpError(422, field, f"{field}: {problem}. {advice}") from None
