"""`jobbot doctor`: one line for each thing that can be set wrongly, and how to mend it."""

import asyncio
from argparse import Namespace
from collections.abc import AsyncIterator
from enum import StrEnum
from typing import Any, NamedTuple

from jobbot import store
from jobbot.backends.base import Backend
from jobbot.backends.wire import Exchange, Request
from jobbot.cli.logs import set_up_logging
from jobbot.cli.terminal import Exit, say
from jobbot.core.errors import GiveUp, NeedsAdmin, TryLater
from jobbot.core.secrets import Scrubber
from jobbot.core.text import one_line
from jobbot.polling.client import BackendClient
from jobbot.settings import FIND_APP_TOKEN, FIND_BOT_TOKEN, Settings
from jobbot.slack.api import SLACKS_OWN_FAULTS
from jobbot.slack.manifest import SCOPES


class Verdict(StrEnum):
    OK = "ok"
    OFF = "off"
    WRONG = "WRONG"


class Finding(NamedTuple):
    verdict: Verdict
    subject: str
    text: str


def main(_: Namespace) -> Exit:
    settings = Settings.load()
    set_up_logging(settings.log_level, settings.secrets)
    return asyncio.run(doctor(settings))


async def doctor(settings: Settings) -> Exit:
    scrubber = Scrubber(settings.secrets)
    verdicts = set()
    async with BackendClient(scrubber) as client:
        async for verdict, subject, text in _findings(settings, client):
            say(scrubber.text(f"{verdict:<6} {subject:<15} {one_line(text)}"))
            verdicts.add(verdict)
    return Exit.FAILURE if Verdict.WRONG in verdicts else Exit.SUCCESS


async def _findings(settings: Settings, client: BackendClient) -> AsyncIterator[Finding]:
    try:
        settings.require_slack()
    except NeedsAdmin as error:
        yield Finding(Verdict.WRONG, "Slack", str(error))
    else:
        for finding in await _check_bot_token(settings, client):
            yield finding
        yield await _check_way_in(settings, client)

    yield await _check_database(settings.database)

    backends = settings.backends
    for finding in await asyncio.gather(*(_check_backend(each, client) for each in backends.all)):
        yield finding
    if not backends.on:
        yield Finding(Verdict.WRONG, "Backends", "None is on. Set at least one of those keys.")


async def _check_bot_token(settings: Settings, client: BackendClient) -> list[Finding]:
    try:
        who, scopes = await client.run(_ask_slack(settings, "auth.test", settings.slack_bot_token))
    except (GiveUp, TryLater, NeedsAdmin) as error:
        text = _slack_trouble(error, "SLACK_BOT_TOKEN", FIND_BOT_TOKEN)
        return [Finding(Verdict.WRONG, "Bot token", text)]
    text = f"Signs in as @{who.get('user')} in {who.get('team')}."
    return [Finding(Verdict.OK, "Bot token", text), _check_scopes(scopes)]


def _check_scopes(header: str) -> Finding:
    granted = header.replace(",", " ").split()
    if missing := [scope for scope in SCOPES if scope not in granted]:
        mend = (
            "Paste the output of `jobbot manifest` into the app's App Manifest page and reinstall."
        )
        return Finding(Verdict.WRONG, "Scopes", f"Missing {', '.join(missing)}. {mend}")
    return Finding(Verdict.OK, "Scopes", f"All {len(SCOPES)} are granted.")


async def _check_way_in(settings: Settings, client: BackendClient) -> Finding:
    if not settings.slack_app_token:
        text = "Set. Only a request from Slack to /slack/events can show that it is the right one."
        return Finding(Verdict.OK, "Signing secret", text)
    try:
        # The socket that this offers is never opened, so a running bot loses no command to it.
        await client.run(_ask_slack(settings, "apps.connections.open", settings.slack_app_token))
    except (GiveUp, TryLater, NeedsAdmin) as error:
        text = _slack_trouble(error, "SLACK_APP_TOKEN", FIND_APP_TOKEN)
        return Finding(Verdict.WRONG, "App token", text)
    return Finding(Verdict.OK, "App token", "Slack offers it a Socket Mode connection.")


def _ask_slack(settings: Settings, method: str, token: str) -> Exchange[tuple[dict[str, Any], str]]:
    """Slack's answer, and the scopes that it says the token has."""
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/x-www-form-urlencoded",
    }
    reply = yield Request("POST", settings.slack_api_url + method, headers)
    answer = reply.json()
    if not isinstance(answer, dict) or "ok" not in answer:
        raise TryLater(f"HTTP {reply.status} that is not from Slack's API")
    if not answer["ok"]:
        error = str(answer.get("error"))
        raise TryLater(error) if error in SLACKS_OWN_FAULTS else GiveUp(error)
    return answer, reply.headers.get("x-oauth-scopes", "")


def _slack_trouble(error: Exception, variable: str, mend: str) -> str:
    if isinstance(error, GiveUp):
        return f"Slack refused {variable} ({error}). {mend}"
    if isinstance(error, TryLater):
        return f"Could not check {variable}: {error}. Check the network and SLACK_API_URL."
    return str(error)


async def _check_database(database: str) -> Finding:
    try:
        return Finding(Verdict.OK, "Database", await store.check(database))
    except NeedsAdmin as error:
        return Finding(Verdict.WRONG, "Database", str(error))


async def _check_backend(backend: Backend, client: BackendClient) -> Finding:
    title, variable = backend.title, backend.key_variable
    if not backend.is_on:
        return Finding(Verdict.OFF, title, f"Set {variable} to turn it on.")
    try:
        await client.run(backend.probe())
    except NeedsAdmin as error:
        return Finding(Verdict.WRONG, title, str(error))
    except (TryLater, GiveUp) as error:
        text = f"Could not check {variable}: {error}. Check the network and {backend.url_variable}."
        return Finding(Verdict.WRONG, title, text)
    return Finding(Verdict.OK, title, f"Accepts {variable}.")
