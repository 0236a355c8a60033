"""`jobbot mcp`: serve jobbot's tools to an AI agent, over standard input and output."""

import asyncio
from argparse import Namespace
from importlib.util import find_spec

from jobbot.cli.logs import set_up_logging
from jobbot.cli.terminal import Exit, complain
from jobbot.core.errors import NeedsAdmin
from jobbot.settings import Settings


def main(_: Namespace) -> Exit:
    if not find_spec("mcp"):
        raise NeedsAdmin("This needs the extra jobbot[mcp]. In a clone: pip install '.[mcp]'")
    settings = Settings.load()
    set_up_logging(settings.log_level, settings.secrets)
    for warning in settings.warnings:
        complain(warning)
    asyncio.run(_serve(settings))
    return Exit.SUCCESS


async def _serve(settings: Settings) -> None:
    from jobbot.mcp.server import open_server  # which imports the SDK

    async with open_server(settings) as server:
        await server.run_stdio_async()
