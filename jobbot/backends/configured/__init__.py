"""Backends that are described in a TOML file. docs/configured-backends.md gives the format.

A table (`tables`) is read once, at start-up, into what jobs are called (`naming`), what to ask
(`requests`), what a reply says of the state (`rules`) and where its other news is (`reading`).
Whatever the table leaves out falls back on what most APIs do (`usual`).
"""

from jobbot.backends.configured.environment import is_secret
from jobbot.backends.configured.file import ConfigFile, load, misplaced_keys

__all__ = ["ConfigFile", "is_secret", "load", "misplaced_keys"]
