"""`jobbot demo`: the real bot against stand-ins. It reads no settings, and no .env."""

import asyncio
import socket
from argparse import Namespace

from jobbot.cli.arguments import DEMO_PORT
from jobbot.cli.logs import set_up_logging
from jobbot.cli.run import disable_bolt_oauth
from jobbot.cli.terminal import Exit
from jobbot.core.errors import NeedsAdmin
from jobbot.demo.page.server import serve_demo
from jobbot.demo.tour import play_tour


def main(arguments: Namespace) -> Exit:
    set_up_logging("WARNING", secrets=())
    disable_bolt_oauth()
    if arguments.tour:
        return Exit.SUCCESS if asyncio.run(play_tour()) else Exit.FAILURE
    asyncio.run(serve_demo(choose_port(arguments.port), not arguments.no_browser))
    return Exit.SUCCESS


def choose_port(asked: int | None, usual: int = DEMO_PORT) -> int:
    """The port asked for, or else the usual one if it is free, or else 0 for any."""
    if asked is None:
        return usual if _is_free(usual) else 0
    if not _is_free(asked):
        raise NeedsAdmin(f"Port {asked} is taken or not allowed. Choose another with --port.")
    return asked


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
