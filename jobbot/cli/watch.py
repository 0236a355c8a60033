"""`jobbot watch`: hand jobs to a running bot. The bot parses the words and holds the keys."""

import asyncio
import re
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence

from jobbot.cli.arguments import as_typed
from jobbot.cli.terminal import Exit, complain, say
from jobbot.commands import LONGEST_COMMAND
from jobbot.commands.cleaning import echo
from jobbot.commands.replies import is_reply_without_id
from jobbot.commands.vocabulary import is_plain_word
from jobbot.core.decoding import decode
from jobbot.core.errors import Mistake
from jobbot.core.secrets import Scrubber
from jobbot.net.client import BackendClient
from jobbot.settings import Settings
from jobbot.standalone.bot_api import create_watch


def main(arguments: Namespace) -> Exit:
    settings = Settings.load()
    text = as_typed(arguments.words)
    if "-" in arguments.words:
        text = with_input(arguments.words, sys.stdin.buffer.read(4 * LONGEST_COMMAND))
    place = {name: getattr(arguments, name) for name in ("channel", "user", "label")}
    return asyncio.run(watch(settings, {"text": text, **place}))


async def watch(settings: Settings, body: Mapping[str, str | None]) -> Exit:
    """Send the request to the bot, and print the watch's id."""
    async with BackendClient(Scrubber(settings.secrets)) as client:
        try:
            answer = await create_watch(settings, client, body)
        except Mistake as refusal:
            complain(refusal.cause)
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
