"""`jobbot doctor`: one line for each thing that can be set wrongly, and how to fix it.

It uses the code that `jobbot run` starts with, so that what it passes will start.
"""

import asyncio
import time
from argparse import Namespace
from collections.abc import AsyncIterator
from enum import StrEnum
from typing import NamedTuple

import aiohttp

from jobbot import store
from jobbot.backends.base import Backend, NamesEndpoints
from jobbot.cli.logs import set_up_logging
from jobbot.cli.terminal import Exit, say
from jobbot.core.clock import Clock
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.core.text import one_line
from jobbot.net.client import BackendClient
from jobbot.settings import FIND_APP_TOKEN, FIND_BOT_TOKEN, Settings
from jobbot.slack.api import Refused, SlackApi, open_api
from jobbot.slack.connection import reach_socket_host
from jobbot.slack.manifest import GRANT_SCOPES, OPTIONAL_SCOPES, SCOPES, missing_scopes
from jobbot.slack.post_check import PostCheck, channel_id
from jobbot.slack.workspace import identify
from jobbot.web.health import PROBE_SECONDS
from jobbot.web.server import serving

SLACK_FAULTS = (GiveUp, TryLater, NeedsAdmin, KeyError)  # KeyError: a reply lacks a field
DIRECT_MESSAGES = (
    "Commands by direct message need the bot event message.im, which a token cannot show. "
    "An app made from an older manifest lacks it: add it under Event Subscriptions."
)
FIND_CHANNEL_ID = (
    "--post takes a channel's id, such as C012AB3CD, or its link, and not its name. "
    "In Slack, right-click the channel and copy its link."
)


class Level(StrEnum):
    """The word that starts a line. UNSURE and WRONG make the exit status 1."""

    OK = "ok"
    OFF = "off"
    NOTE = "note"
    WARNING = "warn"
    UNSURE = "UNSURE"
    WRONG = "WRONG"


class Finding(NamedTuple):
    """One line of the output."""

    level: Level
    subject: str
    text: str


def main(arguments: Namespace) -> Exit:
    settings = Settings.load()
    set_up_logging(settings.log_level, settings.secrets)
    return asyncio.run(doctor(settings, arguments.post))


async def doctor(settings: Settings, post: str | None = None, clock: Clock = time.time) -> Exit:
    """Print the findings. With `post`, a channel as it was typed, also try posting there."""
    channel = "" if post is None else channel_id(post)
    if post is not None and not channel:
        raise NeedsAdmin(FIND_CHANNEL_ID)
    scrubber = Scrubber(settings.secrets)
    levels = set()
    async with (
        BackendClient(scrubber) as client,
        open_api(settings.slack_api_url, settings.slack_bot_token, scrubber) as api,
    ):
        async for level, subject, text in _findings(settings, client, api, channel, clock):
            say(scrubber.text(f"{level:<6} {subject:<15} {one_line(text)}"))
            levels.add(level)
    return Exit.FAILURE if levels & {Level.WRONG, Level.UNSURE} else Exit.SUCCESS


async def _findings(
    settings: Settings, client: BackendClient, api: SlackApi, channel: str, clock: Clock
) -> AsyncIterator[Finding]:
    for warning in settings.warnings:
        yield Finding(Level.WARNING, "Settings", warning)

    try:
        settings.require_slack()
    except NeedsAdmin as error:
        yield Finding(Level.WRONG, "Slack", str(error))
    else:
        for finding in await _check_bot_token(api):
            yield finding
        yield await _check_connection(api, settings.slack_app_token)
        yield Finding(Level.NOTE, "Events", DIRECT_MESSAGES)

    yield await _check_port(settings)
    yield await _check_database(settings.database)

    backends = settings.backends
    for finding in await asyncio.gather(*(_check_backend(each, client) for each in backends.all)):
        yield finding
    if not backends.on:
        yield Finding(Level.WRONG, "Backends", "None is on. Set at least one of those keys.")

    if channel:
        async for finding in _try_posting(api, channel, clock):
            yield finding


async def _check_bot_token(api: SlackApi) -> list[Finding]:
    try:
        await identify(api)
        who = await api.call("auth.test")
    except SLACK_FAULTS as error:
        return [_token_finding(error, api, "Bot token", "SLACK_BOT_TOKEN", FIND_BOT_TOKEN)]
    text = f"Signs in as @{who.get('user')} in {who.get('team')}."
    return [Finding(Level.OK, "Bot token", text), *_check_scopes(api)]


def _check_scopes(api: SlackApi) -> list[Finding]:
    if api.scopes is None:
        text = "Could not tell which are granted: the reply has no x-oauth-scopes header."
        return [Finding(Level.UNSURE, "Scopes", text)]
    if missing := missing_scopes(api.scopes):
        lacks = [
            Finding(Level.NOTE if scope in OPTIONAL_SCOPES else Level.WRONG, "Scopes", cost)
            for scope, cost in missing.items()
        ]
        return [*lacks, Finding(Level.NOTE, "Scopes", GRANT_SCOPES)]
    return [Finding(Level.OK, "Scopes", f"All {len(SCOPES)} are granted.")]


async def _check_connection(api: SlackApi, app_token: str) -> Finding:
    if not app_token:
        text = "Set. Only a request from Slack to /slack/events can show that it is the right one."
        return Finding(Level.OK, "Signing secret", text)
    try:
        url = await api.socket_url(app_token)
    except SLACK_FAULTS as error:
        return _token_finding(error, api, "App token", "SLACK_APP_TOKEN", FIND_APP_TOKEN)
    try:
        await reach_socket_host(api, url)
    except NeedsAdmin as error:
        return Finding(Level.WRONG, "Socket", str(error))
    return Finding(Level.OK, "App token", "Slack offers it a Socket Mode connection.")


def _token_finding(error: Exception, api: SlackApi, subject: str, name: str, fix: str) -> Finding:
    """Describe a failed call that was made with the token in the variable `name`."""
    if isinstance(error, TryLater | KeyError):
        reason = f"a reply with no {error}" if isinstance(error, KeyError) else error
        route = "HTTPS_PROXY" if api.client.proxy else "the network"
        text = f"Could not tell whether Slack accepts {name}: {reason}."
        return Finding(
            Level.UNSURE, subject, f"{text} Check {route}, SSL_CERT_FILE and SLACK_API_URL."
        )
    if isinstance(error, Refused):
        return Finding(Level.WRONG, subject, f"Slack refused {name} ({error.code}). {fix}")
    cause = str(error).partition(". ")[0]  # what follows would send the reader to `doctor`
    return Finding(Level.WRONG, subject, f"{cause}. {fix}")


async def _check_port(settings: Settings) -> Finding:
    host, port = settings.host, settings.port
    try:
        async with serving([], host, port):
            return Finding(Level.OK, "Port", f"Can listen on {host} port {port}.")
    except NeedsAdmin as error:
        faults = await _faults_of_running_bot(f"{settings.local_url}/healthz")
        if faults is None:
            return Finding(Level.WRONG, "Port", str(error))
    text = f"A jobbot is running on port {port}. To start a second, change JOBBOT_PORT."
    if faults:
        return Finding(Level.WARNING, "Port", f"{text} It is unhealthy: {'; '.join(faults)}")
    return Finding(Level.NOTE, "Port", f"{text} It is healthy.")


async def _faults_of_running_bot(url: str) -> list[str] | None:
    """What /healthz says is wrong. None if what holds the port is not a jobbot."""
    timeout = aiohttp.ClientTimeout(PROBE_SECONDS + 2)
    try:
        async with aiohttp.request("GET", url, timeout=timeout, allow_redirects=False) as reply:
            report = await reply.json()
    except (aiohttp.ClientError, OSError, ValueError):
        return None
    if not (isinstance(report, dict) and {"ok", "slack", "database"} <= report.keys()):
        return None
    return [f"{part}: {text}" for part, text in report.items() if "ok" not in (part, text)]


async def _check_database(database: str) -> Finding:
    try:
        return Finding(Level.OK, "Database", await store.check(database))
    except NeedsAdmin as error:
        return Finding(Level.WRONG, "Database", str(error))


async def _check_backend(backend: Backend, client: BackendClient) -> Finding:
    title, variable = backend.title, backend.key_variable
    if not backend.is_on:
        return Finding(Level.OFF, title, f"Set {variable} to turn it on.")
    try:
        await client.run(backend.probe())
    except NeedsAdmin as error:
        return Finding(Level.WRONG, title, str(error))
    except (TryLater, GiveUp) as error:
        text = f"Could not tell whether {title} accepts {variable}: {str(error).rstrip('.')}."
        return Finding(Level.UNSURE, title, f"{text} Check the network and {backend.url_variable}.")
    return Finding(Level.OK, title, f"Accepts {variable}. {await _what_is_off(backend, client)}")


async def _what_is_off(backend: Backend, client: BackendClient) -> str:
    """A sentence on what the backend's second base would add, if that cannot be used."""
    off = "Endpoints' names are off" if isinstance(backend, NamesEndpoints) else "Feeds are off"
    if backend.default_api_url and not backend.api_url:
        return f"{off} until {backend.api_url_variable} is set too."
    if isinstance(backend, NamesEndpoints):
        try:
            await client.run(backend.endpoint_names())
        except (TryLater, GiveUp) as error:
            return f"{off}: {str(error).rstrip('.')}."
    return ""


async def _try_posting(api: SlackApi, channel: str, clock: Clock) -> AsyncIterator[Finding]:
    try:
        identity = await identify(api)
    except SLACK_FAULTS:
        yield Finding(Level.WRONG, "Post", "Not tried, since the bot could not sign in.")
        return
    async for step, passed, text in PostCheck(api, identity, channel, clock).run():
        yield Finding(Level.OK if passed else Level.WRONG, step, text)
