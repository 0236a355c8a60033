"""`jobbot manifest`: what to paste into Slack's "Create an app" page."""

from argparse import Namespace

from jobbot.cli.terminal import Exit
from jobbot.slack.manifest import manifest, new_app_link


def main(arguments: Namespace) -> Exit:
    if arguments.link:
        print(new_app_link(arguments.url))
    else:
        print(manifest(arguments.url), end="")
    return Exit.SUCCESS
