"""Turns text, as people type it and Slack delivers it, into a Command.

grammar     picks the command by its first word: start here
jobs        reads the jobs to watch, and holds the rule for which words are ids
listing     reads `list`
channels    reads the commands for a channel
feeds       reads `feed` and `queue`
messages    finds jobs in a message that is not a command
tokenizer   cuts text into `tokens`, using `tables` and `replies` for what was pasted
resolving   turns a backend's name, an endpoint and ids into job keys
keywords    knows the names of the backends and commands
vocabulary  tells ids from ordinary words
cleaning    undoes autocorrect and hides pasted keys
"""

from jobbot.commands.grammar import RESERVED, YIELDING, parse
from jobbot.commands.messages import find_jobs
from jobbot.commands.resolving import LONGEST_LABEL, resolve
from jobbot.commands.tokenizer import LONGEST_COMMAND

__all__ = [
    "LONGEST_COMMAND",
    "LONGEST_LABEL",
    "RESERVED",
    "YIELDING",
    "find_jobs",
    "parse",
    "resolve",
]
