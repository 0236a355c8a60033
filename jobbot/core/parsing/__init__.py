"""Text, as people type it and Slack delivers it, to a Command.

Text is cleaned (`cleaning`), cut into tokens (`tokens`) and handed to the command that its first
word names (`grammar`). What makes a good id or endpoint is the catalog's to say (`resolving`).
"""

from jobbot.core.parsing.grammar import LONGEST_COMMAND, is_reserved, parse
from jobbot.core.parsing.prose import find_jobs
from jobbot.core.parsing.resolving import LONGEST_LABEL, resolve

__all__ = ["LONGEST_COMMAND", "LONGEST_LABEL", "find_jobs", "is_reserved", "parse", "resolve"]
