"""`jobbot watch`: hand jobs to a running bot. The bot parses the words and holds the keys."""

import asyncio
import json
import re
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from jobbot.backends.wire import Exchange, Request
from jobbot.cli.arguments import as_typed
from jobbot.cli.terminal import Exit, complain, say
from jobbot.commands import LONGEST_COMMAND
from jobbot.commands.cleaning import echo
from jobbot.commands.replies import is_reply_without_id
from jobbot.commands.vocabulary import is_plain_word
from jobbot.core.decoding import decode
from jobbot.core.errors import Mistake, NeedsAdmin, TryLater
from jobbot.core.pacing import after_failures
from jobbot.core.secrets import Scrubber
from jobbot.net.client import BackendClient
from jobbot.settings import Settings

Json = dict[str, Any]

TRIES = 3


def main(arguments: Namespace) -> Exit:
    settings = Settings.load()
    text = as_typed(arguments.words)
    if "-" in arguments.words:
        text = with_input(arguments.words, sys.stdin.buffer.read(4 * LONGEST_COMMAND))
    place = {name: getattr(arguments, name) for name in ("channel", "user", "label")}
    return asyncio.run(watch(settings, {"text": text, **place}))


async def watch(settings: Settings, body: Mapping[str, str | None]) -> Exit:
    """Send the request to the bot, and print the watch's id."""
    if not settings.api_token:
        raise NeedsAdmin("JOBBOT_API_TOKEN is not set. Set it to the same value as on the bot.")
    async with BackendClient(Scrubber(settings.secrets)) as client:
        for attempt in range(1, TRIES + 1):
            try:
                status, answer = await client.run(_create(settings, body))
                if status < 500 or attempt == TRIES:
                    break
            except TryLater as fault:  # sending it twice does no harm
                if attempt == TRIES:
                    advice = "Check that it is running, and JOBBOT_URL."
                    raise NeedsAdmin(f"Cannot reach {settings.url}: {fault}. {advice}") from None
            await asyncio.sleep(after_failures(attempt))
    if "error" in answer:
        complain(str(answer["error"]))
        return Exit.CANNOT_TELL
    say(str(answer["id"]))
    return Exit.SUCCESS


def with_input(words: Sequence[str], data: bytes) -> str:
    """Put standard input in place of the `-` among the words."""
    piped = decode(data)
    if _is_failed_submit(piped):
        raise Mistake(
            f'Standard input holds no job id, but "{echo(piped, 200)}". Did the submit fail?'
        )
    return as_typed([word for word in words if word != "-"]) + "\n" + piped


def _is_failed_submit(piped: str) -> bool:
    """Whether it reads as a failed submit: JSON with no id, or words and an HTTP status."""
    words = [word.strip(".,:!") for word in piped.split() if not re.fullmatch("[45][0-9]{2}", word)]
    return is_reply_without_id(piped.strip()) or (bool(words) and all(map(is_plain_word, words)))


def _create(settings: Settings, body: Mapping[str, str | None]) -> Exchange[tuple[int, Json]]:
    headers = {"Authorization": f"Bearer {settings.api_token}", "Content-Type": "application/json"}
    url = f"{settings.url}/api/v1/watches"
    reply = yield Request("POST", url, headers, json.dumps(body).encode())
    answer = reply.json()
    is_ours = isinstance(answer, dict) and {"id", "error"} & answer.keys()
    if not is_ours or (reply.status >= 500 and reply.status != 503):  # 503 says what is down
        raise TryLater(f"HTTP {reply.status}")
    return reply.status, answer
