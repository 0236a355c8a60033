"""Every subcommand's options, in one place so that --help imports nothing heavy."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib.metadata import version

DEMO_PORT = 8765

_STATUS_NOTES = """\
examples:
  jobbot status seedream <id> --wait
  jobbot status runpod <endpoint> <id> <id> --json
  jobbot status stream <endpoint> <id>    prints text as it comes, until the job ends

exit status (for several jobs, the first that applies to any):
  2  a mistake, a wrong setting, or no answer from the backend
  1  failed, cancelled, timed out or not found
  3  not ended yet
  0  succeeded
"""

_WATCH_NOTES = """\
examples:
  jobbot watch seedream <id> --channel renders --user ada@example.com
  curl ... /run | jobbot watch runpod <endpoint> - --channel C012AB3CD

Needs JOBBOT_URL and JOBBOT_API_TOKEN, and prints the watch's id.
With no --channel, only subscribed channels hear of the jobs.
"""


def parse_arguments(argv: Sequence[str]) -> Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv or ["--help"])
    if "words" in arguments and not any(word.startswith("-") and word != "-" for word in rest):
        arguments.words += rest  # argparse stops collecting them at the first option
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def as_typed(words: Sequence[str]) -> str:
    """Join a shell's arguments as they would have been typed in Slack."""
    # The shell took the quotes from label="two words".
    return " ".join(re.sub(r'^label=([^"]* [^"]*)$', r'label="\1"', word) for word in words)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="jobbot",
        description="A Slack bot that follows slow jobs.",
        epilog="Settings come from the environment and from .env in the working directory.",
    )
    parser.add_argument("--version", action="version", version=f"jobbot {version('jobbot')}")
    commands = parser.add_subparsers(dest="command", metavar="command", required=True)

    def command(name: str, summary: str, notes: str = "") -> ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=notes,
            formatter_class=RawDescriptionHelpFormatter,
        )

    command("run", "start the bot")

    status = command("status", "show a job in the terminal, without Slack", _STATUS_NOTES)
    status.add_argument("words", nargs="+", help="what would follow /jobstatus in Slack")
    status.add_argument("--wait", action="store_true", help="follow the job until it ends")
    status.add_argument("--json", action="store_true", help="print one line of JSON for each job")
    status.add_argument(
        "--explain", action="store_true", help="show each request and reply, and how it was read"
    )

    watch = command("watch", "have the running bot watch jobs", _WATCH_NOTES)
    watch.add_argument("words", nargs="+", help="what would follow /jobstatus; - reads the input")
    watch.add_argument("--channel", help="the name or id of the channel for the thread")
    watch.add_argument("--user", help="the e-mail address or member id of the person to mention")
    watch.add_argument("--label", help="jobs of one channel and label form one batch")

    command("mcp", "serve the backends to an AI agent, as an MCP server on standard input")

    doctor = command("doctor", "check tokens, scopes, the database and each backend's key")
    doctor.add_argument(
        "--post", metavar="CHANNEL", help="also post, edit and upload there, in one short thread"
    )

    backup = command("backup", "copy the SQLite database to a file, even while the bot runs")
    backup.add_argument("file", help="the file to write")
    backup.add_argument("--force", action="store_true", help="replace the file if it exists")

    copy_db = command("copy-db", "copy everything into an empty database, with the bot stopped")
    copy_db.add_argument("source", metavar="from", help="a SQLite file or a postgresql:// URL")
    copy_db.add_argument("target", metavar="to", help="the same, and empty")

    manifest = command("manifest", "print the manifest from which to create the Slack app")
    manifest.add_argument(
        "--url", type=_https_url, help="the bot's public address, for HTTP in place of Socket Mode"
    )
    manifest.add_argument(
        "--link", action="store_true", help="print a link that opens Slack's form, filled in"
    )

    demo = command("demo", "try the bot against stand-ins, with no account")
    demo.add_argument("--tour", action="store_true", help="play sample jobs in the terminal")
    demo.add_argument("--port", type=_port, help=f"default: {DEMO_PORT} if it is free, else any")
    demo.add_argument("--no-browser", action="store_true", help="only print the page's address")
    return parser


def _https_url(text: str) -> str:
    if not text.startswith("https://") or not text.removeprefix("https://").strip("/"):
        raise ArgumentTypeError("Slack needs an https address, such as https://jobbot.example.com")
    return text


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError("give a number from 0 to 65535")
    return int(text)
