"""The `jobbot` command.

Each subcommand has its options in `arguments`, and a module with a `main`, which is imported only
when it is run. `status --explain` is in `explain`.
"""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from jobbot.cli.arguments import parse_arguments
from jobbot.cli.terminal import Exit, complain
from jobbot.core.errors import Mistake, NeedsAdmin


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a job's text may not fit the terminal's encoding
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    serves = arguments.command == "run" or (arguments.command == "demo" and not arguments.tour)
    try:
        if serves:  # a stop may come while the imports are still under way
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        subcommand = import_module(f"jobbot.cli.{arguments.command.replace('-', '_')}")
        code: int = subcommand.main(arguments)
        sys.stdout.flush()
    except NeedsAdmin as error:
        complain(str(error))
        return Exit.CANNOT_TELL
    except Mistake as mistake:
        example = mistake.example and f"Try: jobbot status {mistake.example}"
        complain(mistake.cause, example, mistake.hint)
        return Exit.CANNOT_TELL
    except KeyboardInterrupt:
        return Exit.SUCCESS if serves else Exit.INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.PIPE_CLOSED
    return code
