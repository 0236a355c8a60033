"""`jobbot manifest`: what to paste into Slack's "Create an app" page."""

from argparse import Namespace

from jobbot.cli.terminal import Exit
from jobbot.slack.manifest import manifest


def main(arguments: Namespace) -> Exit:
    print(manifest(arguments.url), end="")
    return Exit.SUCCESS
